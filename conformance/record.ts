// The record of WebSocket and gRPC streams, which the package's entries do not expose.
import { type Envelope, decodeEnvelope, encodeEnvelope } from 'sealwire'
import { Reader, Writer } from 'sealwire/frame'
import { concatBytes } from '../src/internal/bytes.js'

const HEAD_BYTES = 8

export interface StreamRecord {
  seal: Envelope
  attachment: Uint8Array
}

export function readRecord(bytes: Uint8Array): StreamRecord {
  const sealEnd = HEAD_BYTES + new Reader(bytes).u32()
  const { envelope } = decodeEnvelope(bytes.subarray(HEAD_BYTES, sealEnd))
  if (!envelope) throw new Error("a record's seal is not an envelope")
  return { seal: envelope, attachment: bytes.subarray(sealEnd) }
}

export function writeRecord({ seal, attachment }: StreamRecord): Uint8Array {
  const wire = encodeEnvelope(seal, 'binary')
  return concatBytes(new Writer().u32(wire.length).u32(attachment.length).finish(), wire, attachment)
}
