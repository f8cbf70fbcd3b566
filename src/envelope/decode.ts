// Tells the wire formats apart and reads them. Nothing here throws, and nothing is verified yet.
import type { Dictionary } from '../frame/dictionary.js'
import { type BytesLike, viewBytes } from '../internal/bytes.js'
import { Fault, malformed, tooLarge } from '../internal/fault.js'
import type { OptionNames } from '../internal/option-names.js'
import { invalidArgument, requireMaxBytes } from '../internal/options.js'
import { decodeUtf8, exceedsUtf8Length } from '../internal/utf8.js'
import { kernel } from '../kernel/backend.js'
import { BINARY_MAGIC, type DecodeFault, type Envelope, INVALID_JSON } from '../kernel/envelope-model.js'
import { readEnvelopeObject } from '../kernel/envelope-object.js'
import { FRAME_MAGIC, readUint32 } from '../kernel/frame-layout.js'
import { OPEN_BRACKET, isJsonSpace, splitJson } from '../internal/json-text.js'
import { type Decoded, MAX_BATCH_MESSAGES, batchCountFault, decodeBatch, startsAsBatch } from './batch.js'
import { type EnvelopeCodec, isCodec } from './encode.js'
import { BATCH_FRAME, requireDictionary, unwrapFrame } from './framing.js'

/** A message in any format: text, bytes, or an envelope that something else has parsed. */
export type Wire = string | BytesLike | Envelope

/** Which wire formats are read, and up to what size. */
export interface DecodeOptions {
  /** The largest message, also after expansion. Default 1 MiB, at most 64 MiB. */
  maxBytes?: number
  /** The dictionary, or all of them, with which senders may have compressed frames. */
  dictionary?: Dictionary | readonly Dictionary[]
  /** Formats to accept besides the built-in ones. */
  formats?: readonly EnvelopeCodec[]
}

export const DECODE_OPTIONS: OptionNames<DecodeOptions> = {
  maxBytes: ['maxFrameBytes', 'maxMessageBytes', 'maxBodyBytes', 'maxLength'],
  dictionary: ['dictionaries'],
  formats: ['format', 'codecs'],
}

const BOM = 0xfeff
const UTF8_BOM = 0xbfbbef

const asDecoded = (decoded: Envelope | DecodeFault): Decoded | Fault =>
  typeof decoded === 'string' ? malformed(decoded) : { envelope: decoded, batch: undefined }

/** A byte order mark lies outside the signed bytes, and editors add one unasked. */
function withoutBom(json: string | Uint8Array): string | Uint8Array {
  if (typeof json === 'string') return json.charCodeAt(0) === BOM ? json.slice(1) : json
  return (readUint32(json, 0) & 0xffffff) === UTF8_BOM ? json.subarray(3) : json
}

function opensArray(json: string | Uint8Array): boolean {
  for (let at = 0; ; at++) {
    const code = typeof json === 'string' ? json.charCodeAt(at) : json[at]
    if (!isJsonSpace(code)) return code === OPEN_BRACKET
  }
}

export class WireDecoder {
  readonly maxBytes: number
  readonly #dictionaries: readonly Dictionary[]
  readonly #codecs: readonly EnvelopeCodec[]

  constructor({ maxBytes, dictionary = [], formats = [] }: DecodeOptions) {
    this.maxBytes = requireMaxBytes(maxBytes)
    this.#dictionaries = [dictionary].flat().map(requireDictionary)
    if (!Array.isArray(formats) || !formats.every(isCodec))
      throw invalidArgument('formats must be a list such as [cborFormat]')
    this.#codecs = formats
  }

  /** Reads one envelope. */
  decodeOne(wire: unknown): Decoded | Fault {
    const decoded = this.#decode(wire, false) as Decoded | Fault
    return decoded instanceof Fault || !decoded.batch
      ? decoded
      : malformed('This is a batch: use receiveBatch')
  }

  /** Reads a signed batch, a JSON batch (as a list) or one envelope. */
  decodeAny(wire: unknown): Decoded | Fault | (Decoded | Fault)[] {
    return this.#decode(wire, true)
  }

  #decode(wire: unknown, allowList: boolean): Decoded | Fault | (Decoded | Fault)[] {
    try {
      if (typeof wire === 'string') {
        return exceedsUtf8Length(wire, this.maxBytes)
          ? tooLarge(this.maxBytes)
          : this.#decodeJson(wire, allowList)
      }
      const bytes = viewBytes(wire)
      if (!bytes) return this.decodeObject(wire)
      if (bytes.length > this.maxBytes) return tooLarge(this.maxBytes)
      const magic = readUint32(bytes, 0)
      if (magic === BINARY_MAGIC) return asDecoded(kernel().decodeBinaryEnvelope(bytes))
      if (magic === FRAME_MAGIC) return this.#decodeFrame(bytes)
      const codec = this.#codecs.find((known) => known.matches(bytes))
      return codec ? this.decodeObject(codec.decode(bytes)) : this.#decodeJson(bytes, allowList)
    } catch {
      // A codec refused it, or the value is a hostile proxy or a detached buffer.
      return malformed('The message cannot be decoded')
    }
  }

  decodeObject(value: unknown): Decoded | Fault {
    const decoded = asDecoded(readEnvelopeObject(value))
    if (decoded instanceof Fault) return decoded
    return exceedsUtf8Length(decoded.envelope.body.content, this.maxBytes) ? tooLarge(this.maxBytes) : decoded
  }

  #decodeFrame(bytes: Uint8Array): Decoded | Fault {
    const frame = unwrapFrame(bytes, this.#dictionaries, this.maxBytes)
    if (frame instanceof Fault) return frame
    if (frame.type === BATCH_FRAME && startsAsBatch(frame.payload)) return decodeBatch(frame.payload)
    return asDecoded(kernel().decodeBinaryEnvelope(frame.payload))
  }

  #decodeJson(input: string | Uint8Array, allowList: boolean): Decoded | Fault | (Decoded | Fault)[] {
    const json = withoutBom(input)
    if (!opensArray(json)) return asDecoded(kernel().decodeJsonEnvelope(json))
    if (!allowList) return malformed('This is a JSON array: use receiveBatch for a batch')

    const text = typeof json === 'string' ? json : decodeUtf8(json)
    const items = text === undefined ? undefined : splitJson(text, '[', MAX_BATCH_MESSAGES + 1)
    const countFault = items && batchCountFault(items.length)
    if (countFault) return countFault
    const decoded = items?.map((item) => kernel().decodeJsonEnvelope(item))
    return decoded && !decoded.includes(INVALID_JSON)
      ? decoded.map(asDecoded)
      : malformed('Invalid JSON batch payload')
  }
}
