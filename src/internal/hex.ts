import { decodeUtf8 } from './utf8.js'

const DIGITS = '0123456789abcdef'

/** Encodes bytes as hex digits in lower case. */
export function encodeHex(bytes: Uint8Array): string {
  const text = new Uint8Array(bytes.length * 2)
  for (let index = 0; index < bytes.length; index++) {
    text[index * 2] = DIGITS.charCodeAt(bytes[index]! >> 4)
    text[index * 2 + 1] = DIGITS.charCodeAt(bytes[index]! & 15)
  }
  return decodeUtf8(text)!
}
