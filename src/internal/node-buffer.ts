import type { Bytes } from './bytes.js'

/** For Node code that expects a `Buffer`. Bytes are viewed, not copied, and text becomes UTF-8. */
export function toBuffer(data: string | Uint8Array): Bytes {
  if (typeof data === 'string') return Buffer.from(data)
  return (Buffer.isBuffer(data) ? data : Buffer.from(data.buffer, data.byteOffset, data.length)) as Bytes
}
