// Platform decoders forgive padding, stray characters and spare bits, which gives one signature many spellings.
import type { Bytes } from './bytes.js'
import { decodeUtf8, encodeUtf8 } from './utf8.js'

interface Alphabet {
  digits: Uint8Array
  /** The value of each ASCII character, or -1. */
  values: Int8Array
}

function createAlphabet(lastTwo: string): Alphabet {
  const digits = encodeUtf8(`ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789${lastTwo}`)
  const values = new Int8Array(128).fill(-1)
  digits.forEach((digit, value) => (values[digit] = value))
  return { digits, values }
}

const STANDARD = /* @__PURE__ */ createAlphabet('+/')
const URL_SAFE = /* @__PURE__ */ createAlphabet('-_')
const PAD = 0x3d
const shortText = /* @__PURE__ */ new Uint8Array(2048)

const unpaddedLength = (byteLength: number): number => Math.ceil((byteLength * 4) / 3)

function write(bytes: Uint8Array, target: Uint8Array, offset: number, { digits }: Alphabet): void {
  let index = 0
  for (; index + 2 < bytes.length; index += 3) {
    const group = (bytes[index]! << 16) | (bytes[index + 1]! << 8) | bytes[index + 2]!
    target[offset++] = digits[group >> 18]!
    target[offset++] = digits[(group >> 12) & 63]!
    target[offset++] = digits[(group >> 6) & 63]!
    target[offset++] = digits[group & 63]!
  }
  if (index === bytes.length) return
  const hasSecond = index + 1 < bytes.length
  const group = (bytes[index]! << 16) | (hasSecond ? bytes[index + 1]! << 8 : 0)
  target[offset] = digits[group >> 18]!
  target[offset + 1] = digits[(group >> 12) & 63]!
  if (hasSecond) target[offset + 2] = digits[(group >> 6) & 63]!
}

function encode(bytes: Uint8Array, alphabet: Alphabet, length: number): string {
  const text = length <= shortText.length ? shortText.subarray(0, length) : new Uint8Array(length)
  if (length > 1) text[length - 1] = text[length - 2] = PAD
  write(bytes, text, 0, alphabet)
  return decodeUtf8(text)!
}

function decode(text: string, length: number, { values }: Alphabet): Bytes | undefined {
  if (length % 4 === 1) return undefined
  const bytes = new Uint8Array((length * 3) >>> 2)
  let invalid = 0
  let bits = 0
  let bitCount = 0
  let offset = 0
  for (let index = 0; index < length; index++) {
    const code = text.charCodeAt(index)
    const value = values[code & 127]!
    invalid |= value | (127 - code)
    bits = (bits << 6) | value
    bitCount += 6
    if (bitCount >= 8) {
      bitCount -= 8
      bytes[offset++] = bits >> bitCount
    }
  }
  const spareBits = bits & ((1 << bitCount) - 1)
  return invalid < 0 || spareBits !== 0 ? undefined : bytes
}

/** Standard alphabet, padded. */
export function encodeBase64(bytes: Uint8Array): string {
  return encode(bytes, STANDARD, Math.ceil(bytes.length / 3) * 4)
}

/** URL alphabet, unpadded. */
export function encodeBase64Url(bytes: Uint8Array): string {
  return encode(bytes, URL_SAFE, unpaddedLength(bytes.length))
}

export function writeBase64Url(bytes: Uint8Array, target: Uint8Array, offset: number): void {
  write(bytes, target, offset, URL_SAFE)
}

/** Accepts only what `encodeBase64` writes. */
export function decodeBase64(text: string): Bytes | undefined {
  if (text.length % 4 !== 0) return undefined
  const padding = text.endsWith('==') ? 2 : text.endsWith('=') ? 1 : 0
  return decode(text, text.length - padding, STANDARD)
}

/** Accepts only what `encodeBase64Url` writes. */
export function decodeBase64Url(text: string): Bytes | undefined {
  return decode(text, text.length, URL_SAFE)
}
