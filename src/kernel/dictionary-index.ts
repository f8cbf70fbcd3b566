// A dictionary as one run of bytes that both kernels search. assembly/dictionary.ts has the same offsets.

export type DictionaryIndex = Uint8Array

export const ESCAPE = 0x1b
export const MAX_ENTRIES = 255
export const MAX_ENTRY_BYTES = 256

/** For each of an entry's first three bytes, two tables by nibble of the groups that it could belong to. */
const FILTERS_AT = 0
export const COUNT_AT = 96
/** By byte: the code of the first entry that is just that byte. */
export const SINGLES_AT = 128
/** By code: the next code under the same head. */
export const NEXT_AT = 384
/** By code, as u16: where the entry ends. */
const ENDS_AT = 640
/** By `pairHash` of the first two bytes: the first code. */
export const HEADS_AT = 1152
const ENTRIES_AT = 5248

export const EXPANSION_FAULTS = ['truncated_escape', 'bad_code', 'output_too_small'] as const
export type ExpansionFault = (typeof EXPANSION_FAULTS)[number]

export const pairHash = (first: number, second: number): number => ((first << 5) ^ second) & 4095

/** Where the entry with this code ends, and so where the next one starts. */
export const entryEnd = (index: DictionaryIndex, code: number): number =>
  ENTRIES_AT + (index[ENDS_AT + code * 2]! | (index[ENDS_AT + code * 2 + 1]! << 8))

function addToFilters(index: DictionaryIndex, entry: Uint8Array, group: number): void {
  for (let position = 0; position < 3; position++) {
    const byte = entry[position]
    const at = FILTERS_AT + position * 32
    for (let nibble = 0; nibble < 16; nibble++) {
      if (byte === undefined || nibble === (byte & 15)) index[at + nibble]! |= 1 << group
      if (byte === undefined || nibble === byte >> 4) index[at + 16 + nibble]! |= 1 << group
    }
  }
}

/** The entries must be within the limits, and none empty. */
export function buildDictionaryIndex(entries: readonly Uint8Array[]): DictionaryIndex {
  const index = new Uint8Array(entries.reduce((size, entry) => size + entry.length, ENTRIES_AT))
  const view = new DataView(index.buffer)
  index[COUNT_AT] = entries.length
  let end = index.length
  // Backwards, so that each chain ends up in list order.
  for (let code = entries.length; code > 0; code--) {
    const entry = entries[code - 1]!
    view.setUint16(ENDS_AT + code * 2, end - ENTRIES_AT, true)
    index.set(entry, (end -= entry.length))
    addToFilters(index, entry, code % 7)
    const head = entry.length === 1 ? SINGLES_AT + entry[0]! : HEADS_AT + pairHash(entry[0]!, entry[1]!)
    index[NEXT_AT + code] = index[head]!
    index[head] = code
  }
  addToFilters(index, Uint8Array.of(ESCAPE), 7)
  return index
}
