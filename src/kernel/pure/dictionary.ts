import {
  CODES_AT,
  COUNT_AT,
  type DictionaryIndex,
  ESCAPE,
  type ExpansionFault,
  INDEXED_BYTES,
  MULTIPLIER_AT,
  RANKS_AT,
  entryEnd,
  prefixAt,
  setAt,
} from '../dictionary-index.js'
import type { Scratch } from '../kernel.js'
import { scratch } from './scratch.js'

function matches(index: DictionaryIndex, code: number, bytes: Uint8Array, at: number): boolean {
  const end = entryEnd(index, code)
  let inEntry = entryEnd(index, code - 1)
  if (end - inEntry > bytes.length - at) return false
  while (inEntry < end && index[inEntry] === bytes[at++]) inEntry++
  return inEntry === end
}

/** The code of the first entry that matches at `at`, or 0. The sets rule out 32 entries at a time. */
function findEntry(index: DictionaryIndex, sets: DataView, bytes: Uint8Array, at: number): number {
  const last = bytes.length - 1
  const ranks = RANKS_AT + bytes[at]!
  for (let first = index[ranks]! & ~31; first < index[ranks + 1]!; first += 32) {
    let candidates = -1
    // Three bytes a step, since a branch on each would be mispredicted all the time.
    for (let position = 0; candidates !== 0 && position < INDEXED_BYTES; position += 3) {
      const next = at + position
      candidates &=
        sets.getInt32(setAt(position, bytes[Math.min(next, last)]!) + (first >> 3), true) &
        sets.getInt32(setAt(position + 1, bytes[Math.min(next + 1, last)]!) + (first >> 3), true) &
        sets.getInt32(setAt(position + 2, bytes[Math.min(next + 2, last)]!) + (first >> 3), true)
    }
    for (; candidates !== 0; candidates &= candidates - 1) {
      const code = index[CODES_AT + first + 31 - Math.clz32(candidates & -candidates)]!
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
    const mayStart = at + 4 > bytes.length || index[prefixAt(input.getInt32(at, true), multiplier)] === 1
    const code = mayStart ? findEntry(index, sets, bytes, at) : 0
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
