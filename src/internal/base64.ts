// Platform decoders forgive padding, stray characters and spare bits, which gives one signature many spellings.
import type { Bytes } from './bytes.js'
import { decodeUtf8, encodeUtf8, encodeUtf8Into } from './utf8.js'

interface Alphabet {
  /** The two characters for each 12 bits, the first in the high byte. */
  pairs: Uint16Array
  /** The value of each byte as a digit, or -1. */
  values: Int8Array
}

function createAlphabet(lastTwo: string): Alphabet {
  const digits = encodeUtf8(`ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789${lastTwo}`)
  const pairs = new Uint16Array(4096)
  for (let bits = 0; bits < 4096; bits++) pairs[bits] = (digits[bits >> 6]! << 8) | digits[bits & 63]!
  return { pairs, values: new Int8Array(256).map((_, byte) => digits.indexOf(byte)) }
}

const STANDARD = /* @__PURE__ */ createAlphabet('+/')
const URL_SAFE = /* @__PURE__ */ createAlphabet('-_')

/** Text goes through this buffer a piece at a time: reading bytes is several times faster than reading a string. */
const PIECE_LENGTH = 49_152
const piece = /* @__PURE__ */ new Uint8Array(PIECE_LENGTH + 4)
const pieceView = /* @__PURE__ */ new DataView(piece.buffer)

/** Encodes the bytes from `at` that fit in one piece, without padding, and returns a view of it. */
function encodePiece(bytes: Uint8Array, at: number, { pairs }: Alphabet): Uint8Array {
  const end = Math.min(bytes.length, at + (PIECE_LENGTH / 4) * 3)
  const length = Math.ceil(((end - at) * 4) / 3)
  const view = pieceView
  for (let offset = 0; at < end; at += 3, offset += 4) {
    const group =
      (bytes[at]! << 16) | (at + 1 < end ? bytes[at + 1]! << 8 : 0) | (at + 2 < end ? bytes[at + 2]! : 0)
    view.setInt32(offset, (pairs[group >> 12]! << 16) | pairs[group & 4095]!)
  }
  return piece.subarray(0, length)
}

function encode(bytes: Uint8Array, alphabet: Alphabet): string {
  let text = ''
  for (let at = 0; at < bytes.length; at += (PIECE_LENGTH / 4) * 3)
    text += decodeUtf8(encodePiece(bytes, at, alphabet))!
  return text
}

function decode(text: string, length: number, { values }: Alphabet): Bytes | undefined {
  const bytes = new Uint8Array((length * 3) >>> 2)
  const view = pieceView
  const end = bytes.length
  let invalid = length % 4 === 1 ? -1 : 0
  let group = 0
  for (let from = 0, at = 0; from < length && invalid >= 0; from += PIECE_LENGTH) {
    const count = Math.min(length - from, PIECE_LENGTH)
    if (encodeUtf8Into(text.slice(from, from + count), piece) !== count) return undefined
    // A last group that is short is filled up with zero digits, "AAAA".
    view.setInt32(count, 0x41414141)
    for (let offset = 0; offset < count; offset += 4, at += 3) {
      const digits = view.getInt32(offset)
      group =
        (values[digits >>> 24]! << 18) |
        (values[(digits >> 16) & 255]! << 12) |
        (values[(digits >> 8) & 255]! << 6) |
        values[digits & 255]!
      invalid |= group
      bytes[at] = group >> 16
      if (at + 1 < end) bytes[at + 1] = group >> 8
      if (at + 2 < end) bytes[at + 2] = group
    }
  }
  const spareBits = length % 4 === 0 ? 0 : group & (length % 4 === 2 ? 0xffff : 0xff)
  return invalid < 0 || spareBits !== 0 ? undefined : bytes
}

/** Encodes bytes as base64, in the standard alphabet and with padding. */
export function encodeBase64(bytes: Uint8Array): string {
  return encode(bytes, STANDARD) + ['', '==', '='][bytes.length % 3]!
}

/** URL alphabet, unpadded. */
export function encodeBase64Url(bytes: Uint8Array): string {
  return encode(bytes, URL_SAFE)
}

/** For a signature, or anything else as short. */
export function writeBase64Url(bytes: Uint8Array, target: Uint8Array, offset: number): void {
  target.set(encodePiece(bytes, 0, URL_SAFE), offset)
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
