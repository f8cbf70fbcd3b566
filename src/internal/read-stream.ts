import type { Bytes } from './bytes.js'
import { GrowingBuffer } from './growing-buffer.js'

/** The part of a web stream's reader that we use. */
export type ChunkReader = Pick<ReadableStreamDefaultReader<Uint8Array>, 'read' | 'cancel'>

/** Not awaited: cancelling one branch of a cloned body settles only when the other is cancelled too. */
export function discard(source: Pick<ChunkReader, 'cancel'> | null, reason?: unknown): void {
  source?.cancel(reason).catch(() => {})
}

/** Collects a web or Node stream. Past `maxBytes` it cancels the stream and gives `undefined`. */
export async function readAtMost(
  source: ReadableStream<Uint8Array> | AsyncIterable<Uint8Array> | null,
  maxBytes: number,
): Promise<Bytes | undefined> {
  const buffer = new GrowingBuffer(maxBytes)
  if (source && 'getReader' in source) {
    // Safari cannot iterate over a web stream.
    const reader = source.getReader()
    for (let next = await reader.read(); !next.done; next = await reader.read())
      if (!buffer.append(next.value)) return void discard(reader)
  } else for await (const chunk of source ?? []) if (!buffer.append(chunk)) return undefined
  return buffer.bytes
}
