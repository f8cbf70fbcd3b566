// Reads the signature of the table's envelope, which has one spelling: unpadded base64url.
import { byteAt } from './chars'
import { Field, fieldEnd, fieldStart } from './envelope-fields'

/** By character: one more than its value as a digit, or 0. */
const DIGITS = memory.data(256)
const SIGNATURE = memory.data(64)
/** What 64 bytes take. */
const MAX_DIGITS: usize = 86

function listDigits(): void {
  for (let value = 0; value < 62; value++)
    store<u8>(value + (value < 26 ? 0x41 : value < 52 ? 0x61 - 26 : 0x30 - 52), value + 1, DIGITS)
  store<u8>(DIGITS + 0x2d, 63) // -
  store<u8>(DIGITS + 0x5f, 64) // _
}
listDigits()

/** Returns where its bytes are, or 0 for any other spelling. The host has checked its length in characters. */
export function decodeSignature(): usize {
  let at = fieldStart(Field.SignatureValue)
  const end = fieldEnd(Field.SignatureValue)
  if (end - at > MAX_DIGITS) return 0
  let invalid = 0
  let bits = 0
  let bitCount = 0
  for (let target = SIGNATURE; at < end; at++) {
    const value = byteAt(DIGITS + byteAt(at)) - 1
    invalid |= value
    bits = (bits << 6) | value
    bitCount += 6
    if (bitCount >= 8) store<u8>(target++, bits >> (bitCount -= 8))
  }
  return invalid < 0 || bits & ((1 << bitCount) - 1) ? 0 : SIGNATURE
}
