// The two ways in which a webhook's headers are spelt. Both sign a prefix and then the raw body.
import type { Algorithm } from '../../binding/index.js'
import type { KeyInput } from '../../crypto/key-formats.js'
import { decodeBase64, decodeBase64Url, encodeBase64, encodeBase64Url } from '../../internal/base64.js'
import { Fault, malformed } from '../../internal/fault.js'
import { invalidArgument } from '../../internal/options.js'
import { type WebhookHeaders, readHeader } from './headers.js'
import { encodeId, isWebhookId } from './ids.js'
import { MAX_KEYS, readStandardSecret } from './keys.js'

export type WebhookScheme = 'standard' | '7h3'

export interface WebhookSignature {
  alg: Algorithm
  bytes: Uint8Array
}

/** An attempt's id and time, as its headers spell them. */
export interface Stamp {
  id: string | undefined
  timestamp: string
}

export interface Attempt extends Stamp {
  timestampMs: number
  signatures: WebhookSignature[]
}

export interface Scheme {
  /** How many signatures its headers can carry. */
  maxSignatures: number
  readSecret(secret: KeyInput): KeyInput
  stamp(id: unknown, nowMs: number): Stamp
  write(stamp: Stamp, signatures: WebhookSignature[]): Record<string, string>
  read(headers: WebhookHeaders): Attempt | Fault
}

/** One spelling for each instant, so that no replay can pass for a new attempt. */
const TIMESTAMP = /^(?:0|[1-9]\d{0,14})$/
const MAX_SIGNATURE_HEADER_LENGTH = 4096
const LABELS = { HS256: 'v1,', ED25519: 'v1a,' }

const missing = (names: string): Fault =>
  new Fault('missing_signature', `A webhook needs the headers ${names}`)

/** Skips what it cannot read, since a sender may add versions that came after us. */
function readSignatures(entries: string[]): WebhookSignature[] {
  const signatures: WebhookSignature[] = []
  for (const entry of entries) {
    const alg = entry.startsWith(LABELS.HS256) ? 'HS256' : 'ED25519'
    const bytes = entry.startsWith(LABELS[alg]) && decodeBase64(entry.slice(LABELS[alg].length))
    if (bytes) signatures.push({ alg, bytes })
  }
  return signatures
}

const standard: Scheme = {
  maxSignatures: MAX_KEYS,
  readSecret: readStandardSecret,
  stamp: (id, nowMs) => ({ id: encodeId(id), timestamp: String(Math.floor(nowMs / 1000)) }),

  write: ({ id, timestamp }, signatures) => ({
    'webhook-id': id!,
    'webhook-timestamp': timestamp,
    'webhook-signature': signatures.map(({ alg, bytes }) => LABELS[alg] + encodeBase64(bytes)).join(' '),
  }),

  read(headers) {
    const id = readHeader(headers, 'webhook-id')
    const timestamp = readHeader(headers, 'webhook-timestamp')
    const list = readHeader(headers, 'webhook-signature')
    if (!id || !timestamp || !list) return missing('webhook-id, webhook-timestamp and webhook-signature')
    if (!isWebhookId(id))
      return malformed('webhook-id is too long, or has a full stop, quote or control character')
    if (!TIMESTAMP.test(timestamp)) return malformed('webhook-timestamp must be Unix seconds in plain digits')
    if (list.length > MAX_SIGNATURE_HEADER_LENGTH)
      return malformed(`webhook-signature may have at most ${MAX_SIGNATURE_HEADER_LENGTH} characters`)
    const signatures = readSignatures(list.split(' '))
    // Each Ed25519 signature costs a pass over the body; any number of HMACs cost one between them.
    if (signatures.length > MAX_KEYS && signatures.filter(({ alg }) => alg === 'ED25519').length > MAX_KEYS)
      return malformed(`webhook-signature may have at most ${MAX_KEYS} v1a signatures`)
    return { id, timestamp, timestampMs: Number(timestamp) * 1000, signatures }
  },
}

const sevenH3: Scheme = {
  maxSignatures: 1,
  readSecret: (secret) => secret,
  stamp: (_id, nowMs) => ({ id: undefined, timestamp: String(nowMs) }),
  write: ({ timestamp }, [signature]) => ({
    'x-7h3-ts': timestamp,
    'x-7h3-sig': encodeBase64Url(signature!.bytes),
  }),

  read(headers) {
    const timestamp = readHeader(headers, 'x-7h3-ts')
    const text = readHeader(headers, 'x-7h3-sig')
    if (!timestamp || !text) return missing('x-7h3-ts and x-7h3-sig')
    if (!TIMESTAMP.test(timestamp)) return malformed('x-7h3-ts must be Unix milliseconds in plain digits')
    const bytes = text.length <= MAX_SIGNATURE_HEADER_LENGTH && decodeBase64Url(text)
    // The length only picks among the verifier's own keys, each of which has one algorithm.
    const signatures: WebhookSignature[] = bytes
      ? [{ alg: bytes.length === 32 ? 'HS256' : 'ED25519', bytes }]
      : []
    return { id: undefined, timestamp, timestampMs: Number(timestamp), signatures }
  },
}

export function requireScheme(name: WebhookScheme = 'standard'): Scheme {
  if (name === 'standard') return standard
  if (name === '7h3') return sevenH3
  throw invalidArgument("scheme must be 'standard' or '7h3'")
}
