import { type Bytes, copyBytes } from '../internal/bytes.js'
import { invalidArgument } from '../internal/options.js'
import { kernel } from '../kernel/backend.js'
import type { Envelope } from '../kernel/envelope-model.js'
import { ENVELOPE_FRAME, wrapInFrame } from './framing.js'
import { type JsonFormat, encodeJson } from './json-formats.js'

/** A further wire format, such as `cborFormat` from `sealwire/cbor`. */
export interface EnvelopeCodec {
  /** Tells this format from the others by its first bytes. */
  matches(bytes: Uint8Array): boolean
  encode(envelope: Envelope): Bytes
  /** May throw. What it returns is checked like any untrusted object. */
  decode(bytes: Uint8Array): unknown
}

/** How a message is written on the wire. `'json'` and `'compact'` give text, and the rest give bytes. */
export type Format = 'binary' | 'frame' | JsonFormat | EnvelopeCodec

/** What a format is written as: text for the two JSON formats, and bytes for the rest. */
export type Encoded<F extends Format> = F extends JsonFormat ? string : Bytes

export const isCodec = (format: unknown): boolean =>
  typeof (format as Partial<EnvelopeCodec> | null)?.encode === 'function'

const FORMAT_NAMES = ['binary', 'frame', 'json', 'compact']

export function checkFormat(format: Format): void {
  if (FORMAT_NAMES.includes(format as string) || isCodec(format)) return
  throw invalidArgument("format must be 'binary', 'json', 'compact', 'frame' or a codec such as cborFormat")
}

export function encodeAs(envelope: Envelope, format: Format): string | Bytes {
  if (typeof format === 'object') return format.encode(envelope)
  if (format === 'json' || format === 'compact') return encodeJson(envelope, format)
  const binary = copyBytes(kernel().encodeBinaryEnvelope(envelope))
  return format === 'frame' ? wrapInFrame(ENVELOPE_FRAME, binary, undefined) : binary
}
