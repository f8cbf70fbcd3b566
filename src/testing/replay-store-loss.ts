// What a store must do once it has lost its claims. Each check ends with the store taking fresh messages again.
import type { ClaimStatus, Lease, ReplayEntry, ReplayStore } from '../index.js'
import { sleep } from '../internal/deadline.js'
import { randomHex } from '../internal/random.js'
import { SENDER, type Subject, claim, expectAnswer, newEntry, newLease } from './replay-store-steps.js'

/** Enough that each node of a sharded store is likely to have used every shard. */
const ENTRIES_PER_NODE = 100
/** Within what a receiver allows by default, and later than any recovery. */
const AHEAD_MS = 25_000

/** As for a receiver, a throw counts as `unavailable`. */
const tryClaim = (store: ReplayStore, entry: ReplayEntry, lease?: Lease): Promise<ClaimStatus> =>
  claim(store, entry, lease).catch(() => 'unavailable')

export function lossContract(
  lose: () => unknown,
  recoveryTimeoutMs: number,
): Record<string, (subject: Subject) => Promise<void>> {
  /** Asks until the answer is not one to wait out. Only an attempt that starts late is the last. */
  async function poll(ask: () => Promise<ClaimStatus>, waitOut: ClaimStatus[]): Promise<ClaimStatus> {
    const deadlineMs = Date.now() + recoveryTimeoutMs
    for (;;) {
      const isLate = Date.now() > deadlineMs
      const status = await ask()
      if (isLate || !waitOut.includes(status)) return status
      await sleep(50)
    }
  }

  const settledClaim = (store: ReplayStore, entry: ReplayEntry, lease?: Lease): Promise<ClaimStatus> =>
    poll(() => tryClaim(store, entry, lease), ['unavailable'])

  /** Offers newly dated messages until one is accepted. */
  async function acceptFresh(store: ReplayStore): Promise<ReplayEntry> {
    let entry = newEntry()
    const status = await poll(() => tryClaim(store, (entry = newEntry())), ['unavailable', 'uncertain'])
    expectAnswer('A claim of a freshly dated message', status, 'claimed')
    return entry
  }

  /** Gives some of the messages that were accepted. */
  async function useBothNodes({ store, otherNode }: Subject): Promise<ReplayEntry[]> {
    const nodes = Array.from({ length: ENTRIES_PER_NODE * 2 }, (_, index) => (index % 2 ? otherNode : store))
    return (await Promise.all(nodes.map(acceptFresh))).slice(-4)
  }

  return {
    async 'after a loss, no earlier message is accepted, and none is wrongly called a replay'(subject) {
      const neverClaimed = newEntry()
      const accepted = await useBothNodes(subject)
      await lose()
      const expectRefusals = async (when: string): Promise<void> => {
        for (const node of [subject.store, subject.otherNode]) {
          for (const entry of accepted)
            expectAnswer(
              `${when}, a claim of an accepted message`,
              await settledClaim(node, entry),
              'uncertain',
              'replayed',
            )
          const status = await settledClaim(node, neverClaimed)
          expectAnswer(`${when}, a claim of an earlier message that nobody accepted`, status, 'uncertain')
        }
      }
      await expectRefusals('After the loss')
      await useBothNodes(subject)
      await expectRefusals('After recovery')
    },

    async 'after a loss, an earlier message can be leased as a possible repeat, and committed'(subject) {
      const { store, otherNode } = subject
      const entry = newEntry()
      await useBothNodes(subject)
      await lose()
      const [first, second] = [newLease(), newLease()]
      expectAnswer('A claim with a lease', await settledClaim(store, entry, first), 'claimed_uncertain')
      expectAnswer(
        'A second lease during the first',
        await settledClaim(otherNode, entry, newLease()),
        'leased',
      )
      await store.release(entry, Date.now(), first)
      expectAnswer('A lease after a release', await settledClaim(store, entry, second), 'claimed_uncertain')
      await store.commit(entry, Date.now(), second)
      expectAnswer('A lease after a commit', await settledClaim(otherNode, entry, newLease()), 'replayed')
      await useBothNodes(subject)
    },

    async 'after a loss, fresh messages pass, but not one dated ahead that this node accepted'(subject) {
      const { store } = subject
      await useBothNodes(subject)
      // It has a sender of its own, since a store may refuse that sender until the date has come.
      const ahead = { ...newEntry(), sender: `${SENDER}-${randomHex(8)}`, timestampMs: Date.now() + AHEAD_MS }
      expectAnswer('A claim of a message dated ahead', await settledClaim(store, ahead), 'claimed')
      await lose()
      const step = 'a claim of an accepted message dated ahead'
      expectAnswer(
        `After the loss, ${step}`,
        await tryClaim(store, ahead),
        'uncertain',
        'replayed',
        'unavailable',
      )
      const [fresh] = await useBothNodes(subject)
      expectAnswer(`After recovery, ${step}`, await settledClaim(store, ahead), 'uncertain', 'replayed')
      expectAnswer('After recovery, a repeated claim', await settledClaim(store, fresh!), 'replayed')
    },
  }
}
