import type { Bytes } from './bytes.js'

const encoder = /* @__PURE__ */ new TextEncoder()
// A leading U+FEFF is data: dropping it would change signed text.
const decoder = /* @__PURE__ */ new TextDecoder('utf-8', { fatal: true, ignoreBOM: true })

/** Lone surrogates become U+FFFD, so check `isWellFormed()` first where the text is not your own. */
export function encodeUtf8(text: string): Bytes {
  return encoder.encode(text)
}

/** Returns the number of bytes written. `target` needs room for three bytes per UTF-16 unit. */
export function encodeUtf8Into(text: string, target: Uint8Array): number {
  return encoder.encodeInto(text, target).written
}

/** Returns `undefined` for invalid UTF-8. */
export function decodeUtf8(bytes: Uint8Array): string | undefined {
  try {
    return decoder.decode(bytes)
  } catch {
    return undefined
  }
}

/** Encodes the text only when its length leaves the answer open. */
export function exceedsUtf8Length(text: string, maxBytes: number): boolean {
  return text.length > maxBytes || (text.length * 3 > maxBytes && encodeUtf8(text).length > maxBytes)
}

export const exceedsBytes = (data: string | Uint8Array, maxBytes: number): boolean =>
  typeof data === 'string' ? exceedsUtf8Length(data, maxBytes) : data.length > maxBytes

/** Up to this length, a loop beats the fixed cost of calling the encoder. */
const SHORT_TEXT_UNITS = 48

/** Like `encodeUtf8Into`, at an offset. */
export function writeUtf8(text: string, target: Uint8Array, offset: number): number {
  const { length } = text
  if (length <= SHORT_TEXT_UNITS) {
    let highBits = 0
    for (let index = 0; index < length; index++) highBits |= target[offset + index] = text.charCodeAt(index)
    if (highBits < 0x80) return length
  }
  return encodeUtf8Into(text, target.subarray(offset))
}
