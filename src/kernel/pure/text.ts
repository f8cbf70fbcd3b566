import { decodeUtf8 } from '../../internal/utf8.js'
import { type SpanDecoder, decodeInSpans } from '../texts.js'
import { scratch } from './scratch.js'

/** The texts' bytes as one string, with what lies between them blanked, if they are all ASCII. */
function asciiSpan(bytes: Uint8Array, bounds: Int32Array, from: number, to: number): string | undefined {
  const first = bounds[from * 2]!
  const length = bounds[to * 2 - 1]! - first
  const span = scratch(length).subarray(0, length)
  span.set(bytes.subarray(first, first + length))
  for (let index = from * 2 + 1; index < to * 2 - 1; index += 2) {
    for (let at = bounds[index]!; at < bounds[index + 1]!; at++) span[at - first] = 0
  }
  const text = decodeUtf8(span)
  return text?.length === length ? text : undefined
}

const decodeSpan: SpanDecoder = (bytes, bounds, from, to, texts) => {
  const first = bounds[from * 2]!
  const span = to - from > 1 ? asciiSpan(bytes, bounds, from, to) : undefined
  for (let index = from; index < to; index++) {
    const start = bounds[index * 2]!
    const end = bounds[index * 2 + 1]!
    const text = span?.slice(start - first, end - first) ?? decodeUtf8(bytes.subarray(start, end))
    if (text === undefined) return false
    texts[index] = text
  }
  return true
}

export function decodeTexts(bytes: Uint8Array, bounds: Int32Array, count: number): string[] | undefined {
  return decodeInSpans(decodeSpan, bytes, bounds, count)
}
