import {
  COUNT_AT,
  type DictionaryIndex,
  ESCAPE,
  type ExpansionFault,
  HEADS_AT,
  NEXT_AT,
  SINGLES_AT,
  entryEnd,
  pairHash,
} from '../dictionary-index.js'
import type { Scratch } from '../kernel.js'
import { scratch } from './scratch.js'

/** The code of the first entry that matches at `at`, or 0. */
function findEntry(index: DictionaryIndex, bytes: Uint8Array, at: number): number {
  const single = index[SINGLES_AT + bytes[at]!]!
  let code = at + 1 < bytes.length ? index[HEADS_AT + pairHash(bytes[at]!, bytes[at + 1]!)]! : 0
  for (; code !== 0 && (single === 0 || code < single); code = index[NEXT_AT + code]!) {
    const end = entryEnd(index, code)
    let inEntry = entryEnd(index, code - 1)
    if (end - inEntry > bytes.length - at) continue
    for (let inBytes = at; inEntry < end && index[inEntry] === bytes[inBytes]; inBytes++) inEntry++
    if (inEntry === end) return code
  }
  return single
}

export function compress(index: DictionaryIndex, bytes: Uint8Array): Scratch {
  const output = scratch(bytes.length * 2)
  let length = 0
  for (let at = 0; at < bytes.length;) {
    const code = findEntry(index, bytes, at)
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
