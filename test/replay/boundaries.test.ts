import { setFlagsFromString } from 'node:v8'
import { runInNewContext } from 'node:vm'
import { createMemoryReplayStore } from 'sealwire'
import { expect, test } from 'vitest'

/** Long enough for the store to have tidied up. */
const LATER_MS = 60_000
const entry = (changes = {}) => ({ sender: 'a', messageId: 'm', nonce: 'n', expiresAtMs: 1e6, ...changes })
const lease = (untilMs: number) => ({ token: 'token', untilMs })

test('a lapsed lease cannot release a message that was accepted since', () => {
  const store = createMemoryReplayStore()
  store.claim(entry(), 100, lease(200))
  expect(store.claim(entry(), 201)).toBe('claimed')
  store.release(entry(), 202, lease(200))
  expect(store.claim(entry(), 203)).toBe('replayed')
})

test.each([LATER_MS, LATER_MS + 1])('a lease until %i outlasts tidying, and can be released', (untilMs) => {
  const store = createMemoryReplayStore()
  store.claim(entry(), 0, lease(untilMs))
  expect(store.claim(entry(), LATER_MS)).toBe('leased')
  store.release(entry(), LATER_MS, lease(untilMs))
  expect(store.claim(entry(), LATER_MS)).toBe('claimed')
})

test('a lease that nobody ends is not kept for ever', async () => {
  const store = createMemoryReplayStore()
  const abandoned = new WeakRef(lease(200))
  store.claim(entry(), 100, abandoned.deref())
  store.claim(entry({ nonce: 'other' }), LATER_MS)
  // A WeakRef holds its target until the current task ends.
  await new Promise(setImmediate)
  setFlagsFromString('--expose-gc')
  runInNewContext('gc')()
  expect([abandoned.deref(), store.size]).toEqual([undefined, 1])
})

test('leases work on a clock that starts at zero', () => {
  const store = createMemoryReplayStore()
  const accepted = entry({ nonce: 'accepted' })
  store.claim(accepted, 0)
  store.claim(entry(), 0, lease(5))
  expect(store.claim(accepted, 0)).toBe('replayed')
  store.release(entry(), 0, lease(5))
  expect(store.claim(entry(), 0)).toBe('claimed')
})

test('a message takes one place, however often it is leased, released and committed', () => {
  const store = createMemoryReplayStore({ capacity: 2, senderCapacity: 2 })
  for (let attempt = 0; attempt < 5; attempt++) {
    expect(store.claim(entry(), 100, lease(200))).toBe('claimed')
    store.release(entry(), 100, lease(200))
  }
  store.commit(entry(), 100, lease(200))
  expect(store.size).toBe(1)
  expect(['2', '3'].map((nonce) => store.claim(entry({ nonce }), 100))).toEqual(['claimed', 'full'])
})

test('a message forgotten the instant after it expired stays refused when the clock steps back', () => {
  const store = createMemoryReplayStore()
  const old = entry({ expiresAtMs: LATER_MS - 1 })
  store.claim(old, 0)
  store.claim(entry({ sender: 'b' }), LATER_MS)
  expect([store.size, store.claim(old, LATER_MS - 1)]).toEqual([1, 'unavailable'])
})

test('the last character of the longest ids counts, and so does the border between them', () => {
  const store = createMemoryReplayStore()
  const longest = '語'.repeat(1024)
  const other = `${longest.slice(1)}誟`
  for (const [messageId, nonce] of [
    [longest, longest],
    [longest, other],
    [other, longest],
    ['ab', 'c'],
    ['a', 'bc'],
  ])
    expect(store.claim(entry({ messageId, nonce }), 0)).toBe('claimed')
})

test.each(['messageId', 'nonce'])('a %s past the limit is an error, and is not cut short', (field) => {
  expect(() => createMemoryReplayStore().claim(entry({ [field]: 'x'.repeat(1025) }), 0)).toThrow('1024')
})

test.each(['capacity', 'senderCapacity'])('a mistake in %s is named, with its unit', (name) => {
  expect(() => createMemoryReplayStore({ [name]: 0 })).toThrow(new RegExp(`^${name} .*entries`))
})

test('a lease that lapsed is no replay when the clock steps back into it', () => {
  const store = createMemoryReplayStore()
  for (const nonce of '1234') store.claim(entry({ nonce }), 0)
  store.claim(entry(), 0, lease(200))
  store.claim(entry({ nonce: 'other' }), LATER_MS)
  expect(['leased', 'claimed']).toContain(store.claim(entry(), 100))
})

test('an expired message whose ids were leased again stays refused when the clock steps back', () => {
  const store = createMemoryReplayStore()
  store.claim(entry({ expiresAtMs: 100 }), 0)
  store.claim(entry(), 101, lease(200))
  store.release(entry(), 101, lease(200))
  expect(store.claim(entry({ expiresAtMs: 100 }), 50)).toBe('unavailable')
})
