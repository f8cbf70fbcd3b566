// A dictionary as one run of bytes that both kernels search. assembly/dictionary.ts has the same offsets.

export type DictionaryIndex = Uint8Array

export const ESCAPE = 0x1b
/** The most entries that a dictionary may have. */
export const MAX_ENTRIES = 255
export const MAX_ENTRY_BYTES = 256

const HASH_BITS = 14
const GOLDEN_RATIO = 0x9e3779b1
export const INDEXED_BYTES = 12

/** As u32: what hashes four bytes. It is shifted so that bytes past the shortest entry's end do not count. */
export const MULTIPLIER_AT = 0
export const COUNT_AT = 4
/** By code, as u16: where the entry ends. */
const ENDS_AT = 64
/** Entries are ranked by first byte, and then by code. By byte, and one more: how many start with a lower byte. */
export const RANKS_AT = 576
/** By rank: the code. */
export const CODES_AT = 896
/** By hash: 1 if an entry starts with such bytes. */
const PREFIXES_AT = 1280
/** For each of an entry's first bytes, and the low six bits of a value there, a bit for each rank that allows it. */
const SETS_AT = PREFIXES_AT + (1 << HASH_BITS)
const ENTRIES_AT = SETS_AT + INDEXED_BYTES * 64 * 32

export const EXPANSION_FAULTS = ['truncated_escape', 'bad_code', 'output_too_small'] as const
export type ExpansionFault = (typeof EXPANSION_FAULTS)[number]

export const setAt = (position: number, byte: number): number => SETS_AT + (position * 64 + (byte & 63)) * 32

/** `word` is four bytes, the first of them lowest. */
export const prefixAt = (word: number, multiplier: number): number =>
  PREFIXES_AT + (Math.imul(word, multiplier) >>> (32 - HASH_BITS))

/** Where the entry with this code ends, and so where the next one starts. */
export const entryEnd = (index: DictionaryIndex, code: number): number =>
  ENTRIES_AT + (index[ENDS_AT + code * 2]! | (index[ENDS_AT + code * 2 + 1]! << 8))

function addToSets(index: DictionaryIndex, entry: Uint8Array, rank: number): void {
  for (let position = 0; position < INDEXED_BYTES; position++) {
    const allowed = position < entry.length ? [entry[position]!] : Array(64).keys()
    for (const byte of allowed) index[setAt(position, byte) + (rank >> 3)]! |= 1 << (rank & 7)
  }
}

/** The entries must be within the limits, and none empty. */
export function buildDictionaryIndex(entries: readonly Uint8Array[]): DictionaryIndex {
  const index = new Uint8Array(entries.reduce((size, entry) => size + entry.length, ENTRIES_AT))
  const view = new DataView(index.buffer)
  const prefixBytes = Math.min(4, ...entries.map(({ length }) => length))
  const multiplier = GOLDEN_RATIO << (8 * (4 - prefixBytes))
  view.setInt32(MULTIPLIER_AT, multiplier, true)
  index[COUNT_AT] = entries.length
  entries.forEach((entry, member) => {
    const start = entryEnd(index, member)
    index.set(entry, start)
    view.setUint16(ENDS_AT + (member + 1) * 2, start + entry.length - ENTRIES_AT, true)
  })
  const ranked = [...entries.entries()].sort(([, left], [, right]) => left[0]! - right[0]!)
  ranked.forEach(([member, entry], rank) => {
    const word = entry.subarray(0, 4).reduceRight((higher, byte) => (higher << 8) | byte, 0)
    index[prefixAt(word, multiplier)] = 1
    index.fill(rank + 1, RANKS_AT + entry[0]! + 1, RANKS_AT + 257)
    index[CODES_AT + rank] = member + 1
    addToSets(index, entry, rank)
  })
  return index
}
