import type { Bytes } from './bytes.js'

/** Views bytes as a `Buffer`, without copying them, for Node code that expects one. */
export const toBuffer = (bytes: Uint8Array): Bytes =>
  (Buffer.isBuffer(bytes) ? bytes : Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length)) as Bytes
