// A record is one step of a signed stream: a seal (an envelope or a signed batch) and the raw bytes that it
// vouches for. The seal's correlationId names the stream, the record's place in it and the digest of those bytes.
import type { CryptoProvider } from '../crypto/provider.js'
import type { MessageBody } from '../envelope/create.js'
import type { Encoded, Format } from '../envelope/encode.js'
import type { Bytes } from '../internal/bytes.js'
import { Fault, malformed } from '../internal/fault.js'
import { type MaybePromise, andThen } from '../internal/maybe-promise.js'
import type { Envelope } from '../kernel/envelope-model.js'
import { readUint32, writeUint32 } from '../kernel/frame-layout.js'
import type { ReceiverPort, ReservedCapability, SenderPort } from '../messaging/binding.js'
import type { ReceiveResult } from '../messaging/result.js'
import { digestOf } from './digest.js'

export interface SealedRecord {
  seal: Uint8Array
  attachment: Uint8Array
}

export type RecordBody = Pick<MessageBody, 'intent' | 'content'>

/** One direction of one connection or call. */
export interface StreamName {
  capability: ReservedCapability
  /** Unique to this stream. */
  id: string
}

export const NO_BYTES: Uint8Array = /* @__PURE__ */ new Uint8Array(0)
/** The lengths of the seal and of the attachment, each a little-endian u32. */
const HEADER_BYTES = 8

export const recordSize = ({ seal, attachment }: SealedRecord): number =>
  HEADER_BYTES + seal.length + attachment.length

export function encodeRecords(records: readonly SealedRecord[]): Bytes {
  const bytes = new Uint8Array(records.reduce((size, record) => size + recordSize(record), 0))
  let at = 0
  for (const record of records) {
    const { seal, attachment } = record
    writeUint32(bytes, at, seal.length)
    writeUint32(bytes, at + 4, attachment.length)
    bytes.set(seal, at + HEADER_BYTES)
    if (attachment.length > 0) bytes.set(attachment, at + HEADER_BYTES + seal.length)
    at += recordSize(record)
  }
  return bytes
}

/** Views the record that starts at `at`. */
export function readRecord(bytes: Uint8Array, at: number): SealedRecord | Fault {
  const sealAt = at + HEADER_BYTES
  const attachmentAt = sealAt + readUint32(bytes, at)
  const end = attachmentAt + readUint32(bytes, at + 4)
  if (end > bytes.length) return malformed('The message is not a whole signed record')
  // A plain view is made faster than a Buffer's `subarray`.
  const view = (from: number, to: number): Uint8Array =>
    from === to ? NO_BYTES : new Uint8Array(bytes.buffer, bytes.byteOffset + from, to - from)
  return { seal: view(sealAt, attachmentAt), attachment: view(attachmentAt, end) }
}

function labelOf(crypto: CryptoProvider, place: string, attachment: Uint8Array): MaybePromise<string> {
  return attachment.length === 0 ? place : andThen(digestOf(crypto, attachment), (sum) => `${place}.${sum}`)
}

/** Numbers seals in the order of the calls, whenever each is finished. */
export class RecordSigner {
  readonly #port: SenderPort
  readonly #stream: StreamName
  readonly #recipient: string
  #count = 0

  constructor(port: SenderPort, stream: StreamName, recipient: string) {
    this.#port = port
    this.#stream = stream
    this.#recipient = recipient
  }

  seal<F extends Format>(body: RecordBody, attachment: Uint8Array, format: F): MaybePromise<Encoded<F>> {
    const { intent, content } = body
    const { capability } = this.#stream
    return andThen(this.#nextLabel(attachment), (correlationId) =>
      this.#port.sign({ intent, content, capability, correlationId, recipient: this.#recipient }, format),
    )
  }

  /** One signature covers them all, so only the first carries the label. */
  sealBatch(bodies: readonly RecordBody[], attachment: Uint8Array): MaybePromise<Bytes> {
    const { capability } = this.#stream
    return andThen(this.#nextLabel(attachment), (label) => {
      const messages = bodies.map(({ intent, content }, index) => ({
        intent,
        content,
        capability,
        correlationId: index === 0 ? label : undefined,
      }))
      return this.#port.signBatch(messages, { recipient: this.#recipient })
    })
  }

  #nextLabel(attachment: Uint8Array): MaybePromise<string> {
    return labelOf(this.#port.crypto, `${this.#stream.id}.${this.#count++}`, attachment)
  }
}

const misplaced = (): Fault =>
  new Fault('binding_mismatch', 'The message is out of order, altered, or from another connection or call')

/** Expects records in the order of the calls, so their verification may overlap. */
export class RecordVerifier {
  readonly #port: ReceiverPort
  readonly #stream: StreamName
  #peer: string | undefined
  #count = 0

  /** Without a `peer`, whoever signed the first record must sign the rest. */
  constructor(port: ReceiverPort, stream: StreamName, peer: string | undefined) {
    this.#port = port
    this.#stream = stream
    this.#peer = peer
  }

  verify({ seal, attachment }: SealedRecord): MaybePromise<ReceiveResult[]> {
    const index = this.#count++
    let isLabelled = false
    const check = ({ header, body, signature }: Envelope): MaybePromise<Fault | undefined> => {
      // The later messages of a signed batch have no signature of their own, and stand or fall with the first.
      // One that has its own comes from a JSON list, which anyone could fill with copies.
      if (isLabelled) return signature && misplaced()
      isLabelled = true
      if (index === 0) this.#peer ??= header.sender
      if (header.sender !== this.#peer)
        return new Fault('binding_mismatch', 'The message was signed by someone other than the peer')
      return andThen(labelOf(this.#port.crypto, `${this.#stream.id}.${index}`, attachment), (label) =>
        label === body.correlationId ? undefined : misplaced(),
      )
    }
    return this.#port.receiveBatch(seal, { capability: this.#stream.capability, check, isSequenced: true })
  }
}
