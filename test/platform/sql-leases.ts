// How leases behave in the ledger that SQLite and Durable Objects share.
import type { ReplayStore } from 'sealwire'
import { expect, test } from 'vitest'
import { newEntry, newLease } from './fixtures.js'

export function leaseChecks(open: () => Required<ReplayStore>) {
  test('only the token that holds an entry can renew its lease', async () => {
    const [store, entry, lease, now] = [open(), newEntry(), newLease(), Date.now()]
    expect(await store.renew(entry, now, lease)).toBe(false)
    await store.claim(entry, now - 2000, { ...lease, untilMs: now - 1000 })
    expect(await store.renew(entry, now, newLease())).toBe(false)
    expect(await store.renew(entry, now, lease)).toBe(true)
    expect(await store.claim(entry, now, newLease())).toBe('leased')
    await store.commit(entry, now, lease)
    expect(await store.renew(entry, now, lease)).toBe(false)
    expect(await store.claim(entry, now)).toBe('replayed')
  })

  test('a lapsed lease and a clock that steps back do not make a replay of an unhandled job', async () => {
    const [store, entry, now] = [open(), newEntry(), Date.now()]
    await store.claim(entry, now - 200_000, { token: 'lapsed', untilMs: now - 190_000 })
    // Another user of the store may drop the lapsed lease.
    await open().claim(newEntry(), now)
    expect(['claimed', 'leased']).toContain(
      await store.claim(entry, now - 195_000, { token: 'next', untilMs: now - 1 }),
    )
    expect(await store.claim(entry, now, newLease())).toBe('claimed')
  })
}
