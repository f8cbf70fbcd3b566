import type { Bytes } from './bytes.js'
import { encodeHex } from './hex.js'

const POOL_BYTES = 2048

let hexPool = ''
let hexOffset = 0

/** At most 65,536 bytes, straight from the platform. */
export function randomBytes(length: number): Bytes {
  return crypto.getRandomValues(new Uint8Array(length))
}

/** For ids, nonces and tokens. Drawn from a pool, because a call to the platform costs more than a signature. */
export function randomHex(byteLength: number): string {
  const length = byteLength * 2
  if (hexOffset + length > hexPool.length) {
    hexPool = encodeHex(randomBytes(Math.max(POOL_BYTES, byteLength)))
    hexOffset = 0
  }
  return hexPool.slice(hexOffset, (hexOffset += length))
}
