import { setFlagsFromString } from 'node:v8'
import { runInNewContext } from 'node:vm'
import { type MemoryReplayStore, createMemoryReplayStore } from 'sealwire'
import { expect, test } from 'vitest'

setFlagsFromString('--expose-gc')
const collect = runInNewContext('gc')

function memoryInUse() {
  // The first collection only queues buffers for release.
  collect()
  collect()
  const { heapUsed, arrayBuffers } = process.memoryUsage()
  return { buffers: arrayBuffers, all: heapUsed + arrayBuffers }
}

const claim = (store: MemoryReplayStore, id: number, nowMs: number, lifeMs: number) =>
  store.claim({ sender: 'a', messageId: `${id}`, nonce: 'n', expiresAtMs: nowMs + lifeMs - 1 }, nowMs)

test('steady traffic takes at most 46 bytes an entry, which come back while a few entries stay', () => {
  const [store, live, before] = [createMemoryReplayStore(), 200_000, memoryInUse().buffers]
  for (let nowMs = 0; nowMs < live * 3; nowMs++) {
    claim(store, nowMs, nowMs, nowMs % 1000 ? live : 1e8)
    if (nowMs >= live && nowMs % 50_000 === 0)
      expect((memoryInUse().buffers - before) / live).toBeLessThan(46)
  }
  for (let id = 1; id < 100; id++) claim(store, -id, live * 5, 1000)
  expect(memoryInUse().buffers - before).toBeLessThan(store.size * 100)
  expect(store.size).toBeLessThan(1000)
})

test('a thousand small stores take little', () => {
  const before = memoryInUse().all
  const stores = Array.from({ length: 1000 }, () => createMemoryReplayStore())
  for (const store of stores) for (let id = 0; id < 10; id++) claim(store, id, 0, 1000)
  expect((memoryInUse().all - before) / stores.length).toBeLessThan(4000)
})
