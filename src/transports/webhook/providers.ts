// The schemes of Stripe, GitHub and Slack. Each sends HMAC-SHA-256 in hex, keyed with the secret's own text.
import { encodeHex } from '../../internal/hex.js'
import { readHeader } from './headers.js'
import { encodeId, isWebhookId } from './ids.js'
import { MAX_KEYS, readGitHubSecret, readSlackSecret, readStripeSecret } from './keys.js'
import {
  DAY_MS,
  MAX_SIGNATURE_HEADER_LENGTH,
  type Scheme,
  type Stamp,
  TIMESTAMP,
  type WebhookSignature,
  badId,
  headerTooLong,
  missing,
  notSeconds,
  unixSeconds,
} from './scheme.js'

const MAC_BYTES = 32
/** The value of each ASCII character as a hex digit, or -1. */
const HEX_VALUES = /* @__PURE__ */ Int8Array.from({ length: 128 }, (_, code) =>
  '0123456789abcdef'.indexOf(String.fromCharCode(code)),
)

/** Gives one signature if `text` is the label and then a MAC in lower-case hex, and otherwise none. */
function readMac(text: string, label: string): WebhookSignature[] {
  if (text.length !== label.length + 2 * MAC_BYTES || !text.startsWith(label)) return []
  const bytes = new Uint8Array(MAC_BYTES)
  for (let index = 0, at = label.length; index < MAC_BYTES; index++, at += 2) {
    const byte = ((HEX_VALUES[text.charCodeAt(at)] ?? -1) << 4) | (HEX_VALUES[text.charCodeAt(at + 1)] ?? -1)
    if (byte < 0) return []
    bytes[index] = byte
  }
  return [{ alg: 'HS256', bytes }]
}

const stampTime = (_id: unknown, nowMs: number): Stamp => ({ id: undefined, timestamp: unixSeconds(nowMs) })

export const stripe: Scheme = {
  provider: 'stripe',
  idMember: 'id',
  maxSignatures: MAX_KEYS,
  // Stripe retries for 3 days, and an event can be sent again by hand for 30.
  retryHorizonMs: 30 * DAY_MS,
  readSecret: readStripeSecret,
  stamp: stampTime,
  prefix: ({ timestamp }) => `${timestamp}.`,
  write: ({ timestamp }, signatures) => ({
    'stripe-signature': [`t=${timestamp}`, ...signatures.map(({ bytes }) => `v1=${encodeHex(bytes)}`)].join(),
  }),

  read(headers) {
    const list = readHeader(headers, 'stripe-signature')
    if (!list) return missing('stripe-signature')
    if (list.length > MAX_SIGNATURE_HEADER_LENGTH) return headerTooLong('stripe-signature')
    const times: string[] = []
    const signatures: WebhookSignature[] = []
    for (const item of list.split(',')) {
      if (item.startsWith('t=')) times.push(item.slice(2))
      else signatures.push(...readMac(item, 'v1='))
    }
    const timestamp = times.length === 1 ? times[0]! : ''
    if (!TIMESTAMP.test(timestamp)) return notSeconds('The one t in stripe-signature')
    return { id: undefined, timestamp, timestampMs: Number(timestamp) * 1000, signatures }
  },
}

export const github: Scheme = {
  provider: 'github',
  maxSignatures: 1,
  // The longest allowed: a signature never expires, so only this memory stops a replay.
  retryHorizonMs: 30 * DAY_MS,
  readSecret: readGitHubSecret,
  stamp: (id) => ({ id: id === undefined ? id : encodeId(id), timestamp: '' }),
  prefix: () => '',
  write: ({ id }, [signature]) => ({
    ...(id && { 'x-github-delivery': id }),
    'x-hub-signature-256': `sha256=${encodeHex(signature!.bytes)}`,
  }),

  read(headers) {
    const text = readHeader(headers, 'x-hub-signature-256')
    if (!text) return missing('x-hub-signature-256, which GitHub sends once the webhook has a secret')
    const deliveryId = readHeader(headers, 'x-github-delivery') ?? ''
    if (!isWebhookId(deliveryId)) return badId('x-github-delivery')
    const signatures = readMac(text, 'sha256=')
    return { id: undefined, timestamp: '', timestampMs: undefined, signatures, deliveryId }
  },
}

export const slack: Scheme = {
  provider: 'slack',
  idMember: 'event_id',
  maxSignatures: 1,
  // Slack retries for minutes, or for a day more if the app has turned on delayed events.
  retryHorizonMs: 2 * DAY_MS,
  readSecret: readSlackSecret,
  stamp: stampTime,
  prefix: ({ timestamp }) => `v0:${timestamp}:`,
  write: ({ timestamp }, [signature]) => ({
    'x-slack-request-timestamp': timestamp,
    'x-slack-signature': `v0=${encodeHex(signature!.bytes)}`,
  }),

  read(headers) {
    const timestamp = readHeader(headers, 'x-slack-request-timestamp')
    const text = readHeader(headers, 'x-slack-signature')
    if (!timestamp || !text) return missing('x-slack-request-timestamp and x-slack-signature')
    if (!TIMESTAMP.test(timestamp)) return notSeconds('x-slack-request-timestamp')
    const signatures = readMac(text, 'v0=')
    return { id: undefined, timestamp, timestampMs: Number(timestamp) * 1000, signatures }
  },
}
