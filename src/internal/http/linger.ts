// A server that closes a connection with a body unread resets it, and the client or proxy then loses the answer.
// So an early answer is sent at once, and ended only when the rest of the body has been thrown away.
import { type ChunkReader, discard } from '../read-stream.js'
import { encodeUtf8 } from '../utf8.js'
import { type Answer, toResponse } from './answer.js'

export const LINGER_MS = 5000
const LINGER_BYTES = 64 * 2 ** 20

/** Reads and drops what is left of a body, for a bounded time. It never rejects. */
export async function discardRest(reader: ChunkReader): Promise<void> {
  const timer = setTimeout(() => discard(reader), LINGER_MS)
  try {
    for (let bytes = 0; bytes < LINGER_BYTES;) bytes += (await reader.read()).value?.length ?? Infinity
  } catch {
    // The client has gone.
  }
  clearTimeout(timer)
  discard(reader)
}

/** A response that is whole by its `Content-Length`, but ends only after `discarded`. */
export function lingeringResponse({ status, headers, body }: Answer, discarded: Promise<void>): Response {
  const bytes = encodeUtf8(body)
  const stream = new ReadableStream<Uint8Array>({
    start: (controller) => controller.enqueue(bytes),
    pull: (controller) => discarded.then(() => controller.close()),
  })
  return new Response(stream, { status, headers: { ...headers, 'content-length': String(bytes.length) } })
}

/** The response to a request whose body may not have been read. */
export function earlyResponse(answer: Answer, { body }: Request): Response {
  return body && !body.locked ? lingeringResponse(answer, discardRest(body.getReader())) : toResponse(answer)
}
