// No test could find ids whose fingerprints nearly collide, so these go below the store's interface.
import { expect, test } from 'vitest'
import { ExpiryTable, NOT_FOUND } from '../../src/replay/expiry-table.js'
import { fingerprint } from '../../src/replay/fingerprint.js'

const print = Int32Array.of(2, 4, 6)

function tableWithPrint() {
  const table = new ExpiryTable(0)
  table.add(2, 4, 6, 0)
  return table
}

test.each([0, 1, 2])('fingerprints that differ only in word %i are different entries', (word) => {
  const near = print.with(word, print[word] + 1)
  expect([print, near].map((each) => tableWithPrint().find(each, 0))).toEqual([0, NOT_FOUND])
})

test('one fingerprint from two senders is two entries', () => {
  expect(tableWithPrint().find(print, 256)).toBe(NOT_FOUND)
})

test('a search that starts in the last slot goes on from the first', () => {
  const table = new ExpiryTable(0)
  const rows = [1, 2, 3, 4].map((second) => table.add(-1, second, 0, 0))
  expect([1, 2, 3, 4, 5].map((second) => table.find(Int32Array.of(-1, second, 0), 0))).toEqual([
    ...rows,
    NOT_FOUND,
  ])
})

test('every character moves all three words of a fingerprint', () => {
  const id = [...'a'.repeat(12)]
  const original = [...fingerprint(id.join(''), 'n')]
  for (const at of id.keys()) {
    const changed = fingerprint(id.with(at, 'b').join(''), 'n')
    expect(original.filter((word, index) => word === changed[index])).toEqual([])
  }
})
