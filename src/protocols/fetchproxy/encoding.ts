import { decodeBase64 } from '../../internal/base64.js'
import type { Bytes } from '../../internal/bytes.js'
import { ProtocolError } from './errors.js'

export { encodeBase64 as toB64 } from '../../internal/base64.js'
export { concatBytes } from '../../internal/bytes.js'
export { encodeHex as toHex } from '../../internal/hex.js'

/**
 * Decodes base64 as leniently as `atob`, as upstream does: padding may be missing, and whitespace and spare bits
 * are accepted.
 */
export function fromB64(text: string): Bytes {
  try {
    return decodeBase64(text) ?? decodeLeniently(text)
  } catch {
    throw new ProtocolError('base64: cannot be decoded')
  }
}

function decodeLeniently(text: string): Bytes {
  const binary = atob(text)
  const bytes = new Uint8Array(binary.length)
  for (let index = 0; index < bytes.length; index++) bytes[index] = binary.charCodeAt(index)
  return bytes
}

/** Gives the length of `byteLength` bytes as padded base64. */
export function base64Length(byteLength: number): number {
  return Math.ceil(byteLength / 3) * 4
}
