import { type Bytes, type BytesLike, copyBytes, requireBytes } from '../internal/bytes.js'
import { checkUint64 } from './writer.js'

/** The high word of the low 64 bits of a product. A double is close enough once the exact low word is taken off. */
function multiplyHigh(high: number, low: number, factorHigh: number, factorLow: number): number {
  const carry = Math.round(((low >>> 0) * factorLow - (Math.imul(low, factorLow) >>> 0)) / 2 ** 32)
  return (carry + Math.imul(low, factorHigh) + Math.imul(high, factorLow)) | 0
}

/**
 * Masks bytes as AATP's shadow mode does, by XOR with SplitMix64. Masking twice gives the input back. This is
 * obfuscation: it keeps nothing secret and authenticates nothing.
 */
export function shadowMask(input: BytesLike, key: bigint): Bytes {
  checkUint64(key, 'key')
  const bytes = copyBytes(requireBytes('bytes', input))
  // In 32-bit halves, since a bigint would be allocated at every step.
  let stateHigh = Number(key >> 32n) | 0
  let stateLow = Number(key & 0xffffffffn) | 0
  for (let index = 0; index < bytes.length; index++) {
    stateLow = (stateLow + 0x7f4a7c15) | 0
    stateHigh = (stateHigh + 0x9e3779b9 + +(stateLow >>> 0 < 0x7f4a7c15)) | 0
    let low = stateLow ^ ((stateLow >>> 30) | (stateHigh << 2))
    let high = multiplyHigh(stateHigh ^ (stateHigh >>> 30), low, 0xbf58476d, 0x1ce4e5b9)
    low = Math.imul(low, 0x1ce4e5b9)
    low ^= (low >>> 27) | (high << 5)
    high = multiplyHigh(high ^ (high >>> 27), low, 0x94d049bb, 0x133111eb)
    low = Math.imul(low, 0x133111eb)
    bytes[index]! ^= low ^ ((low >>> 31) | (high << 1))
  }
  return bytes
}
