import { createMemoryReplayStore } from 'sealwire'
import { expect, test } from 'vitest'
import { codeOf } from '../support/arbitraries.js'

const entry = (id: unknown, expiresAtMs = 1000, sender = 'a') => ({
  sender,
  messageId: `${id}`,
  nonce: 'n',
  expiresAtMs,
})
const times = <T>(count: number, call: (index: number) => T) =>
  Array.from({ length: count }, (_, index) => call(index))

test('ids that differ in any way are different entries', () => {
  const store = createMemoryReplayStore()
  const pairs = [
    ['ab', 'c'],
    ['a', 'bc'],
    ['c', 'ab'],
    ['ab\0', 'c'],
    ['ba', 'c'],
    ['x'.repeat(1024), 'c'],
    ['x'.repeat(1024), 'd'],
  ]
  expect(
    new Set(pairs.map(([messageId, nonce]) => store.claim({ ...entry(0), messageId, nonce }, 0))),
  ).toEqual(new Set(['claimed']))
  expect(new Set(times(300_000, (id) => store.claim(entry(id), 0)))).toEqual(new Set(['claimed']))
  expect(new Set(times(300_000, (id) => store.claim(entry(id), 1000)))).toEqual(new Set(['replayed']))
  expect(() => store.claim(entry('x'.repeat(1025)), 0)).toThrow('1024')
})

test('when full it refuses, keeps every live entry, and recovers as they expire', () => {
  const store = createMemoryReplayStore({ capacity: 20, senderCapacity: 20 })
  times(20, (id) => store.claim(entry(id, id < 5 ? 100 : 1000), 0))
  expect([store.claim(entry('new'), 100), store.claim(entry('new', 1000, 'b'), 100)]).toEqual([
    'full',
    'full',
  ])
  expect(times(20, (id) => store.claim(entry(id), 100))).toEqual(Array(20).fill('replayed'))
  expect(times(6, (id) => store.claim(entry(`new${id}`), 101))).toEqual([...Array(5).fill('claimed'), 'full'])
})

test('one sender cannot fill it for the others', () => {
  const store = createMemoryReplayStore({ capacity: 100 })
  expect(times(100, (id) => store.claim(entry(id), 0)).filter((status) => status === 'claimed')).toHaveLength(
    25,
  )
  expect(store.claim(entry(0, 1000, 'b'), 0)).toBe('claimed')
})

test('the number of senders is bounded, and quiet ones are dropped', () => {
  const store = createMemoryReplayStore()
  expect(times(250_001, (id) => store.claim(entry(0, 1000, `${id}`), 0)).indexOf('full')).toBe(250_000)
  expect(store.claim(entry(1, 1000, '0'), 0)).toBe('claimed')
  expect(store.claim(entry(0, 20_000, 'late'), 10_001)).toBe('claimed')
  times(100, () => store.claim(entry(0, 20_000, 'late'), 10_001))
  expect(store.size).toBe(1)
})

test('a clock that steps back cannot revive what was forgotten', () => {
  const store = createMemoryReplayStore()
  store.claim(entry('old', 1000), 0)
  store.claim(entry('other', 60_000, 'b'), 50_000)
  expect([store.size, store.claim(entry('old', 1000), 500), store.claim(entry('new', 1001), 500)]).toEqual([
    1,
    'unavailable',
    'claimed',
  ])
})

test('a sender at its limit gets room as its own entries expire, among many other senders', () => {
  const store = createMemoryReplayStore({ senderCapacity: 2 })
  times(100_000, (id) => store.claim(entry(0, 9000, `${id}`), 0))
  times(2, (id) => store.claim(entry(id, id ? 9000 : 100), 0))
  expect([100, 101, 101].map((nowMs, id) => store.claim(entry(`new${id}`), nowMs))).toEqual([
    'full',
    'claimed',
    'full',
  ])
})

test('entries and leases survive as the store grows and shrinks around them', () => {
  const store = createMemoryReplayStore()
  const lease = (id: number) => ({ token: `${id}`, untilMs: 1e6 })
  const kept = times(2000, (id) => entry(`kept${id}`, 1e6))
  kept.forEach((item, id) => store.claim(item, 0, id % 2 ? lease(id) : undefined))
  times(200_000, (id) => store.claim(entry(id), 0))
  for (const nowMs of [0, 20_000, 40_000])
    expect(kept.map((item) => store.claim(item, nowMs))).toEqual(
      times(2000, (id) => (id % 2 ? 'leased' : 'replayed')),
    )
  expect(store.size).toBe(2000)
  expect(kept.map((item, id) => store.renew(item, 40_000, lease(id)))).toEqual(
    times(2000, (id) => id % 2 === 1),
  )
})

test('steady traffic keeps its size steady', () => {
  const store = createMemoryReplayStore()
  const sizes = times(200_000, (nowMs) => (store.claim(entry(nowMs, nowMs + 5000), nowMs), store.size))
  expect(sizes.reduce((most, size) => Math.max(most, size))).toBeLessThan(5000 * 2)
})

test.each([{ capacity: 0 }, { capacity: '10' }, { capacity: 10, senderCapacity: 11 }])(
  '%j is refused',
  (options) => {
    expect(codeOf(() => createMemoryReplayStore(options as any))).toBe('invalid_argument')
  },
)
