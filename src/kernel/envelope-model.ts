export const INTENTS = ['PING', 'PONG', 'CAPS', 'TASK', 'RESULT', 'ERROR', 'ENCRYPTED'] as const
/**
 * What kind of message an envelope holds. `sign` refuses `ENCRYPTED`: a sender's `encryption` option sets it.
 *
 * @useDeclaredType
 */
export type Intent = (typeof INTENTS)[number]

/** The binary formats write an algorithm as its position here, counted from 1. */
export const ALGORITHMS = ['HS256', 'ED25519'] as const
/**
 * How an envelope is signed: with a shared secret (`HS256`) or with a key pair (`ED25519`).
 *
 * @useDeclaredType
 */
export type Algorithm = (typeof ALGORITHMS)[number]

/** Who sent a message, to whom and when. The signature covers all of it. */
export interface EnvelopeHeader {
  version: string
  messageId: string
  /** The message's date, in Unix milliseconds. */
  timestampMs: number
  /** How long after its date the message stays acceptable. */
  ttlMs: number
  sender: string
  /** Absent in a broadcast. */
  recipient?: string
  nonce: string
}

/** What a message says. The signature covers all of it. */
export interface EnvelopeBody {
  intent: Intent
  content: string
  capability?: string
  correlationId?: string
}

/**
 * An envelope's signature, as base64url in `value`. 7h3 signs the header and the body only: `keyId` is a hint that
 * anyone on the path can edit.
 */
export interface Signature {
  alg: Algorithm
  keyId: string
  value: string
}

/** One message in 7h3's model: a header, a body and a signature over both. */
export interface Envelope {
  header: EnvelopeHeader
  body: EnvelopeBody
  signature?: Signature
  /**
   * Set by a receiver that decrypted `body`. `'bound'`: the plaintext names this sender, recipient and message.
   * `'unbound'`: it names none, as from 7h3, so the sender may have copied someone else's ciphertext.
   */
  encrypted?: 'bound' | 'unbound'
}

/** Why some input is not an envelope. It never quotes the input's content. */
export type DecodeFault = string

export const BINARY_MAGIC = 0x42504941
export const BINARY_FIXED_BYTES = 18
export const HAS_RECIPIENT = 1
export const HAS_CAPABILITY = 2
export const HAS_CORRELATION_ID = 4
export const HAS_SIGNATURE = 8

export const BINARY_FAULTS = [
  'Unexpected end of binary envelope',
  'Invalid binary envelope magic',
  'Unsupported binary envelope version',
  'Unknown flags in binary envelope',
  'Unsupported binary signature algorithm',
  'Trailing bytes found in binary envelope',
] as const

export const INVALID_UTF8 = 'Envelope text is not valid UTF-8'
export const INVALID_JSON = 'Invalid JSON envelope'

export function flagsOf({ header, body, signature }: Envelope): number {
  return (
    (header.recipient === undefined ? 0 : HAS_RECIPIENT) |
    (body.capability === undefined ? 0 : HAS_CAPABILITY) |
    (body.correlationId === undefined ? 0 : HAS_CORRELATION_ID) |
    (signature === undefined ? 0 : HAS_SIGNATURE)
  )
}

// Headers and bodies are built here alone, so that absent fields are really absent and keys keep 7h3's order.

export function buildHeader(
  version: string,
  messageId: string,
  timestampMs: number,
  ttlMs: number,
  sender: string,
  recipient: string | undefined,
  nonce: string,
): EnvelopeHeader {
  return recipient === undefined
    ? { version, messageId, timestampMs, ttlMs, sender, nonce }
    : { version, messageId, timestampMs, ttlMs, sender, recipient, nonce }
}

export function buildBody(
  intent: string,
  content: string,
  capability?: string,
  correlationId?: string,
): EnvelopeBody {
  const body: EnvelopeBody = { intent: intent as Intent, content }
  if (capability !== undefined) body.capability = capability
  if (correlationId !== undefined) body.correlationId = correlationId
  return body
}
