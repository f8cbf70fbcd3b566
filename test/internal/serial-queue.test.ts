import fc from 'fast-check'
import { setImmediate as tick } from 'node:timers/promises'
import { expect, test } from 'vitest'
import { SerialQueue } from '../../src/internal/serial-queue.js'

const fail = (error: unknown) => expect.unreachable(String(error))

test('steps and results come in the order of the calls, however the work is scheduled', async () => {
  await fc.assert(
    fc.asyncProperty(fc.scheduler(), fc.array(fc.nat(3), { maxLength: 12 }), async (scheduler, kinds) => {
      const seen: number[] = []
      const queue = new SerialQueue(fail)
      const later = (index: number) => scheduler.schedule(Promise.resolve(index))
      const note = (index: number) => seen.push(index)
      kinds.forEach((kind, index) => {
        if (kind === 0) queue.add(() => note(index))
        else if (kind === 1) queue.add(() => later(index).then(note))
        else queue.addResult(kind === 2 ? index : later(index), note)
      })
      await scheduler.waitFor(queue.run(() => {}))
      expect(seen).toEqual([...kinds.keys()])
    }),
  )
})

test('a step starts at once if nothing is running, and one that it adds waits for it', () => {
  const seen: unknown[] = []
  const queue = new SerialQueue(fail)
  queue.add(() => {
    queue.add(() => seen.push('inner'))
    seen.push('outer', queue.length)
  })
  expect([...seen, queue.length]).toEqual(['outer', 2, 'inner', 0])
})

test('a failure is reported in its turn, and the next step runs', async () => {
  const seen: unknown[] = []
  const queue = new SerialQueue((error) => seen.push(error))
  queue.add(() => tick().then(() => seen.push('first')))
  queue.addResult(Promise.reject('second'), fail)
  await expect(queue.run(() => Promise.reject('third'))).rejects.toBe('third')
  expect(await queue.run(() => 'fourth')).toBe('fourth')
  expect(seen).toEqual(['first', 'second'])
})

test('a result whose use failed is not used again, and a stopped queue uses none after it', async () => {
  const seen: unknown[] = []
  const queue = new SerialQueue((error: any) => {
    queue.stop()
    seen.push(error.message)
  })
  const use = (value: string) => {
    if (seen.push(value) === 1) throw new Error('failed')
  }
  queue.addResult(Promise.resolve('first'), use)
  queue.addResult(Promise.resolve('second'), use)
  await tick()
  queue.addResult('third', use)
  expect(seen).toEqual(['first', 'failed'])
})

test('a result that arrives after the queue has stopped is dropped', async () => {
  const seen: unknown[] = []
  const queue = new SerialQueue(fail)
  queue.addResult(tick('late'), (value) => seen.push(value))
  queue.stop()
  await tick()
  expect(seen).toEqual([])
})
