import { expect, test } from 'vitest'
import { packOpenings, packedSize } from '../../src/canonical/openings.js'

const SMALLEST_NORMAL = 2 ** -1022

// A native addon can set the processor to read any smaller number as 0.
test('keys are packed as normal numbers', () => {
  const keys = Array.from({ length: 60 }, (_, length) => '\x7f '.repeat(30).slice(0, length))
  const openings = packOpenings(keys)
  let next = 0
  for (const key of keys) {
    expect(openings[next]).toBe(key.length + 4)
    const words = openings.slice(next + 1, (next += packedSize(key.length + 4)))
    expect(words.filter((word) => !(word >= SMALLEST_NORMAL && word < Infinity))).toEqual([])
  }
  expect(next).toBe(openings.length)
})
