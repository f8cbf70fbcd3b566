// Content codings. `fetch` undoes them before anyone sees a body, so a signature is of the decoded bytes.
import { type Decoder, nodeDecoders } from './node-decoders.js'

const WEB_FORMATS = { gzip: 'gzip', deflate: 'deflate', br: 'brotli', zstd: 'zstd' }

function webDecoders(): [coding: string, Decoder][] {
  return Object.entries(WEB_FORMATS).flatMap(([coding, format]) => {
    const create = (): ReadableWritablePair => new DecompressionStream(format as CompressionFormat)
    try {
      create()
      return [[coding, (source) => source.pipeThrough(create())]]
    } catch {
      return []
    }
  })
}

let known: Map<string, Decoder> | undefined

/** What this runtime can undo, by the name of the coding. */
export const decoders = (): Map<string, Decoder> => (known ??= new Map(nodeDecoders() ?? webDecoders()))

/** Throws for a coding that this runtime does not know. */
export const decode = (body: ReadableStream<Uint8Array>, codings: string[]): ReadableStream<Uint8Array> =>
  codings.reduceRight((stream, coding) => decoders().get(coding)!(stream), body)

/** The codings that a `Content-Encoding` names, in the order in which they were applied. */
export function codingsOf(header: string | null): string[] {
  const names = header?.toLowerCase().replace('x-gzip', 'gzip').split(',') ?? []
  return names.map((name) => name.trim()).filter((name) => name !== '' && name !== 'identity')
}

/** An `Accept-Encoding` without the codings that are not allowed. */
export function acceptOnly(header: string, isAllowed: (coding: string) => boolean): string {
  const entries = header.split(',')
  const kept = entries.filter((entry) => codingsOf(entry.split(';', 1)[0]!).every(isAllowed))
  return kept.length === entries.length ? header : kept.join(',').trim() || 'identity'
}
