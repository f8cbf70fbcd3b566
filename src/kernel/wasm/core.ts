import type { Bytes } from '../../internal/bytes.js'
import { encodeUtf8Into } from '../../internal/utf8.js'

/** What assembly/index.ts exports. Every number that names a place is an address in `memory`. */
export interface CoreExports {
  readonly memory: WebAssembly.Memory
  scratchStart(): number
  updateCrc32c(crc: number, start: number, length: number): number
  scanFrames(start: number, length: number, maxPayloadBytes: number): number
  scanFault(): number
  checksumFrames(start: number, length: number, checksums: number): number
  gatherAscii(base: number, bounds: number, count: number, ends: number, target: number): number
  gatherTexts(base: number, bounds: number, count: number, ends: number, target: number): number
  escapeText(start: number, end: number, target: number): number
  envelopeTable(): number
  locateFields(start: number, length: number): void
  decodeBinaryEnvelope(start: number, length: number): number
  decodeJsonEnvelope(start: number, length: number, texts: number): number
  encodeBinaryEnvelope(target: number): number
  canonicalEnvelope(target: number): number
  decodeSignature(): number
  dictionaryIndex(): number
  compress(start: number, length: number, target: number): number
  decompress(start: number, length: number, target: number, limit: number): number
  planJson(start: number, length: number): number
  canonicalizeJson(start: number, length: number): number
  renderJson(start: number, length: number, texts: number, isAscii: number, target: number): number
}

export type CoreImports = Record<string, Record<string, (...args: number[]) => number>>

export type CoreLoader = (imports: CoreImports) => CoreExports

const PAGE_BYTES = 65_536
const SPARE_BYTES = 64

/** The start of the next region: aligned, and clear of the blocks that vector loops write past an end. */
export function after(start: number, length: number): number {
  return (start + length + SPARE_BYTES + 15) & ~15
}

/** An instance of the core, and views of its memory that stay current as it grows. */
export class Core {
  readonly exports: CoreExports
  /** Where scratch memory starts. */
  readonly start: number
  buffer!: ArrayBuffer
  bytes!: Bytes
  words!: Int32Array
  doubles!: Float64Array
  /** What scratch memory still holds from the last job, if that job left something to reuse. */
  resident: object | undefined
  /** The core's one import, which its JSON operations supply: see assembly/host.ts. */
  respellNumber!: (start: number, length: number, target: number) => number

  constructor(load: CoreLoader) {
    this.exports = load({
      host: { respellNumber: (start, length, target) => this.respellNumber(start, length, target) },
    })
    this.start = this.exports.scratchStart()
    this.#renewViews()
  }

  /** Begins a job that uses memory up to `end`. */
  reserve(end: number): void {
    this.resident = undefined
    const missing = end + SPARE_BYTES - this.bytes.length
    if (missing <= 0) return
    this.exports.memory.grow(Math.ceil(missing / PAGE_BYTES))
    this.#renewViews()
  }

  /** Begins a job with its input at `start`, or adds input at `at`. Returns the input's length there. */
  load(input: string | Uint8Array, at = this.start): number {
    if (typeof input === 'string') {
      this.reserve(at + input.length * 3)
      return encodeUtf8Into(input, this.view(at, input.length * 3))
    }
    this.reserve(at + input.length)
    this.bytes.set(input, at)
    return input.length
  }

  view(start: number, length: number): Bytes {
    return new Uint8Array(this.buffer, start, length)
  }

  #renewViews(): void {
    this.buffer = this.exports.memory.buffer
    this.bytes = new Uint8Array(this.buffer)
    this.words = new Int32Array(this.buffer)
    this.doubles = new Float64Array(this.buffer)
  }
}
