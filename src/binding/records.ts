// The bytes of a record. docs/wire-formats.md specifies them.
import { type Bytes, NO_BYTES } from '../internal/bytes.js'
import { readUint32, writeUint32 } from '../kernel/frame-layout.js'

/** One step of a signed stream. */
export interface SignedRecord<Seal = Uint8Array> {
  /** A signed envelope or batch. It names the stream, the record's position and the attachment's digest. */
  seal: Seal
  /** Raw bytes that travel beside the seal. It may be empty. */
  attachment: Uint8Array
}

/** The size of a record's header. It holds the lengths of the seal and of the attachment, each a little-endian u32. */
export const RECORD_HEADER_BYTES = 8

/** Gives the number of bytes that `encodeRecords` writes for a record. */
export const recordSize = ({ seal, attachment }: SignedRecord): number =>
  RECORD_HEADER_BYTES + seal.length + attachment.length

/** Writes records one after another, each with its lengths. */
export function encodeRecords(records: readonly SignedRecord[]): Bytes {
  const bytes = new Uint8Array(records.reduce((size, record) => size + recordSize(record), 0))
  let at = 0
  for (const record of records) {
    const { seal, attachment } = record
    writeUint32(bytes, at, seal.length)
    writeUint32(bytes, at + 4, attachment.length)
    bytes.set(seal, at + RECORD_HEADER_BYTES)
    if (attachment.length > 0) bytes.set(attachment, at + RECORD_HEADER_BYTES + seal.length)
    at += recordSize(record)
  }
  return bytes
}

/** Encodes all of a record but its attachment, which can then be sent without being copied. */
export function recordHead({ seal, attachment }: SignedRecord): Bytes {
  const head = encodeRecords([{ seal, attachment: NO_BYTES }])
  writeUint32(head, 4, attachment.length)
  return head
}

/** Reads the lengths of the seal and of the attachment from a record's first `RECORD_HEADER_BYTES`. */
export const recordLengths = (header: Uint8Array): [seal: number, attachment: number] => [
  readUint32(header, 0),
  readUint32(header, 4),
]

/** Views the record that starts at `at`. Gives `undefined` unless all of it is there. */
export function readRecord(bytes: Uint8Array, at = 0): SignedRecord | undefined {
  const sealAt = at + RECORD_HEADER_BYTES
  const attachmentAt = sealAt + readUint32(bytes, at)
  const end = attachmentAt + readUint32(bytes, at + 4)
  if (end > bytes.length) return undefined
  // A plain view is made faster than a Buffer's `subarray`.
  const view = (from: number, to: number): Uint8Array =>
    from === to ? NO_BYTES : new Uint8Array(bytes.buffer, bytes.byteOffset + from, to - from)
  return { seal: view(sealAt, attachmentAt), attachment: view(attachmentAt, end) }
}
