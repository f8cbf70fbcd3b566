// A pause is work done in one call, so these count work: expiries read, bytes allocated, and the size of any Map that grows.
import { createMemoryReplayStore } from 'sealwire'
import { afterEach, beforeEach, expect, test, vi } from 'vitest'

vi.setConfig({ testTimeout: 120_000 })

const LIMITS = { reads: 200_000, bytes: 2_500_000, mapSize: 30_000 }
const real = { ArrayBuffer, read: DataView.prototype.getFloat64, set: Map.prototype.set }
const work = { reads: 0, bytes: 0, mapSize: 0 }
let most = { ...work }

beforeEach(() => {
  most = { reads: 0, bytes: 0, mapSize: 0 }
  DataView.prototype.getFloat64 = function (at, isLittleEndian) {
    work.reads++
    return real.read.call(this, at, isLittleEndian)
  }
  Map.prototype.set = function (key, value) {
    work.mapSize = Math.max(work.mapSize, this.size)
    return real.set.call(this, key, value)
  }
  globalThis.ArrayBuffer = new Proxy(real.ArrayBuffer, {
    construct: (_, [bytes]) => ((work.bytes += bytes), new real.ArrayBuffer(bytes)),
  })
})

afterEach(() => {
  DataView.prototype.getFloat64 = real.read
  Map.prototype.set = real.set
  globalThis.ArrayBuffer = real.ArrayBuffer
})

function watchedStore(options = {}) {
  const store = createMemoryReplayStore(options)
  let nextId = 0
  /** Claims new messages, and counts each answer. */
  function send(
    count: number,
    nowMs: number,
    { sender = (_: number): string => 'a', isLeased = false } = {},
  ) {
    const answers: Record<string, number> = {}
    for (let index = 0; index < count; index++) {
      const entry = {
        sender: sender(index),
        messageId: `${nextId++}`,
        nonce: 'n',
        expiresAtMs: nowMs + 60_000,
      }
      work.reads = work.bytes = work.mapSize = 0
      const status = store.claim(entry, nowMs, isLeased ? { token: 't', untilMs: nowMs + 5000 } : undefined)
      answers[status] = (answers[status] ?? 0) + 1
      most.reads = Math.max(most.reads, work.reads)
      most.bytes = Math.max(most.bytes, work.bytes)
      most.mapSize = Math.max(most.mapSize, work.mapSize)
    }
    return answers
  }
  return { store, send }
}

function expectNoPause() {
  expect(Math.min(most.reads, most.bytes), 'the work was seen').toBeGreaterThan(0)
  for (const kind of ['reads', 'bytes', 'mapSize'] as const) {
    expect(most[kind], kind).toBeLessThan(LIMITS[kind])
  }
}

test('no call does much work as a burst arrives, or as its memory is given back', () => {
  const { store, send } = watchedStore()
  expect(send(400_000, 0)).toEqual({ claimed: 400_000 })
  send(1, 50_000)
  send(200, 70_000, { sender: () => 'b' })
  expect(store.size).toBe(201)
  expectNoPause()
})

test('no call does much work when a full store makes room, and all the room is found', () => {
  const { send } = watchedStore({ capacity: 300_000, senderCapacity: 300_000 })
  send(10_000, 0)
  send(290_000, 1000)
  expect(send(1, 60_000)).toEqual({ full: 1 })
  expect(send(10_001, 60_001)).toEqual({ claimed: 10_000, full: 1 })
  expectNoPause()
})

test('no call does much work for one sender more than 250,000, while they are live or after', () => {
  const { store, send } = watchedStore()
  expect(send(250_000, 0, { sender: (index) => `${index}` })).toEqual({ claimed: 250_000 })
  for (let nowMs = 0; nowMs <= 60_000; nowMs += 1000) expect(send(1, nowMs)).toEqual({ full: 1 })
  expect(send(1, 60_001)).toEqual({ claimed: 1 })
  send(200, 80_000)
  expect(store.size).toBe(201)
  expectNoPause()
})

test('no call does much work for leases that nobody ends', () => {
  const { store, send } = watchedStore()
  send(150_000, 0, { isLeased: true })
  send(200, 20_000)
  expect(store.size).toBe(200)
  expectNoPause()
})

test('a sender that stays over its limit costs little for each message', () => {
  const { send } = watchedStore({ senderCapacity: 60_000 })
  let reads = 0
  for (let nowMs = 0; nowMs < 65_000; nowMs++) {
    for (let copy = 0; copy < 2; copy++) {
      send(1, nowMs)
      if (nowMs > 60_000) reads += work.reads
    }
  }
  expect(reads / 5000).toBeLessThan(10_000)
})

test('a sender at three quarters of its limit is never refused, and nor are others', () => {
  const { send } = watchedStore({ capacity: 640_000 })
  const answers = new Set<string>()
  for (let nowMs = 0; nowMs < 240_000; nowMs += 100) {
    for (const status in send(200, nowMs)) answers.add(status)
    for (const status in send(1, nowMs, { sender: () => `other ${nowMs % 7000}` })) answers.add(status)
  }
  expect([...answers]).toEqual(['claimed'])
  expectNoPause()
})
