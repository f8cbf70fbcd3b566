import type { Bytes } from '../bytes.js'
import { type Fault, tooLarge } from '../fault.js'
import type { MaybePromise } from '../maybe-promise.js'
import { NO_BODY, bodyConsumed, brokenBody } from './body.js'
import type { NodeRequest, NodeResponse } from './node-types.js'

/** Joins chunks up to a limit. A lone chunk, which is the usual body, is never copied. */
export class ChunkBuffer {
  readonly #maxBytes: number
  #buffer = NO_BODY
  #length = 0

  constructor(maxBytes: number) {
    this.#maxBytes = maxBytes
  }

  get bytes(): Bytes {
    return this.#length === this.#buffer.length ? this.#buffer : this.#buffer.subarray(0, this.#length)
  }

  /** Takes the chunk over, or gives false if it does not fit. */
  add(chunk: Bytes): boolean {
    const length = this.#length + chunk.length
    if (length > this.#maxBytes) return false
    if (this.#length === 0) this.#buffer = chunk
    else {
      if (length > this.#buffer.length)
        this.#buffer = Buffer.concat([this.bytes], Math.min(length * 2, this.#maxBytes))
      this.#buffer.set(chunk, this.#length)
    }
    this.#length = length
    return true
  }
}

/** Lets a body parser run before Sealwire: `express.json({ verify: keepRawBody })`. */
export function keepRawBody(request: object, _response: unknown, body: Uint8Array): void {
  Object.assign(request, { rawBody: body })
}

function keptBody({ rawBody, body, headers }: NodeRequest, maxBytes: number): Bytes | Fault {
  const kept = rawBody ?? body
  if (!(kept instanceof Uint8Array)) {
    throw bodyConsumed('mount Sealwire before the body parser, or use express.json({ verify: keepRawBody })')
  }
  if ((headers['content-encoding'] ?? 'identity') !== 'identity')
    throw bodyConsumed('the parser decompressed it, so mount Sealwire before the parser')
  return kept.length > maxBytes ? tooLarge(maxBytes) : (kept as Bytes)
}

/** The public signs of this come only after 'end', when it is too late to put the body back. */
const hasLastChunk = (request: NodeRequest): boolean =>
  (request as unknown as { _readableState: { ended: boolean } })._readableState.ended

/** Gives nothing while more is to come. A whole body goes back into the stream, which therefore does not end. */
function drain(request: NodeRequest, chunks: ChunkBuffer, maxBytes: number): Bytes | Fault | undefined {
  if (request.destroyed) return brokenBody()
  while (request.readableLength > 0) if (!chunks.add(request.read() as Bytes)) return tooLarge(maxBytes)
  if (!hasLastChunk(request)) return undefined
  const body = chunks.bytes
  if (body.length > 0) request.unshift(body)
  return body
}

/** Reads a request's body up to a limit, and leaves it in the stream for the next reader. */
export function peekNodeBody(
  request: NodeRequest,
  response: NodeResponse,
  maxBytes: number,
): MaybePromise<Bytes | Fault> {
  if (request.readableDidRead) return keptBody(request, maxBytes)
  if (request.readableEnded) return NO_BODY
  if (request.readableEncoding) throw bodyConsumed('call setEncoding() after Sealwire, not before')
  if (Number(request.headers['content-length']) > maxBytes) return tooLarge(maxBytes)

  // Node discards a body that nobody wanted, but not once we have touched it.
  response.on('finish', () => request.readableFlowing === null && request.resume())
  const chunks = new ChunkBuffer(maxBytes)
  return (
    drain(request, chunks, maxBytes) ??
    new Promise((resolve) => {
      function onChange(): void {
        const outcome = drain(request, chunks, maxBytes)
        if (!outcome) return
        request.off('readable', onChange)
        request.off('close', onChange)
        resolve(outcome)
      }
      // With no read under way, the listener would start one later, and so end an empty stream.
      request.read(0)
      request.on('readable', onChange)
      request.on('close', onChange)
    })
  )
}
