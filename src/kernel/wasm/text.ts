import { quoteString } from '../../internal/json-text.js'
import type { Kernel } from '../kernel.js'
import { type SpanDecoder, decodeInSpans } from '../texts.js'
import { type Core, after } from './core.js'

// The core has validated the text by the time that these see it.
const asciiDecoder = /* @__PURE__ */ new TextDecoder()
const utf16Decoder = /* @__PURE__ */ new TextDecoder('utf-16le', { ignoreBOM: true })

/** Copying this much costs less than making a view of part of it. */
const COPY_WHOLE_BYTES = 1024
/** Shorter text is not worth the trip into the core. */
const MIN_QUOTED_UNITS = 128

/** Joins texts into one string, and leaves where each ends in it at `ends`. See assembly/text.ts. */
export function gatherSpan(
  core: Core,
  base: number,
  bounds: number,
  count: number,
  ends: number,
  gather = core.exports.gatherTexts,
): string | undefined {
  const target = after(ends, count * 4)
  const width = gather(base, bounds, count, ends, target)
  if (width <= 0) return undefined
  const length = core.words[(ends >> 2) + count - 1]!
  return (width === 1 ? asciiDecoder : utf16Decoder).decode(core.view(target, length * width))
}

/** Makes a string of valid UTF-8 that is the last thing in scratch memory. */
export function readText(core: Core, start: number, length: number): string {
  const bounds = after(start, length)
  core.reserve(after(bounds, 16) + length * 2)
  core.words[bounds >> 2] = 0
  core.words[(bounds >> 2) + 1] = length
  return gatherSpan(core, start, bounds, 1, bounds + 8)!
}

export function textOperations(core: Core): Pick<Kernel, 'decodeTexts' | 'quoteText'> {
  const decodeSpan: SpanDecoder = (bytes, bounds, from, to, texts) => {
    const isSmall = bytes.length <= COPY_WHOLE_BYTES
    const first = isSmall ? 0 : bounds[from * 2]!
    const length = isSmall ? bytes.length : bounds[to * 2 - 1]! - first
    const count = to - from
    const table = after(core.start, length)
    const ends = table + count * 8
    core.reserve(after(ends, count * 4) + length * 2)
    const { words } = core
    core.bytes.set(isSmall ? bytes : bytes.subarray(first, first + length), core.start)
    for (let index = 0; index < count * 2; index++)
      words[(table >> 2) + index] = bounds[from * 2 + index]! - first

    const span = gatherSpan(core, core.start, table, count, ends)
    if (span === undefined) return false
    for (let index = 0, offset = 0; index < count; index++) {
      texts[from + index] = span.slice(offset, (offset = words[(ends >> 2) + index]!))
    }
    return true
  }

  return {
    decodeTexts: (bytes, bounds, count) => decodeInSpans(decodeSpan, bytes, bounds, count),

    quoteText(text) {
      if (text.length < MIN_QUOTED_UNITS) return quoteString(text)
      const length = core.load(text)
      const target = after(core.start, length)
      core.reserve(target + length * 6)
      return `"${readText(core, target, core.exports.escapeText(core.start, core.start + length, target) - target)}"`
    },
  }
}
