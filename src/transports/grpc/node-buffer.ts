/** grpc-js takes nothing but a `Buffer`. Bytes are viewed, not copied. */
export const toBuffer = (data: string | Uint8Array): Uint8Array =>
  typeof data === 'string' ? Buffer.from(data) : Buffer.from(data.buffer, data.byteOffset, data.length)
