// A record of a WebSocket or gRPC stream, with its seal decoded.
import { type Envelope, decodeEnvelope, encodeEnvelope } from 'sealwire'
import { encodeRecords, readRecord } from 'sealwire/binding'

export interface StreamRecord {
  seal: Envelope
  attachment: Uint8Array
}

export function decodeRecord(bytes: Uint8Array): StreamRecord {
  const record = readRecord(bytes)
  const seal = record && decodeEnvelope(record.seal).envelope
  if (!record || !seal) throw new Error('a record is cut short, or its seal is not an envelope')
  return { seal, attachment: record.attachment }
}

export const encodeRecord = ({ seal, attachment }: StreamRecord): Uint8Array =>
  encodeRecords([{ seal: encodeEnvelope(seal, 'binary'), attachment }])
