import type { Bytes } from './bytes.js'

/** Collects a web or Node stream. Past `maxBytes` it cancels the stream and gives `undefined`. */
export async function readAtMost(
  source: AsyncIterable<Uint8Array> | null,
  maxBytes: number,
): Promise<Bytes | undefined> {
  // One doubling buffer: a list of chunks would cost far more than its bytes if they trickle in.
  let bytes = new Uint8Array(0)
  let length = 0
  for await (const chunk of source ?? []) {
    const needed = length + chunk.length
    if (needed > maxBytes) return undefined
    if (needed > bytes.length) {
      const grown = new Uint8Array(Math.min(Math.max(needed, length * 2), maxBytes))
      grown.set(bytes)
      bytes = grown
    }
    bytes.set(chunk, length)
    length = needed
  }
  return bytes.subarray(0, length)
}
