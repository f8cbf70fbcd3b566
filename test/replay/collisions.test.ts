// No test could find ids whose fingerprints nearly collide, so these go below the store's interface.
import { expect, test } from 'vitest'
import { ExpiryTable } from '../../src/replay/expiry-table.js'
import { fingerprint } from '../../src/replay/fingerprint.js'

const print = Int32Array.of(2, 4, 6)

test.each([0, 1, 2])('fingerprints that differ only in word %i are different entries', (word) => {
  const table = new ExpiryTable()
  table.hold(table.find(print), print, 100)
  const near = print.with(word, print[word] + 1)
  expect([print, near].map((each) => table.isUsed(table.find(each)))).toEqual([true, false])
})

test('fingerprints start their search all over the table', () => {
  const table = new ExpiryTable()
  const slots = Array.from({ length: 8 }, (_, eighth) => table.find(print.with(0, eighth << 29)))
  expect(new Set(slots).size).toBe(8)
})

test('freeing an entry that is not held takes up no slot', () => {
  const table = new ExpiryTable()
  const slot = table.find(print)
  table.free(slot)
  expect(table.isUsed(slot)).toBe(false)
})

test('every character moves all three words of a fingerprint', () => {
  const id = [...'a'.repeat(12)]
  const original = [...fingerprint(id.join(''), 'n')]
  for (const at of id.keys()) {
    const changed = fingerprint(id.with(at, 'b').join(''), 'n')
    expect(original.filter((word, index) => word === changed[index])).toEqual([])
  }
})
