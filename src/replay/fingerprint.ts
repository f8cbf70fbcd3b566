// A 96-bit multilinear hash: each position of the id and the nonce has three random multipliers. Without them
// nobody can aim for a collision, and a collision could only refuse a message, never admit one.
import { MAX_ID_LENGTH } from './store.js'

const LANES = 3
const NONCE_OFFSET = MAX_ID_LENGTH * LANES

// Filled on first use, because Workers have no randomness at global scope.
const multipliers = /* @__PURE__ */ new Int32Array(NONCE_OFFSET * 2)
let isSeeded = false

export type Fingerprint = Int32Array

function absorb(text: string, offset: number, print: Fingerprint): void {
  if (text.length > MAX_ID_LENGTH)
    throw new RangeError(`A replay id may have at most ${MAX_ID_LENGTH} characters`)
  let first = print[0]!
  let second = print[1]!
  let third = print[2]!
  for (let index = 0; index < text.length; index++, offset += LANES) {
    // Adding 1 tells a trailing U+0000 from the end of the text.
    const unit = text.charCodeAt(index) + 1
    first = (first + Math.imul(unit, multipliers[offset]!)) | 0
    second = (second + Math.imul(unit, multipliers[offset + 1]!)) | 0
    third = (third + Math.imul(unit, multipliers[offset + 2]!)) | 0
  }
  print[0] = first
  print[1] = second
  print[2] = third
}

const latest: Fingerprint = /* @__PURE__ */ new Int32Array(LANES)

/** The result is overwritten by the next call. */
export function fingerprint(messageId: string, nonce: string): Fingerprint {
  if (!isSeeded) crypto.getRandomValues(multipliers)
  isSeeded = true
  latest[0] = latest[1] = latest[2] = 0
  absorb(messageId, 0, latest)
  absorb(nonce, NONCE_OFFSET, latest)
  // The first word picks the slot. Stirring it, reversibly, keeps counters from landing in step.
  const stirred = latest[0] ^ (latest[1] >>> 15)
  latest[0] = Math.imul(stirred ^ (stirred >>> 16), 0x2c1b3c6d)
  return latest
}
