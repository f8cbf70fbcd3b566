// Reads the records of a streamed body, and hands on only the bytes that they vouch for.
import { httpStreamBinding } from '../../binding/built-in.js'
import {
  type EnvelopeHeader,
  RECORD_HEADER_BYTES,
  type Receiver,
  type RecordVerifier,
  recordLengths,
} from '../../binding/index.js'
import { SealwireError } from '../../errors.js'
import { type Bytes, NO_BYTES } from '../../internal/bytes.js'
import { type Fault, malformed, mismatch, tooLarge } from '../../internal/fault.js'
import { type ChunkReader, discard } from '../../internal/read-stream.js'
import { decoders } from './codings.js'
import { type BodyFacts, OFFER } from './content.js'
import { LAST, MORE, RECORD_BYTES } from './outgoing-stream.js'

/** Enough for the longest ids. */
const MAX_SEAL_BYTES = 16_384

/** A chunk of this size is worth handing on as it arrived. */
const LARGE_CHUNK_BYTES = 16_384

/** Large chunks that hold nothing but an attachment's bytes, by their place in it. */
type WholeChunks = Map<number, Uint8Array>

/** The bytes, in buffers of their own. A new buffer for all of a large record would be slower. */
function piecesOf(bytes: Uint8Array, chunks: WholeChunks): Uint8Array[] {
  const pieces: Uint8Array[] = []
  let at = 0
  for (const [start, chunk] of chunks) {
    pieces.push(bytes.slice(at, start), chunk)
    at = start + chunk.length
  }
  return [...pieces, bytes.slice(at)].filter((piece) => piece.length > 0)
}

const truncated = (cause?: unknown): SealwireError =>
  new SealwireError('truncated', 'The stream was cut short: its sender failed, or the connection did', {
    cause,
  })

/** Says why a response that announces a stream cannot be read. `offers` are the request's. */
export function streamFault(
  { length, coding }: BodyFacts,
  offers: string[],
  maxBytes: number,
): Fault | undefined {
  if (!offers.includes(OFFER.stream) || (coding && !decoders().has(coding)))
    return mismatch('The response is a stream that the request did not offer to read')
  return Number(length) > maxBytes ? tooLarge(maxBytes) : undefined
}

export class RecordReader implements ChunkReader {
  readonly #source: ChunkReader
  readonly #verifier: RecordVerifier
  readonly #signal: AbortSignal | undefined
  #unread: Uint8Array = NO_BYTES
  /** Where an attachment is verified. A long stream's records are all of one size. */
  #scratch: Bytes = NO_BYTES
  #verified: Uint8Array[] = []
  #hasLast = false

  /** `header` is of the accepted envelope that announced the stream. */
  constructor(receiver: Receiver, header: EnvelopeHeader, source: ChunkReader, signal?: AbortSignal) {
    this.#source = source
    this.#signal = signal
    this.#verifier = httpStreamBinding.recordVerifier(receiver, {
      streamId: header.nonce,
      peer: header.sender,
      skipReplayStore: true,
      ignoreAge: true,
    })
  }

  async read(): Promise<ReadableStreamReadResult<Uint8Array>> {
    while (this.#verified.length === 0 && !this.#hasLast) this.#verified = await this.#readRecord()
    if (this.#verified.length > 0) return { done: false, value: this.#verified.shift()! }
    if (await this.#hasMore()) throw malformed('The stream goes on after its last record').toError()
    return { done: true, value: undefined }
  }

  cancel(reason: unknown): Promise<void> {
    return this.#source.cancel(reason)
  }

  async #readRecord(): Promise<Uint8Array[]> {
    const [sealBytes, attachmentBytes] = recordLengths(await this.#fill(new Uint8Array(RECORD_HEADER_BYTES)))
    if (sealBytes > MAX_SEAL_BYTES || attachmentBytes > RECORD_BYTES)
      throw malformed('The stream holds something other than signed records').toError()
    const seal = await this.#fill(new Uint8Array(sealBytes))
    if (this.#scratch.length !== attachmentBytes) this.#scratch = new Uint8Array(attachmentBytes)
    const chunks: WholeChunks = new Map()
    const attachment = await this.#fill(this.#scratch, chunks)
    const result = (await this.#verifier.verify({ seal, attachment }))[0]!
    if (!result.ok) throw new SealwireError(result.code, result.message)
    const { content } = result.envelope.body
    this.#hasLast = content === LAST
    if (this.#hasLast || content === MORE) return piecesOf(attachment, chunks)
    throw malformed('The stream holds an unknown record').toError()
  }

  async #fill(bytes: Bytes, chunks?: WholeChunks): Promise<Bytes> {
    const { length } = bytes
    for (let at = 0; at < length;) {
      if (this.#unread.length === 0 && !(await this.#hasMore())) throw truncated()
      const part = this.#unread.subarray(0, length - at)
      this.#unread = this.#unread.subarray(part.length)
      bytes.set(part, at)
      if (part.length >= LARGE_CHUNK_BYTES && part.length === part.buffer.byteLength) chunks?.set(at, part)
      at += part.length
    }
    return bytes
  }

  async #hasMore(): Promise<boolean> {
    try {
      while (this.#unread.length === 0) {
        const { done, value } = await this.#source.read()
        if (done) return false
        this.#unread = value
      }
      return true
    } catch (cause) {
      this.#signal?.throwIfAborted()
      throw truncated(cause)
    }
  }
}

export interface StreamBounds {
  maxBytes?: number
  /** How many bytes the sender promised. */
  length?: number | undefined
  onFailure?: (error: unknown) => void
}

/** Reads only when it is asked to, and cancels its source when it fails. */
export function boundedStream(source: ChunkReader, bounds: StreamBounds = {}): ReadableStream<Uint8Array> {
  const { maxBytes = Infinity, length, onFailure } = bounds
  let totalBytes = 0
  let isCancelled = false
  async function pull(controller: ReadableStreamDefaultController<Uint8Array>): Promise<void> {
    try {
      const { done, value } = await source.read()
      totalBytes += value?.length ?? 0
      if (totalBytes > maxBytes) throw tooLarge(maxBytes).toError()
      if (length !== undefined && (done ? totalBytes < length : totalBytes > length))
        throw malformed('The body differs from its Content-Length').toError()
      if (done) controller.close()
      else controller.enqueue(value)
    } catch (error) {
      if (isCancelled) return
      discard(source, error)
      onFailure?.(error)
      throw error
    }
  }
  function cancel(reason: unknown): void {
    isCancelled = true
    discard(source, reason)
  }
  return new ReadableStream({ pull, cancel }, { highWaterMark: 0 })
}
