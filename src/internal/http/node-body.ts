import { type Bytes, NO_BYTES, isBytes } from '../bytes.js'
import { type Fault, tooLarge } from '../fault.js'
import { GrowingBuffer } from '../growing-buffer.js'
import { toBuffer } from '../node-buffer.js'
import { bodyConsumed, brokenBody } from './body.js'
import type { NodeRequest, NodeResponse } from './node-types.js'

/** Keeps a request's raw body, so that a body parser can run before Sealwire: `express.json({ verify: keepRawBody })`. */
export function keepRawBody(request: object, _response: unknown, body: Uint8Array): void {
  Object.assign(request, { rawBody: body })
}

function keptBody({ rawBody, body, headers }: NodeRequest, maxBytes: number): Bytes | Fault {
  const kept = rawBody ?? body
  if (!isBytes(kept)) {
    throw bodyConsumed(
      'mount Sealwire before the body parser (in Fastify, as an onRequest hook), or use express.json({ verify: keepRawBody })',
    )
  }
  if ((headers['content-encoding'] ?? 'identity') !== 'identity')
    throw bodyConsumed('the parser decompressed it, so mount Sealwire before the parser')
  return kept.length > maxBytes ? tooLarge(maxBytes) : (kept as Bytes)
}

/**
 * The one place that reads a private field of Node's, and a test fails if it goes. For HTTP/2, the public signs come
 * only after 'end', when it is too late to put the body back.
 */
export const hasLastChunk = (request: NodeRequest): boolean =>
  (request as unknown as { _readableState: { ended: boolean } })._readableState.ended

/** Gives `undefined` while more is to come. A whole body is put back into the stream, so that it can be read again. */
function drain(request: NodeRequest, chunks: GrowingBuffer, maxBytes: number): Bytes | Fault | undefined {
  if (request.destroyed) return brokenBody()
  while (request.readableLength > 0) if (!chunks.adopt(request.read() as Bytes)) return tooLarge(maxBytes)
  if (!hasLastChunk(request)) return undefined
  if (chunks.length === 0) return NO_BYTES
  const body = toBuffer(chunks.bytes)
  request.unshift(body)
  return body
}

/** Node discards a body that nobody wanted, but not once we have touched it. */
export function discardIfUnread(request: NodeRequest, response: NodeResponse): void {
  response.on('finish', () => request.readableFlowing === null && request.resume())
}

/** Reads a request's body up to a limit, and leaves it in the stream for the next reader. */
export async function peekNodeBody(
  request: NodeRequest,
  response: NodeResponse,
  maxBytes: number,
): Promise<Bytes | Fault> {
  if (request.readableDidRead) return keptBody(request, maxBytes)
  if (request.readableEnded) return NO_BYTES
  if (request.readableEncoding) throw bodyConsumed('call setEncoding() after Sealwire, not before')
  if (Number(request.headers['content-length']) > maxBytes) return tooLarge(maxBytes)

  discardIfUnread(request, response)
  const chunks = new GrowingBuffer(maxBytes)
  return (
    drain(request, chunks, maxBytes) ??
    (await new Promise<Bytes | Fault>((resolve) => {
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
    }))
  )
}
