// 7h3's synchronous functions, with its names and argument order.
import { type Decoded, readMessages } from '../../envelope/batch.js'
import { DECODE_OPTIONS, type DecodeOptions, type Wire, WireDecoder } from '../../envelope/decode.js'
import { type Encoded, type Format, checkFormat, encodeAs } from '../../envelope/encode.js'
import type { JsonFormat } from '../../envelope/json-formats.js'
import { requireRepresentable } from '../../envelope/representable.js'
import {
  DEFAULT_MAX_CLOCK_SKEW_MS,
  checkBody,
  checkHeader,
  contentFault,
  expiryFault,
  skewFault,
} from '../../envelope/validate.js'
import type { RejectionCode } from '../../errors.js'
import { Fault, malformed } from '../../internal/fault.js'
import { MAX_TTL_MS } from '../../internal/limits.js'
import { optionChecker } from '../../internal/option-names.js'
import { checkedClock, invalidArgument, isBlank } from '../../internal/options.js'
import { decodeUtf8 } from '../../internal/utf8.js'
import { kernel } from '../../kernel/backend.js'
import type { Envelope, EnvelopeBody, EnvelopeHeader } from '../../kernel/envelope-model.js'
import { readEnvelopeObject } from '../../kernel/envelope-object.js'

/** One fault of an envelope, or a warning about it. */
export interface Diagnostic {
  level: 'error' | 'warning'
  message: string
  code?: RejectionCode
}

/** An envelope that was decoded but not verified, or the reason why it could not be read. */
export type DecodeResult =
  | { ok: true; diagnostics: Diagnostic[]; envelope: Envelope }
  | { ok: false; diagnostics: Diagnostic[]; envelope: null }

const defaultDecoder = /* @__PURE__ */ new WireDecoder({})
const checkDecodeOptions = /* @__PURE__ */ optionChecker(DECODE_OPTIONS)

function decoderFor(options: DecodeOptions | undefined): WireDecoder {
  if (!options) return defaultDecoder
  checkDecodeOptions(options)
  return new WireDecoder(options)
}

export function contentWarnings(content: unknown): Diagnostic[] {
  return isBlank(content) ? [{ level: 'warning', message: 'Empty content payload' }] : []
}

/** Gives the text whose UTF-8 bytes an envelope's signature covers. */
export function canonicalizeEnvelope(envelope: Envelope): string {
  return decodeUtf8(kernel().canonicalEnvelope(requireRepresentable(envelope)))!
}

/** Lists every fault of an envelope at `nowMs`. It does not check the signature, the recipient or replay. */
export function validateEnvelope(envelope: Envelope, nowMs: number = Date.now()): Diagnostic[] {
  const clockMs = checkedClock(() => nowMs)()
  const header = Object(envelope?.header) as EnvelopeHeader
  const body = Object(envelope?.body) as EnvelopeBody
  const faults: Fault[] = []
  checkHeader(header, MAX_TTL_MS, faults)
  if (Number.isFinite(header.timestampMs)) {
    const canExpire = Number.isFinite(header.ttlMs)
    const late =
      skewFault(header, clockMs, DEFAULT_MAX_CLOCK_SKEW_MS) ?? (canExpire && expiryFault(header, clockMs))
    if (late) faults.push(late)
  }
  checkBody(body, header.version, faults)
  const shape = readEnvelopeObject(envelope)
  if (faults.length === 0 && typeof shape === 'string') faults.push(malformed(shape))
  const errors = faults.map(({ summary }): Diagnostic => ({ level: 'error', message: summary }))
  return [...errors, ...contentWarnings(body.content)]
}

/** Writes an envelope in a wire format, by default `'json'`. It does not sign it. */
export function encodeEnvelope<F extends Format = 'json'>(
  envelope: Envelope,
  format: F = 'json' as F,
): Encoded<F> {
  checkFormat(format)
  return encodeAs(requireRepresentable(envelope), format) as Encoded<F>
}

/** Writes 7h3's JSON batch: an array of envelopes, each with its own signature. */
export function encodeEnvelopeBatch(envelopes: readonly Envelope[], format: JsonFormat = 'compact'): string {
  if (format !== 'json' && format !== 'compact')
    throw invalidArgument("A JSON batch's format is 'compact' or 'json'")
  return `[${envelopes.map((envelope) => encodeEnvelope(envelope, format)).join(',')}]`
}

function toResults(decoded: Decoded | Fault): DecodeResult[] {
  const fault =
    decoded instanceof Fault
      ? decoded
      : (contentFault(decoded.envelope, Infinity) ??
        (decoded.batch && readMessages(decoded.batch, decoded.envelope.header)))
  if (fault)
    return [
      {
        ok: false,
        diagnostics: [{ level: 'error', message: fault.message, code: fault.code }],
        envelope: null,
      },
    ]
  const { envelope, batch } = decoded as Decoded
  return (batch?.messages ?? [envelope]).map((message) => ({ ok: true, diagnostics: [], envelope: message }))
}

/** Reads one envelope in any format, without verifying it. Never throws on bad input. */
export function decodeEnvelope(wire: Wire, options?: DecodeOptions): DecodeResult {
  return toResults(decoderFor(options).decodeOne(wire))[0]!
}

/** Reads a JSON batch, a signed batch or one envelope without verifying it. Never throws on bad input. */
export function decodeEnvelopeBatch(wire: Wire, options?: DecodeOptions): DecodeResult[] {
  return [decoderFor(options).decodeAny(wire)].flat().flatMap(toResults)
}
