// The schemes by name, and the two that belong to no provider.
import { decodeBase64, decodeBase64Url, encodeBase64, encodeBase64Url } from '../../internal/base64.js'
import { malformed } from '../../internal/fault.js'
import { invalidArgument } from '../../internal/options.js'
import { readHeader } from './headers.js'
import { encodeId, isWebhookId } from './ids.js'
import { MAX_KEYS, readStandardSecret } from './keys.js'
import { github, slack, stripe } from './providers.js'
import {
  DAY_MS,
  MAX_SIGNATURE_HEADER_LENGTH,
  type Scheme,
  TIMESTAMP,
  type WebhookSignature,
  badId,
  headerTooLong,
  missing,
  notSeconds,
  unixSeconds,
} from './scheme.js'

/** Whose way of signing webhooks to use. `'standard'` is Standard Webhooks. */
export type WebhookScheme = 'standard' | '7h3' | 'stripe' | 'github' | 'slack'

const STANDARD_NAMES = { id: 'webhook-id', timestamp: 'webhook-timestamp', signature: 'webhook-signature' }
const SVIX_NAMES = { id: 'svix-id', timestamp: 'svix-timestamp', signature: 'svix-signature' }
const LABELS = { HS256: 'v1,', ED25519: 'v1a,' }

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
  retryHorizonMs: 4 * DAY_MS,
  readSecret: readStandardSecret,
  stamp: (id, nowMs) => ({ id: encodeId(id), timestamp: unixSeconds(nowMs) }),
  prefix: ({ id, timestamp }) => `${id}.${timestamp}.`,

  write: ({ id, timestamp }, signatures) => ({
    'webhook-id': id!,
    'webhook-timestamp': timestamp,
    'webhook-signature': signatures.map(({ alg, bytes }) => LABELS[alg] + encodeBase64(bytes)).join(' '),
  }),

  read(headers) {
    const names = readHeader(headers, STANDARD_NAMES.signature) ? STANDARD_NAMES : SVIX_NAMES
    const id = readHeader(headers, names.id)
    const timestamp = readHeader(headers, names.timestamp)
    const list = readHeader(headers, names.signature)
    if (!id || !timestamp || !list)
      return missing('webhook-id, webhook-timestamp and webhook-signature, or all three with svix-')
    if (!isWebhookId(id)) return badId(names.id)
    if (!TIMESTAMP.test(timestamp)) return notSeconds(names.timestamp)
    if (list.length > MAX_SIGNATURE_HEADER_LENGTH) return headerTooLong(names.signature)
    const signatures = readSignatures(list.split(' '))
    // Each Ed25519 signature costs a pass over the body; any number of HMACs cost one between them.
    if (signatures.length > MAX_KEYS && signatures.filter(({ alg }) => alg === 'ED25519').length > MAX_KEYS)
      return malformed(`${names.signature} may have at most ${MAX_KEYS} v1a signatures`)
    return { id, timestamp, timestampMs: Number(timestamp) * 1000, signatures }
  },
}

const sevenH3: Scheme = {
  maxSignatures: 1,
  retryHorizonMs: 4 * DAY_MS,
  readSecret: (secret) => secret,
  stamp: (_id, nowMs) => ({ id: undefined, timestamp: String(nowMs) }),
  prefix: ({ timestamp }) => `${timestamp}.`,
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

const SCHEMES: Record<WebhookScheme, Scheme> = { standard, '7h3': sevenH3, stripe, github, slack }

export function requireScheme(name: WebhookScheme = 'standard'): Scheme {
  if (Object.hasOwn(SCHEMES, name)) return SCHEMES[name]
  throw invalidArgument(`scheme must be one of: ${Object.keys(SCHEMES).join(', ')}`)
}
