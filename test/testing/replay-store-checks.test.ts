import { createMemoryReplayStore } from 'sealwire'
import { replayStoreChecks } from 'sealwire/testing'
import { expect, test } from 'vitest'
import { flawedStore } from './flawed-store.js'

/** Runs every check at once, and gives each failure as `name: message`. */
async function failuresOf(open: any) {
  const checks = replayStoreChecks(open, { lapseTimeoutMs: 100 })
  const outcomes = checks.map(({ name, run }) => run().catch((error) => `${name}: ${error.message}`))
  return (await Promise.all(outcomes)).filter(Boolean)
}

test('a plain store with no flaw passes, also when it opens asynchronously', async () => {
  const open = flawedStore()
  expect(await failuresOf(async () => open())).toEqual([])
})

test.each([
  ['reads, and writes later', /^gives one of many.* gave "30 claimed", not "1 claimed, 29 replayed"/],
  ['expires an instant early', /^holds an entry.* 0 ms before expiresAtMs gave \["claimed","claimed"\]/],
  ['releases a commit', /^a lease holds.* after a commit and a release gave "claimed", not "replayed"/],
  ["keeps the lease's expiry on commit", /^a commit outlasts.* gave "claimed"/],
  ['commits only under a live lease', /^a lapsed lease.* after a commit by the lapsed lease gave "claimed"/],
  ['joins ids without escaping', /^keeps apart.*\["x","y:z",/],
  ['folds letter case', /^keeps apart.*\["A",/],
  ['ignores the nonce', /^keeps apart.*"A"\] gave "replayed"/],
  ['forgets that a lapsed lease was one', /^a lapsed lease is no replay.* gave "replayed"/],
  ['renews without extending', /^a renewed lease holds.* gave "claimed", not "leased"/],
  ['renews for good', /^a renewed lease still lapses.* gave "leased"/],
  ["renews another's lease", /^only a lease that holds.* wrong token gave true/],
  ['says that every renewal worked', /^only a lease that holds.* gave true/],
  ['renews by writing blindly', /^only a lease that holds.* a claim of a committed entry gave "leased"/],
])('a store that %s fails one check, which says why', async (flaw, failure) => {
  expect(await failuresOf(flawedStore(flaw))).toEqual([expect.stringMatching(failure)])
})

test.each([
  ['shares nothing between nodes', /^takes an entry once.* repeated claim gave "claimed"/],
  ['shares nothing between nodes', /^serves a receiver.* again gave {"ok":true}/],
  ['never releases', /^only its own lease.* after a release gave "leased"/],
  ['never ends a lease', /^a lapsed lease.* after the lease had ended gave "leased"/],
  ['answers a batch backwards', /^answers claims made together/],
  ['calls a lease a replay', /^a lease holds.* during a lease gave "replayed", not "leased"/],
  ["releases another's lease", /^only its own lease.* a leased entry gave "claimed"/],
])('a store that %s fails %s, among others', async (flaw, failure) => {
  expect(await failuresOf(flawedStore(flaw))).toContainEqual(expect.stringMatching(failure))
})

test('a store without renew passes', async () => {
  const open = flawedStore()
  expect(await failuresOf(() => ({ ...open(), renew: undefined }))).toEqual([])
})

test("a store's own error is passed on", async () => {
  const error = new Error('no connection')
  const [first] = replayStoreChecks(() => ({ claim: () => Promise.reject(error) }) as any)
  await expect(first!.run()).rejects.toBe(error)
})

test("many runs at once share one store, and leave another user's entry alone", async () => {
  const store = createMemoryReplayStore()
  const entry = { sender: 'planner', messageId: 'm', nonce: 'n', expiresAtMs: Date.now() + 120_000 }
  await store.claim(entry, Date.now())
  expect((await Promise.all(Array.from({ length: 20 }, () => failuresOf(() => store)))).flat()).toEqual([])
  expect(await store.claim(entry, Date.now())).toBe('replayed')
})

test('mistakes throw at set-up', () => {
  const open = flawedStore()
  expect(() => replayStoreChecks(open() as any)).toThrow('open must be a function')
  expect(() => replayStoreChecks(open, { lapseTimeout: 5 } as any)).toThrow('did you mean lapseTimeoutMs?')
  expect(() => replayStoreChecks(open, { lapseTimeoutMs: 0 })).toThrow('lapseTimeoutMs must be')
  expect(() => replayStoreChecks(open, { lose: true } as any)).toThrow('lose must be a function')
  expect(() => replayStoreChecks(open, { recoveryTimeoutMs: 0 })).toThrow('recoveryTimeoutMs must be')
})
