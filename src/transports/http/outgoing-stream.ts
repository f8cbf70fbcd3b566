// A streamed body is a series of signed records. Bytes that are written close together share one.
import { httpStreamBinding } from '../../binding/built-in.js'
import { type Intent, type Sender, recordHead } from '../../binding/index.js'
import { requireDuration } from '../../internal/deadline.js'
import { tooLarge } from '../../internal/fault.js'
import type { BodyPipe } from './body-pipe.js'

/** The most bytes of a body that one record holds. */
export const RECORD_BYTES = 256 * 1024
/** A body that fits one record and ends this soon is signed whole. */
export const WHOLE_WITHIN_MS = 5
/** How long a record waits for more bytes. So even a busy stream of small events needs few signatures. */
const GATHER_MS = 1

/** A record's content. */
export const MORE = 'more'
export const LAST = 'last'

/** The default is under the ten seconds for which Bun's server waits. nginx waits a minute. */
export const requireKeepAlive = (keepAliveMs: unknown = 5000): number =>
  requireDuration('keepAliveMs', keepAliveMs)

/** Gives the next bytes to send, or `undefined` after the last. It rejects if the body cannot be finished. */
export type NextBytes = () => Promise<Uint8Array[] | undefined>

export interface StreamTerms {
  sender: Sender
  intent: Intent
  recipient: string
  /** The nonce of the signature that announced the stream. */
  streamId: string
  maxBytes: number
  keepAliveMs: number
}

/** Turns a piece of the body into what is sent for it. */
type Encode = (bytes: Uint8Array, isLast: boolean) => Promise<Uint8Array[]>

/** After each `idleMs` of silence it encodes an empty piece. */
function sendPieces(pipe: BodyPipe, encode: Encode, idleMs?: number): NextBytes {
  let isLast = false
  return async () => {
    if (isLast) return undefined
    await pipe.waitUntil('notEmpty', idleMs)
    // What was written before a failure is still sent.
    if (!pipe.isEmpty) await pipe.waitUntil('full', GATHER_MS)
    else if (pipe.failure) throw pipe.failure.reason
    isLast = pipe.isEnded && !pipe.isFull && !pipe.failure
    const parts = await encode(pipe.take(), isLast)
    return parts.filter((part) => part.length > 0)
  }
}

export const unsignedBytes = (pipe: BodyPipe): NextBytes => sendPieces(pipe, async (bytes) => [bytes])

export function signedRecords(pipe: BodyPipe, terms: StreamTerms): NextBytes {
  const { sender, intent, recipient, streamId, maxBytes, keepAliveMs } = terms
  const signer = httpStreamBinding.recordSigner(sender, { streamId, recipient })
  async function encode(bytes: Uint8Array, isLast: boolean): Promise<Uint8Array[]> {
    if (pipe.totalBytes > maxBytes) throw tooLarge(maxBytes).toError()
    const record = await signer.sign({ intent, content: isLast ? LAST : MORE }, bytes, 'binary')
    return [recordHead(record), bytes]
  }
  return sendPieces(pipe, encode, keepAliveMs)
}

export function toWebStream(pipe: BodyPipe, next: NextBytes): ReadableStream<Uint8Array> {
  async function pull(controller: ReadableStreamDefaultController<Uint8Array>): Promise<void> {
    try {
      const parts = await next()
      if (!parts) return controller.close()
      for (const part of parts) controller.enqueue(part)
      if (parts.length === 0) await pull(controller)
    } catch (error) {
      pipe.cancel(error)
      throw error
    }
  }
  return new ReadableStream({ pull, cancel: (reason) => pipe.cancel(reason) }, { highWaterMark: 0 })
}
