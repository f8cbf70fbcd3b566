// Compares the store with a plain Map that forgets nothing, on a clock that moves both ways.
import fc from 'fast-check'
import { createMemoryReplayStore } from 'sealwire'
import { expect, test } from 'vitest'

interface Held {
  throughMs: number
  token?: string
  /** The clock has been past `throughMs`, so the store may have dropped it. */
  mayBeGone?: boolean
}

const stepsWith = (waits: number[]) =>
  fc.array(
    fc.record({
      action: fc.constantFrom('claim', 'claim', 'lease', 'lease', 'commit', 'renew', 'release'),
      id: fc.nat(12),
      sender: fc.constantFrom('a', 'b'),
      life: fc.constantFrom(0, 1, 5, 30_000),
      leaseMs: fc.constantFrom(3, 12_000),
      wait: fc.constantFrom(0, 0, 0, 0, ...waits),
      token: fc.constantFrom('x', 'y'),
    }),
    { maxLength: 400, size: 'max' },
  )

test.each([
  ['goes forward', [1, 1, 4, 11_000]],
  ['moves both ways', [1, 1, 4, 11_000, -1, -4, -11_000]],
])('it answers as a plain Map would, on a clock that %s', (_, waits) => {
  const property = fc.property(stepsWith(waits), (steps) => {
    const store = createMemoryReplayStore()
    const model = new Map<string, Held>()
    let nowMs = 1e9
    /** The latest expiry of an accepted message that the clock has passed. */
    let passedMs = 0
    for (const { action, id, sender, life, leaseMs, wait, token } of steps) {
      nowMs += wait
      for (const each of model.values()) {
        if (each.throughMs >= nowMs) continue
        each.mayBeGone = true
        if (!each.token) passedMs = Math.max(passedMs, each.throughMs)
      }
      const entry = { sender, messageId: `${id}`, nonce: 'n', expiresAtMs: nowMs + life }
      const [key, lease] = [`${sender}${id}`, { token, untilMs: nowMs + leaseMs }]
      const held = model.get(key)
      const isLive = held !== undefined && held.throughMs >= nowMs

      if (action === 'commit') {
        store.commit(entry, nowMs, lease)
        if (!held || held.token || held.throughMs <= entry.expiresAtMs)
          model.set(key, { throughMs: entry.expiresAtMs })
      } else if (action === 'release') {
        store.release(entry, nowMs, lease)
        if (held?.token === token) model.delete(key)
      } else if (action === 'renew') {
        const isRenewed = store.renew(entry, nowMs, lease)
        if (isRenewed || !held?.mayBeGone) expect(isRenewed).toBe(held?.token === token)
        if (isRenewed) model.set(key, { throughMs: lease.untilMs, token })
      } else {
        const allowed = [!isLive ? 'claimed' : held.token ? 'leased' : 'replayed']
        if (entry.expiresAtMs <= passedMs) allowed.push('unavailable')
        // A lease that has lapsed may be gone. So may a message, but then only one that outlives it is new.
        if (held?.mayBeGone && (held.token || entry.expiresAtMs > held.throughMs)) allowed.push('claimed')
        const status = store.claim(entry, nowMs, action === 'lease' ? lease : undefined)
        expect(allowed).toContain(status)
        if (status === 'claimed')
          model.set(
            key,
            action === 'lease' ? { throughMs: lease.untilMs, token } : { throughMs: entry.expiresAtMs },
          )
      }
    }
  })
  fc.assert(property, { numRuns: 300 })
})
