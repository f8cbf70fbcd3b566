// A 96-bit multilinear hash: each pair of bytes in the id and the nonce has three random multipliers. Without them
// nobody can aim for a collision, and a collision could only refuse a message, never admit one.
import { MAX_ID_LENGTH } from '../internal/limits.js'
import { invalidArgument } from '../internal/options.js'
import { encodeUtf8Into } from '../internal/utf8.js'

const LANES = 3
/** Two ids of up to three bytes a character, and their lengths. */
const MAX_PAIRS = MAX_ID_LENGTH * 3 + 4

// Filled on first use, because Workers have no randomness at global scope.
const multipliers = /* @__PURE__ */ new Int32Array(MAX_PAIRS * LANES)
let isSeeded = false

const pairs = /* @__PURE__ */ new Uint16Array(MAX_PAIRS)
const text = /* @__PURE__ */ new Uint8Array(pairs.buffer, 4)

export type Fingerprint = Int32Array

const latest: Fingerprint = /* @__PURE__ */ new Int32Array(LANES)

function seed(): void {
  crypto.getRandomValues(multipliers)
  isSeeded = true
}

/** A quicker hash for short texts, whose high bits are evenly spread. */
export function hashName(name: string): number {
  if (!isSeeded) seed()
  let hash = 0
  for (let index = 0; index < name.length; index++)
    hash = (hash + Math.imul(name.charCodeAt(index) + 1, multipliers[index]!)) | 0
  return hash
}

/** The result is overwritten by the next call. */
export function fingerprint(messageId: string, nonce: string): Fingerprint {
  if (messageId.length > MAX_ID_LENGTH || nonce.length > MAX_ID_LENGTH) {
    throw invalidArgument(`A replay id may have at most ${MAX_ID_LENGTH} characters`)
  }
  if (!isSeeded) seed()
  // One call to the encoder is faster than reading the strings a character at a time.
  const length = encodeUtf8Into(messageId + nonce, text)
  text[length] = 0
  pairs[0] = messageId.length
  pairs[1] = length

  let first = 0
  let second = 0
  let third = 0
  for (let index = (length + 3) >> 1; index >= 0; index--) {
    const pair = pairs[index]!
    first = (first + Math.imul(pair, multipliers[index * LANES]!)) | 0
    second = (second + Math.imul(pair, multipliers[index * LANES + 1]!)) | 0
    third = (third + Math.imul(pair, multipliers[index * LANES + 2]!)) | 0
  }
  // The first word picks the slot. Stirring it, reversibly, keeps counters from landing in step.
  first ^= second >>> 15
  latest[0] = Math.imul(first ^ (first >>> 16), 0x2c1b3c6d)
  latest[1] = second
  latest[2] = third
  return latest
}
