/** A slice keeps its parent string alive, so no more than this many bytes are decoded into one. */
const MAX_SPAN_BYTES = 4096

/** Decodes texts `from` to `to` (exclusive) with one decoder call. Returns false for invalid UTF-8. */
export type SpanDecoder = (
  bytes: Uint8Array,
  bounds: Int32Array,
  from: number,
  to: number,
  texts: string[],
) => boolean

export function decodeInSpans(
  decodeSpan: SpanDecoder,
  bytes: Uint8Array,
  bounds: Int32Array,
  count: number,
): string[] | undefined {
  const texts = new Array<string>(count)
  for (let from = 0; from < count;) {
    const limit = bounds[from * 2]! + MAX_SPAN_BYTES
    let to = from + 1
    while (to < count && bounds[to * 2 + 1]! <= limit) to++
    if (!decodeSpan(bytes, bounds, from, to, texts)) return undefined
    from = to
  }
  return texts
}
