// A dictionary as one run of bytes that both kernels search. assembly/dictionary.ts has the same offsets.

export type DictionaryIndex = Uint8Array

export const ESCAPE = 0x1b
export const MAX_ENTRIES = 255
export const MAX_ENTRY_BYTES = 256

/** For each of an entry's first three bytes, two tables by nibble of the groups that it could belong to. */
const FILTERS_AT = 0
export const COUNT_AT = 96
/** By code, as u16: where the entry ends. */
const ENDS_AT = 128
/** For each of an entry's first bytes, and the low six bits of a value there, a bit for each entry that allows it. */
const SETS_AT = 640
export const INDEXED_BYTES = 12
const ENTRIES_AT = SETS_AT + INDEXED_BYTES * 64 * 32

export const EXPANSION_FAULTS = ['truncated_escape', 'bad_code', 'output_too_small'] as const
export type ExpansionFault = (typeof EXPANSION_FAULTS)[number]

export const setAt = (position: number, byte: number): number => SETS_AT + (position * 64 + (byte & 63)) * 32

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

function addToSets(index: DictionaryIndex, entry: Uint8Array, member: number): void {
  for (let position = 0; position < INDEXED_BYTES; position++) {
    const allowed = position < entry.length ? [entry[position]!] : Array(64).keys()
    for (const byte of allowed) index[setAt(position, byte) + (member >> 3)]! |= 1 << (member & 7)
  }
}

/** The entries must be within the limits, and none empty. */
export function buildDictionaryIndex(entries: readonly Uint8Array[]): DictionaryIndex {
  const index = new Uint8Array(entries.reduce((size, entry) => size + entry.length, ENTRIES_AT))
  const view = new DataView(index.buffer)
  index[COUNT_AT] = entries.length
  entries.forEach((entry, member) => {
    const start = entryEnd(index, member)
    index.set(entry, start)
    view.setUint16(ENDS_AT + (member + 1) * 2, start + entry.length - ENTRIES_AT, true)
    addToFilters(index, entry, member % 7)
    addToSets(index, entry, member)
  })
  addToFilters(index, Uint8Array.of(ESCAPE), 7)
  return index
}
