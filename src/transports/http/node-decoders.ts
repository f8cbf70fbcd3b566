// Node's `DecompressionStream` lacks Brotli and zstd, and reads far ahead of a slow reader.
import type { Transform } from 'node:stream'

export type Decoder = (source: ReadableStream<Uint8Array>) => ReadableStream<Uint8Array>

function decoderFor(createTransform: () => Transform): Decoder {
  const { Readable, pipeline } = process.getBuiltinModule('node:stream')
  return (source) => {
    const transform = createTransform()
    // A failure on either side reaches the reader through the iterator.
    pipeline(Readable.fromWeb(source as never), transform, () => {})
    const chunks: AsyncIterator<Uint8Array> = transform[Symbol.asyncIterator]()
    return new ReadableStream({
      async pull(controller) {
        const next = await chunks.next()
        if (next.done) controller.close()
        else controller.enqueue(next.value)
      },
      cancel: () => void transform.destroy(),
    })
  }
}

/** Gives nothing where there is no zlib. Importing it would keep this entry from bundling for other runtimes. */
export function nodeDecoders(): [coding: string, Decoder][] | undefined {
  const zlib = globalThis.process?.getBuiltinModule?.('node:zlib')
  if (!zlib) return undefined
  const { createZstdDecompress } = zlib as { createZstdDecompress?: () => Transform }
  const factories = {
    gzip: zlib.createUnzip,
    deflate: zlib.createUnzip,
    br: zlib.createBrotliDecompress,
    zstd: createZstdDecompress,
  }
  return Object.entries(factories).flatMap(([coding, create]) =>
    create ? [[coding, decoderFor(create)]] : [],
  )
}
