import {
  CODES_AT,
  COUNT_AT,
  type DictionaryIndex,
  ESCAPE,
  type ExpansionFault,
  GROUP_SIZES_AT,
  MULTIPLIER_AT,
  SAMPLED_PLACES,
  entryEnd,
  groupAt,
  setAt,
  wordAt,
} from '../dictionary-index.js'
import type { Scratch } from '../kernel.js'
import { scratch } from './scratch.js'

/** Four bytes of a set hold this many ranks, whichever bit the first is at. */
const RANKS_AT_ONCE = 24

function matches(index: DictionaryIndex, code: number, bytes: Uint8Array, at: number): boolean {
  const start = entryEnd(index, code - 1)
  let place = entryEnd(index, code) - start - 1
  if (at + place >= bytes.length) return false
  // From the end, since the entries of a group start alike.
  while (place >= 0 && index[start + place] === bytes[at + place]) place--
  return place < 0
}

/** The code of the group's first entry that matches at `at`, or 0. The sets rule out nearly all others. */
function findEntry(
  index: DictionaryIndex,
  sets: DataView,
  first: number,
  bytes: Uint8Array,
  at: number,
): number {
  const last = bytes.length - 1
  for (let left = index[GROUP_SIZES_AT + first]!; left > 0; left -= RANKS_AT_ONCE, first += RANKS_AT_ONCE) {
    let candidates = ((1 << Math.min(left, RANKS_AT_ONCE)) - 1) << (first & 7)
    for (let sample = 0; left > 1 && sample < SAMPLED_PLACES.length; sample++) {
      const byte = bytes[Math.min(at + SAMPLED_PLACES[sample]!, last)]!
      candidates &= sets.getInt32(setAt(sample, byte) + (first >> 3), true)
    }
    for (; candidates !== 0; candidates &= candidates - 1) {
      const code = index[CODES_AT + (first & ~7) + 31 - Math.clz32(candidates & -candidates)]!
      if (matches(index, code, bytes, at)) return code
    }
  }
  return 0
}

export function compress(index: DictionaryIndex, bytes: Uint8Array): Scratch {
  const sets = new DataView(index.buffer)
  const input = new DataView(bytes.buffer, bytes.byteOffset, bytes.length)
  const multiplier = sets.getInt32(MULTIPLIER_AT, true)
  const output = scratch(bytes.length * 2)
  let length = 0
  for (let at = 0; at < bytes.length;) {
    let word = 0
    for (; at + 4 < bytes.length; at++) {
      word = input.getInt32(at, true)
      if (index[groupAt(word, multiplier)] !== 0 || (word & 255) === ESCAPE) break
      output[length++] = word
    }
    const group = index[groupAt(at + 4 < bytes.length ? word : wordAt(bytes, at), multiplier)]!
    const code = group === 0 ? 0 : findEntry(index, sets, group - 1, bytes, at)
    const byte = code === 0 ? bytes[at]! : ESCAPE
    output[length++] = byte
    if (byte === ESCAPE) output[length++] = code
    at += code === 0 ? 1 : entryEnd(index, code) - entryEnd(index, code - 1)
  }
  return output.subarray(0, length)
}

export function decompress(
  index: DictionaryIndex,
  bytes: Uint8Array,
  maxBytes: number,
): Scratch | ExpansionFault {
  const output = scratch(maxBytes)
  let length = 0
  for (let at = 0; at < bytes.length; at++) {
    const byte = bytes[at]!
    if (byte === ESCAPE && at + 1 === bytes.length) return 'truncated_escape'
    const code = byte === ESCAPE ? bytes[++at]! : 0
    if (code === 0) {
      if (length === maxBytes) return 'output_too_small'
      output[length++] = byte
      continue
    }
    if (code > index[COUNT_AT]!) return 'bad_code'
    const start = entryEnd(index, code - 1)
    const end = entryEnd(index, code)
    if (length + end - start > maxBytes) return 'output_too_small'
    for (let inEntry = start; inEntry < end; inEntry++) output[length++] = index[inEntry]!
  }
  return output.subarray(0, length)
}
