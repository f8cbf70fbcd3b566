// What a store must do if it has `renew`. A store without it passes.
import type { Lease, ReplayEntry, ReplayStore } from '../index.js'
import { sleep } from '../internal/deadline.js'
import { type Subject, claim, expectAnswer, newEntry, newLease, takeOver } from './replay-store-steps.js'

const renew = async (store: ReplayStore, entry: ReplayEntry, lease: Lease): Promise<boolean> =>
  store.renew!(entry, Date.now(), lease)

/** Takes a short lease and extends it by `extraMs`. Gives the entry and the lease as it first was. */
async function leaseAndRenew(store: ReplayStore, extraMs: number): Promise<[ReplayEntry, Lease]> {
  for (let lifeMs = 100; ; lifeMs *= 2) {
    const [entry, lease] = [newEntry(), newLease(lifeMs)]
    expectAnswer('The first claim', await claim(store, entry, lease), 'claimed')
    const isRenewed = await renew(store, entry, { ...lease, untilMs: lease.untilMs + extraMs })
    // On a slow machine the lease may lapse first, and a store may then refuse.
    if (!isRenewed && Date.now() >= lease.untilMs) continue
    expectAnswer('Renewing a live lease', isRenewed, true)
    return [entry, lease]
  }
}

export const RENEWAL_CONTRACT: Record<string, (subject: Subject) => Promise<void>> = {
  async 'a renewed lease holds past its first end, and can be released'({ store, otherNode }) {
    if (!store.renew) return
    const [entry, lease] = await leaseAndRenew(store, 300_000)
    await sleep(Math.max(0, lease.untilMs - Date.now()) + 50)
    expectAnswer('A claim during a renewed lease', await claim(otherNode, entry), 'leased')
    await store.release(entry, Date.now(), { ...lease, untilMs: lease.untilMs + 300_000 })
    expectAnswer('A claim after a renewed lease was released', await claim(otherNode, entry), 'claimed')
  },

  async 'a renewed lease still lapses'({ store, otherNode, lapseTimeoutMs }) {
    if (!store.renew) return
    const [entry, lease] = await leaseAndRenew(store, 50)
    await takeOver(otherNode, entry, Math.max(Date.now(), lease.untilMs) + 50 + lapseTimeoutMs)
  },

  async 'only a lease that holds its entry is renewed'({ store, otherNode, lapseTimeoutMs }) {
    if (!store.renew) return
    const [committed, released, takenOver] = [newEntry(), newEntry(), newEntry()]
    const lease = newLease()
    for (const entry of [committed, released]) await claim(store, entry, lease)
    expectAnswer('Renewing with the wrong token', await renew(store, committed, newLease()), false)
    await store.commit(committed, Date.now(), lease)
    await store.release(released, Date.now(), lease)
    await claim(store, takenOver, { ...lease, untilMs: Date.now() + 30 })
    await takeOver(otherNode, takenOver, Date.now() + 30 + lapseTimeoutMs)
    for (const [kind, entry, expected] of [
      ['a committed entry', committed, 'replayed'],
      ['a released entry', released, 'claimed'],
      ['an entry that was taken over', takenOver, 'leased'],
    ] as const) {
      expectAnswer(`Renewing the lease of ${kind}`, await renew(store, entry, lease), false)
      expectAnswer(`After a refused renewal, a claim of ${kind}`, await claim(otherNode, entry), expected)
    }
  },
}
