import { expect, test } from 'vitest'
import { InOrder } from '../../src/internal/in-order.js'

test('a result whose use failed is not handed on again, nor is any after it', async () => {
  const seen: unknown[] = []
  const queue = new InOrder<string>(
    (value) => {
      if (seen.push(value) === 1) throw new Error('failed')
    },
    (error: any) => seen.push(error.message),
  )
  queue.add(Promise.resolve('first'))
  queue.add(Promise.resolve('second'))
  await new Promise(setImmediate)
  expect(seen).toEqual(['first', 'failed'])
})
