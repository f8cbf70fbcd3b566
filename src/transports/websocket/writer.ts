// Signs records and puts them on the socket, in order.
import { type RecordBody, type RecordSigner, type SignedRecord, encodeRecords } from '../../binding/index.js'
import { SealwireError } from '../../errors.js'
import { concatBytes } from '../../internal/bytes.js'
import { type MaybePromise, isPending } from '../../internal/maybe-promise.js'
import { SerialQueue } from '../../internal/serial-queue.js'
import { type WebSocketLike, isOpen } from '../../internal/socket.js'
import { BINARY, type Control, MAX_WINDOW_BYTES, TEXT, writeControl } from './protocol.js'

export type Payload = string | Uint8Array

export interface WriterParts {
  socket: WebSocketLike
  signer: RecordSigner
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
  readonly #signed: SerialQueue

  constructor(parts: WriterParts) {
    this.#parts = parts
    this.#signed = new SerialQueue((error) => {
      // The peer would refuse any record that follows a missing one.
      this.#signed.stop()
      parts.onError(error)
    })
  }

  control(control: Control, written?: Written, attachment?: Uint8Array): void {
    this.#write(() => [this.#parts.signer.sign(writeControl(control), attachment)], written)
  }

  /** Sends them in one WebSocket message, since each of those costs more than a signature. */
  messages(payloads: Payload[], written: Written): void {
    const signEach = (): MaybePromise<SignedRecord>[] =>
      payloads.map((payload) =>
        this.#parts.signer.sign(bodyOf(payload), isBinary(payload) ? payload : undefined),
      )
    this.#write(
      this.#parts.batch && payloads.length > 1 ? () => [this.#signBatch(payloads)] : signEach,
      written,
    )
  }

  #signBatch(payloads: Payload[]): MaybePromise<SignedRecord> {
    return this.#parts.signer.signBatch(payloads.map(bodyOf), concatBytes(...payloads.filter(isBinary)))
  }

  #write(sign: () => MaybePromise<SignedRecord>[], written: Written | undefined): void {
    const { socket, onError } = this.#parts
    if ((socket.bufferedAmount ?? 0) > 2 * MAX_WINDOW_BYTES)
      return onError(new SealwireError('too_large', 'The peer asks for more, but does not read'))
    try {
      const signing = sign()
      const all = signing.some(isPending) ? Promise.all(signing) : (signing as SignedRecord[])
      this.#signed.addResult(all, (records) => {
        if (!isOpen(socket)) return
        const bytes = encodeRecords(records)
        socket.send(bytes)
        written?.(bytes.length)
      })
    } catch (error) {
      onError(error)
    }
  }
}
