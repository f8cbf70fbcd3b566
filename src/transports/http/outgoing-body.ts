// Reads the body of a request that is about to be signed.
import type { Bytes } from '../../internal/bytes.js'
import { BodyPipe, fillPipe } from './body-pipe.js'
import { RECORD_BYTES, WHOLE_WITHIN_MS } from './outgoing-stream.js'

type Signal = AbortSignal | null | undefined

async function gather(
  body: ReadableStream<Uint8Array>,
  signal: Signal,
  capacity: number,
  timeoutMs?: number,
): Promise<BodyPipe> {
  const pipe = new BodyPipe(capacity)
  const abort = (): void => pipe.cancel(signal!.reason)
  void fillPipe(pipe, body)
  if (signal?.aborted) abort()
  signal?.addEventListener('abort', abort)
  await pipe.waitUntil('full', timeoutMs)
  signal?.removeEventListener('abort', abort)
  if (pipe.failure) throw pipe.failure.reason
  return pipe
}

/** Firefox's requests have no `body`. */
export async function readWhole(request: Request, signal: Signal): Promise<Bytes> {
  if (!signal || !request.body) return new Uint8Array(await request.arrayBuffer())
  return (await gather(request.body, signal, Infinity)).take()
}

/** Leaves a large or slow body in its pipe, to be streamed. */
export async function readUpload(request: Request, signal: Signal): Promise<Bytes | BodyPipe> {
  if (!request.body) return readWhole(request, signal)
  const pipe = await gather(request.body, signal, RECORD_BYTES, WHOLE_WITHIN_MS)
  return pipe.isEnded && !pipe.isFull ? pipe.take() : pipe
}
