import type { Bytes } from '../internal/bytes.js'
import type { DictionaryIndex, ExpansionFault } from './dictionary-index.js'
import type { DecodeFault, Envelope } from './envelope-model.js'
import type { FrameScan } from './frame-layout.js'
import type { JsonTape } from './json-tape.js'
import type { Core } from './wasm/core.js'

/** An implementation of the core: WebAssembly, or plain JavaScript. Both give the same bytes. */
export type Backend = 'wasm' | 'pure'

/** A view of scratch memory: read it before the next call into the kernel, and never hand it to a user. */
export type Scratch = Bytes

/**
 * The hot core. Both implementations give the same bytes and the same faults.
 *
 * Envelopes passed in must have well-formed text and times that are safe, non-negative integers.
 */
export interface Kernel {
  /** The WebAssembly instance behind it, if there is one. */
  readonly core: Core | undefined

  crc32c(bytes: Uint8Array): number
  /** Checks frames from the front of `bytes` until one fails. */
  scanFrames(bytes: Uint8Array, maxPayloadBytes: number): FrameScan
  /** Fills in the checksums of `frames`, whose headers and payloads are in place. */
  sealFrames(frames: Uint8Array): void

  /** Decodes `count` UTF-8 texts, given as ascending pairs of offsets. Gives `undefined` if any is invalid. */
  decodeTexts(bytes: Uint8Array, bounds: Int32Array, count: number): string[] | undefined
  /** `JSON.stringify` of well-formed text. */
  quoteText(text: string): string

  decodeBinaryEnvelope(bytes: Uint8Array): Envelope | DecodeFault
  /** Takes 7h3's json or compact format. */
  decodeJsonEnvelope(json: string | Uint8Array): Envelope | DecodeFault
  encodeBinaryEnvelope(envelope: Envelope): Scratch
  /** The bytes that the envelope's signature covers. */
  canonicalEnvelope(envelope: Envelope): Scratch
  /** The same, and faster, for an envelope that no user's code has seen since it was decoded or encoded. */
  canonicalUntouchedEnvelope(envelope: Envelope): Scratch
  /**
   * The `length` bytes that such an envelope's signature spells, if it is strict base64url. It must have that many
   * digits. The result outlasts a call to `canonicalUntouchedEnvelope`.
   */
  signatureOfEnvelope(envelope: Envelope, length: number): Scratch | undefined
}

export interface DictionaryKernel {
  compress(index: DictionaryIndex, bytes: Uint8Array): Scratch
  decompress(index: DictionaryIndex, bytes: Uint8Array, maxBytes: number): Scratch | ExpansionFault
}

export interface JsonKernel {
  /** RFC 8785, from JSON text. Throws a `JsonTextError` for what has no canonical form. */
  canonicalizeJson(json: Uint8Array): Scratch
  renderJson(tape: JsonTape): Scratch
  renderJsonText(tape: JsonTape): string
}
