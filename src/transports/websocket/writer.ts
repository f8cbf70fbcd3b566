// Signs records and puts them on the socket, in order.
import {
  NO_BYTES,
  type RecordBody,
  type RecordSigner,
  type SealedRecord,
  encodeRecords,
} from '../../binding/records.js'
import { SealwireError } from '../../errors.js'
import { concatBytes } from '../../internal/bytes.js'
import { InOrder } from '../../internal/in-order.js'
import { type MaybePromise, andThen, isPending } from '../../internal/maybe-promise.js'
import { type WebSocketLike, isOpen } from '../../internal/socket.js'
import { BINARY, type Control, MAX_WINDOW_BYTES, TEXT, writeControl } from './protocol.js'

export type Payload = string | Uint8Array

export interface WriterParts {
  socket: WebSocketLike
  signer: RecordSigner
  format: 'binary' | 'frame'
  /** Whether messages that leave together share one signature. */
  batch: boolean
  onError(error: unknown): void
}

/** Told how many bytes went out. */
type Written = (size: number) => void

const isBinary = (payload: Payload): payload is Uint8Array => typeof payload !== 'string'

const bodyOf = (payload: Payload): RecordBody =>
  isBinary(payload) ? { intent: BINARY, content: String(payload.length) } : { intent: TEXT, content: payload }

export class Writer {
  readonly #parts: WriterParts
  readonly #signed: InOrder<{ records: SealedRecord[]; written: Written | undefined }>

  constructor(parts: WriterParts) {
    const { socket, onError } = parts
    this.#parts = parts
    this.#signed = new InOrder(({ records, written }) => {
      if (!isOpen(socket)) return
      const bytes = encodeRecords(records)
      socket.send(bytes)
      written?.(bytes.length)
    }, onError)
  }

  control(control: Control, written?: Written): void {
    this.#write(() => [this.#sign(writeControl(control), NO_BYTES)], written)
  }

  /** Sends them as one WebSocket message, which costs more than a signature does. */
  messages(payloads: Payload[], written: Written): void {
    if ((this.#parts.socket.bufferedAmount ?? 0) > 2 * MAX_WINDOW_BYTES)
      return this.#parts.onError(
        new SealwireError('too_large', 'The peer gives credit for bytes that it has not read'),
      )
    const signEach = (): MaybePromise<SealedRecord>[] =>
      payloads.map((payload) => this.#sign(bodyOf(payload), isBinary(payload) ? payload : NO_BYTES))
    this.#write(
      this.#parts.batch && payloads.length > 1 ? () => [this.#signBatch(payloads)] : signEach,
      written,
    )
  }

  #sign(body: RecordBody, attachment: Uint8Array): MaybePromise<SealedRecord> {
    return andThen(this.#parts.signer.seal(body, attachment, this.#parts.format), (seal) => ({
      seal,
      attachment,
    }))
  }

  #signBatch(payloads: Payload[]): MaybePromise<SealedRecord> {
    const attachment = concatBytes(...payloads.filter(isBinary))
    return andThen(this.#parts.signer.sealBatch(payloads.map(bodyOf), attachment), (seal) => ({
      seal,
      attachment,
    }))
  }

  #write(sign: () => MaybePromise<SealedRecord>[], written: Written | undefined): void {
    try {
      const signing = sign()
      const all = signing.some(isPending) ? Promise.all(signing) : (signing as SealedRecord[])
      this.#signed.add(andThen(all, (records) => ({ records, written })))
    } catch (error) {
      this.#parts.onError(error)
    }
  }
}
