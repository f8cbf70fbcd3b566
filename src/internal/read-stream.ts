import type { Bytes } from './bytes.js'
import { GrowingBuffer } from './growing-buffer.js'

/** Collects a web or Node stream. Past `maxBytes` it cancels the stream and gives `undefined`. */
export async function readAtMost(
  source: AsyncIterable<Uint8Array> | null,
  maxBytes: number,
): Promise<Bytes | undefined> {
  const buffer = new GrowingBuffer(maxBytes)
  for await (const chunk of source ?? []) if (!buffer.append(chunk)) return undefined
  return buffer.bytes
}
