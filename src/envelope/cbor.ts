// `sealwire/cbor`: 7h3's CBOR envelope, nested maps with small integer keys.
import { type Token, Tokenizer, Type, encode } from 'cborg'
import { type Bytes, type BytesLike, copyBytes, requireBytes } from '../internal/bytes.js'
import { Fault, malformed } from '../internal/fault.js'
import { optionChecker } from '../internal/option-names.js'
import type { Envelope } from '../kernel/envelope-model.js'
import { BODY_KEYS, ENVELOPE_KEYS, HEADER_KEYS, SIGNATURE_KEYS } from '../kernel/envelope-object.js'
import { WireDecoder } from './decode.js'
import type { EnvelopeCodec } from './encode.js'
import { requireRepresentable } from './representable.js'
import { contentFault } from './validate.js'

/** The media type under which 7h3 sends a CBOR envelope. */
export const CBOR_CONTENT_TYPE = 'application/7h3-cbor'

/** A field's key is its position in the JSON order, counted from 1. */
const PARTS = [HEADER_KEYS, BODY_KEYS, SIGNATURE_KEYS]
const MAP_MAJOR_TYPE = 5
const FLOAT64_BYTES = 9

const STRICT = {
  strict: true,
  rejectInvalidUtf8: true,
  allowIndefinite: false,
  allowUndefined: false,
  allowBigInt: false,
}

function toMap(source: object, names: readonly string[]): Map<number, unknown> {
  const map = new Map<number, unknown>()
  names.forEach((name, index) => {
    const value = (source as Record<string, unknown>)[name]
    if (value !== undefined)
      map.set(index + 1, typeof value === 'object' ? toMap(value!, PARTS[index]!) : value)
  })
  return map
}

function scalarOf({ type, value, encodedLength }: Token): unknown {
  if (!type.terminal || type === Type.break) throw new TypeError('a field is no plain value')
  if (type === Type.float && encodedLength !== FLOAT64_BYTES) throw new RangeError('a short float')
  return value
}

/** Reads the members of the map that `head` opens. No key may come twice, which bounds the work. */
function readMap(tokens: Tokenizer, head: Token, names: readonly string[]): Record<string, unknown> {
  if (head.type !== Type.map) throw new TypeError('a part is not a map')
  const fields: Record<string, unknown> = {}
  for (let left = head.value as number, seen = 0; left > 0; left--) {
    const key = tokens.next()
    const index = key.type === Type.uint ? (key.value as number) - 1 : -1
    const name = names[index]
    if (name === undefined || seen & (1 << index)) throw new RangeError('an unknown or repeated key')
    seen |= 1 << index
    const token = tokens.next()
    const isPart = names === ENVELOPE_KEYS && token.type !== Type.null
    fields[name] = isPart ? readMap(tokens, token, PARTS[index]!) : scalarOf(token)
  }
  return fields
}

/**
 * 7h3's CBOR wire format. Give it to a sender as `format`, and to a receiver in `formats`.
 *
 * @example
 * ```ts
 * import { createReceiver, createSender } from 'sealwire'
 * import { cborFormat } from 'sealwire/cbor'
 *
 * const sender = createSender({ id: 'planner', key, format: cborFormat })
 * const receiver = createReceiver({ id: 'worker', keys, replayCache, formats: [cborFormat] })
 * ```
 */
export const cborFormat: EnvelopeCodec = {
  matches: (bytes) => bytes[0]! >> 5 === MAP_MAJOR_TYPE,

  // The keys are added in order, so the library need not sort them.
  encode: (envelope) => copyBytes(encode(toMap(envelope, ENVELOPE_KEYS), { mapSorter: undefined })),

  decode(bytes) {
    const tokens = new Tokenizer(bytes, STRICT)
    const parts = readMap(tokens, tokens.next(), ENVELOPE_KEYS)
    if (!tokens.done()) throw new RangeError('bytes after the envelope')
    return parts
  },
}

/** Writes an envelope in 7h3's CBOR format. It does not sign it. */
export function encodeEnvelopeCbor(envelope: Envelope): Bytes {
  return cborFormat.encode(requireRepresentable(envelope))
}

const checkDecodeOptions = /* @__PURE__ */ optionChecker<{ maxBytes?: number }>({
  maxBytes: ['maxFrameBytes', 'maxLength', 'limit'],
})

/** Reads an envelope without verifying it. As in 7h3, bad bytes throw: here a `SealwireError`. */
export function decodeEnvelopeCbor(input: BytesLike, options?: { maxBytes?: number }): Envelope {
  if (options !== undefined) checkDecodeOptions(options)
  const bytes = requireBytes('bytes', input)
  const decoder = new WireDecoder({ ...options, formats: [cborFormat] })
  const decoded = cborFormat.matches(bytes)
    ? decoder.decodeOne(bytes)
    : malformed('A CBOR envelope must be a map')
  if (decoded instanceof Fault) throw decoded.toError()
  const fault = contentFault(decoded.envelope, Infinity)
  if (fault) throw fault.toError()
  return decoded.envelope
}
