// Turns untrusted objects into envelopes: only known fields, of the right types, copied once.
import { isRecord } from '../internal/options.js'
import {
  ALGORITHMS,
  type Algorithm,
  type DecodeFault,
  type Envelope,
  buildBody,
  buildHeader,
} from './envelope-model.js'

type Fields = Record<string, unknown>

/** Carries a fault up to the entry points without the cost of a stack trace. */
class ShapeFault {
  readonly fault: DecodeFault

  constructor(fault: DecodeFault) {
    this.fault = fault
  }
}

const UNRECOGNIZED = 'Envelope JSON shape is not recognized'

function refuse(reason: string): never {
  throw new ShapeFault(`${UNRECOGNIZED}: ${reason}`)
}

function fields(value: unknown, name: string, known: readonly string[]): Fields {
  if (!isRecord(value)) refuse(`${name} must be an object`)
  for (const key in value) if (!known.includes(key)) refuse(`${name} has an unknown field`)
  return value
}

function text(value: unknown, name: string): string {
  if (typeof value !== 'string') refuse(`${name} must be a string`)
  if (!value.isWellFormed()) refuse(`${name} has a lone surrogate`)
  return value
}

// Other 7h3 implementations write null for a field that they leave out of the signed bytes.
const isAbsent = (value: unknown): value is null | undefined => value === undefined || value === null

const optionalText = (value: unknown, name: string): string | undefined =>
  isAbsent(value) ? undefined : text(value, name)

const time = (value: unknown, name: string): number =>
  typeof value === 'number' ? value : refuse(`${name} must be a number of milliseconds`)

export const ENVELOPE_KEYS = ['header', 'body', 'signature']
export const HEADER_KEYS = ['version', 'messageId', 'timestampMs', 'ttlMs', 'sender', 'recipient', 'nonce']
export const BODY_KEYS = ['intent', 'content', 'capability', 'correlationId']
export const SIGNATURE_KEYS = ['alg', 'keyId', 'value']
const COMPACT_KEYS = ['v', 'mid', 'ts', 'ttl', 's', 'r', 'n', 'i', 'c', 'cap', 'cid', 'sig']
const COMPACT_SIGNATURE_KEYS = ['a', 'k', 'v']

function expandCompact(value: Fields): Fields {
  const { v, mid, ts, ttl, s, r, n, i, c, cap, cid, sig } = fields(value, 'the envelope', COMPACT_KEYS)
  const signature = isAbsent(sig) ? undefined : fields(sig, 'signature', COMPACT_SIGNATURE_KEYS)
  return {
    header: { version: v, messageId: mid, timestampMs: ts, ttlMs: ttl, sender: s, recipient: r, nonce: n },
    body: { intent: i, content: c, capability: cap, correlationId: cid },
    signature: signature && { alg: signature.a ?? 'HS256', keyId: signature.k, value: signature.v },
  }
}

function copyEnvelope(source: unknown): Envelope {
  const parts = fields(
    isRecord(source) && 'mid' in source ? expandCompact(source) : source,
    'the envelope',
    ENVELOPE_KEYS,
  )
  const header = fields(parts.header, 'header', HEADER_KEYS)
  const body = fields(parts.body, 'body', BODY_KEYS)
  const envelope: Envelope = {
    header: buildHeader(
      text(header.version, 'version'),
      text(header.messageId, 'messageId'),
      time(header.timestampMs, 'timestampMs'),
      time(header.ttlMs, 'ttlMs'),
      text(header.sender, 'sender'),
      optionalText(header.recipient, 'recipient'),
      text(header.nonce, 'nonce'),
    ),
    body: buildBody(
      text(body.intent, 'intent'),
      text(body.content, 'content'),
      optionalText(body.capability, 'capability'),
      optionalText(body.correlationId, 'correlationId'),
    ),
  }
  if (isAbsent(parts.signature)) return envelope
  const { alg, keyId, value } = fields(parts.signature, 'signature', SIGNATURE_KEYS)
  if (!ALGORITHMS.includes(alg as Algorithm)) refuse('alg must be HS256 or ED25519')
  envelope.signature = {
    alg: alg as Algorithm,
    keyId: text(keyId, 'keyId'),
    value: text(value, 'signature.value'),
  }
  return envelope
}

/** Reads either the json or the compact shape. Never throws, whatever getters or proxies the value has. */
export function readEnvelopeObject(value: unknown): Envelope | DecodeFault {
  try {
    return copyEnvelope(value)
  } catch (error) {
    return error instanceof ShapeFault ? error.fault : UNRECOGNIZED
  }
}
