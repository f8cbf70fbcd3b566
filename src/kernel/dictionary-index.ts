// A dictionary as one run of bytes that both kernels search. assembly/dictionary.ts has the same offsets.

export type DictionaryIndex = Uint8Array

export const ESCAPE = 0x1b
/** The most entries that a dictionary may have. */
export const MAX_ENTRIES = 255
export const MAX_ENTRY_BYTES = 256

const HASH_BITS = 14
const GOLDEN_RATIO = 0x9e3779b1
/** Where entries that start alike are told apart. Phrases in JSON often differ late, so the places spread out. */
export const SAMPLED_PLACES = [3, 4, 5, 6, 16, 25]

/** As u32: what hashes four bytes. It is shifted so that bytes past the shortest entry's end do not count. */
export const MULTIPLIER_AT = 0
export const COUNT_AT = 4
/** For each of an entry's first four bytes, and the low four bits of a value there, a bit for each rank modulo 8. */
const NIBBLES_AT = 64
/** By code, as u16: where the entry ends. */
const ENDS_AT = 128
/** Entries with one hash form a group. They are ranked by hash, and then by code. By rank: the code. */
export const CODES_AT = 640
/** By the rank that starts a group: how many it has. */
export const GROUP_SIZES_AT = 896
/** By rank: the length less one. Reading it through the code would hold up the next match. */
const LAST_PLACES_AT = 1152
/** By hash: one more than the rank that starts its group, or 0. */
const GROUPS_AT = 1408
/** For each sampled place, and the low six bits of a value there, a bit for each rank that allows it. */
const SETS_AT = GROUPS_AT + (1 << HASH_BITS)
const ENTRIES_AT = SETS_AT + SAMPLED_PLACES.length * 64 * 32

export const EXPANSION_FAULTS = ['truncated_escape', 'bad_code', 'output_too_small'] as const
export type ExpansionFault = (typeof EXPANSION_FAULTS)[number]

export const setAt = (sample: number, byte: number): number => SETS_AT + (sample * 64 + (byte & 63)) * 32

/** `word` is four bytes, the first of them lowest. */
export const groupAt = (word: number, multiplier: number): number =>
  GROUPS_AT + (Math.imul(word, multiplier) >>> (32 - HASH_BITS))

/** The four bytes from `at`, with zeros for any that are missing. */
export function wordAt(bytes: Uint8Array, at: number): number {
  let word = 0
  for (let last = Math.min(at + 4, bytes.length) - 1; last >= at; last--) word = (word << 8) | bytes[last]!
  return word
}

/** Where the entry with this code ends, and so where the next one starts. */
export const entryEnd = (index: DictionaryIndex, code: number): number =>
  ENTRIES_AT + (index[ENDS_AT + code * 2]! | (index[ENDS_AT + code * 2 + 1]! << 8))

/** What the entry allows at a place, of the values below `limit`. Past its end, it allows all. */
const allowedAt = (entry: Uint8Array, place: number, limit: number): Iterable<number> =>
  place < entry.length ? [entry[place]! % limit] : Array(limit).keys()

function addToFilters(index: DictionaryIndex, entry: Uint8Array, rank: number): void {
  const bit = 1 << (rank & 7)
  for (let place = 0; place < 4; place++)
    for (const nibble of allowedAt(entry, place, 16)) index[NIBBLES_AT + place * 16 + nibble]! |= bit
  SAMPLED_PLACES.forEach((place, sample) => {
    for (const value of allowedAt(entry, place, 64)) index[setAt(sample, value) + (rank >> 3)]! |= bit
  })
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
  const ranked = entries
    .map((entry, member) => ({ entry, code: member + 1, group: groupAt(wordAt(entry, 0), multiplier) }))
    .sort((left, right) => left.group - right.group)
  ranked.forEach(({ entry, code, group }, rank) => {
    index[group] ||= rank + 1
    index[GROUP_SIZES_AT + index[group]! - 1]!++
    index[CODES_AT + rank] = code
    index[LAST_PLACES_AT + rank] = entry.length - 1
    addToFilters(index, entry, rank)
  })
  return index
}
