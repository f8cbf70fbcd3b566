// The schemes of Stripe, GitHub and Slack. Each sends HMAC-SHA-256 in hex, keyed with the secret's own text.
import { malformed } from '../../internal/fault.js'
import { encodeHex } from '../../internal/hex.js'
import { readHeader } from './headers.js'
import { readHexMac } from './hex-mac.js'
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

const stampTime = (_id: unknown, nowMs: number): Stamp => ({ id: undefined, timestamp: unixSeconds(nowMs) })

export const stripe: Scheme = {
  provider: 'stripe',
  idMember: { name: 'id', comesLate: false },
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
    let timestamp: string | undefined
    let signatures: WebhookSignature[] = []
    // Reading in place takes half the time of `split`.
    for (let start = 0, end: number; start < list.length; start = end + 1) {
      end = list.indexOf(',', start)
      if (end < 0) end = list.length
      if (list.startsWith('t=', start)) {
        if (timestamp !== undefined) return malformed('stripe-signature has more than one t')
        timestamp = list.slice(start + 2, end)
      } else {
        const found = readHexMac(list, 'v1=', start, end)
        signatures = signatures.length === 0 ? found : signatures.concat(found)
      }
    }
    if (!timestamp || !TIMESTAMP.test(timestamp)) return notSeconds('The t in stripe-signature')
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
    const signatures = readHexMac(text, 'sha256=')
    return { id: undefined, timestamp: '', timestampMs: undefined, signatures, deliveryId }
  },
}

export const slack: Scheme = {
  provider: 'slack',
  idMember: { name: 'event_id', comesLate: true },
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
    const signatures = readHexMac(text, 'v0=')
    return { id: undefined, timestamp, timestampMs: Number(timestamp) * 1000, signatures }
  },
}
