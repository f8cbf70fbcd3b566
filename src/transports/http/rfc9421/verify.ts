// Verifies one signature (RFC 9421, section 3.2), and adds what the RFC leaves to applications: its age and the body.
import { dateFault, longestLifeMs } from '../../../binding/built-in.js'
import {
  type Envelope,
  type EnvelopeHeader,
  type FoundKey,
  type Intent,
  type KeyQuery,
  type Receiver,
  digestOf,
  receiverSettings,
} from '../../../binding/index.js'
import type { Bytes } from '../../../internal/bytes.js'
import { Fault, badSignature, malformed } from '../../../internal/fault.js'
import { MAX_ID_LENGTH } from '../../../internal/limits.js'
import { type MaybePromise, isPending } from '../../../internal/maybe-promise.js'
import { isBlank } from '../../../internal/options.js'
import { encodeUtf8 } from '../../../internal/utf8.js'
import { algorithmsFor } from './algorithms.js'
import { digestFault, isDigest } from './content-digest.js'
import { type Message, signatureBase } from './signature-base.js'
import type { MessageSignature } from './signature-input.js'

export interface SignatureRules {
  receiver: Receiver
  /** How old a signature may be. Its `expires` can only shorten that. */
  maxAgeMs: number
  /** If above 0, a signature without a nonce is reusable, and may be this old instead. */
  reuseMs?: number | undefined
  findKey(query: KeyQuery): MaybePromise<FoundKey | Fault>
  readBody(): Promise<Bytes | Fault>
}

export interface ValidSignature {
  /** Describes the message. Its `nonce` is the signature's, or else the digest of what was signed. */
  envelope: Envelope
  keyId: string
  hasNonce: boolean
  /** Set if it is reusable: the same signature, with the life that it has on other methods. */
  singleUse: EnvelopeHeader | undefined
  body: Bytes
  /** False if the message has a body, and the signature covers no digest of it. */
  coversBody: boolean
}

export interface Description {
  sender: string
  recipient: string
  nonce: string
  timestampMs: number
  ttlMs: number
}

/** The unsigned envelope that policies and telemetry see. */
export function describe(
  message: Message,
  { sender, recipient, nonce, timestampMs, ttlMs }: Description,
): Envelope {
  const [intent, content]: [Intent, string] =
    'status' in message ? ['RESULT', String(message.status)] : ['TASK', `${message.method} ${message.target}`]
  return {
    header: { version: '7h3/0.1', messageId: nonce, timestampMs, ttlMs, sender, recipient, nonce },
    body: { intent, content, capability: 'sealwire:rfc9421' },
  }
}

const isSeconds = (value: unknown): value is number =>
  Number.isInteger(value) && (value as number) >= 0 && (value as number) < 2 ** 40
const isId = (value: unknown): value is string => typeof value === 'string' && value.length <= MAX_ID_LENGTH

const BAD_PARAMETERS = `A signature needs created in Unix seconds and a keyid. Neither that nor a nonce may have over ${MAX_ID_LENGTH} characters`

/** The body is read only after the signature has passed, unless the signature covers a trailer. */
export async function verifySignature(
  rules: SignatureRules,
  message: Message,
  signature: MessageSignature,
): Promise<ValidSignature | Fault> {
  const { receiver } = rules
  const { parameters, components, bytes } = signature
  const [created, keyId] = [parameters.get('created'), parameters.get('keyid')]
  const [expires = 2 ** 40 - 1, nonce = ''] = [parameters.get('expires'), parameters.get('nonce')]
  if (!isSeconds(created) || !isSeconds(expires) || !isId(keyId) || !isId(nonce))
    return malformed(BAD_PARAMETERS)
  const hasNonce = !isBlank(nonce)
  const reusable = !hasNonce && !!rules.reuseMs
  const statedMs = (expires - created) * 1000
  const singleUseMs = Math.min(statedMs, rules.maxAgeMs, longestLifeMs(receiver))
  const ttlMs = reusable ? Math.min(statedMs, rules.reuseMs!) : singleUseMs
  const envelope = describe(message, {
    sender: '',
    recipient: receiver.id,
    nonce,
    timestampMs: created * 1000,
    ttlMs,
  })
  const { header } = envelope
  // An early signature stops the others of its message, so it must first prove genuine.
  const untimely = dateFault(receiver, header)
  if (untimely?.code === 'expired') return untimely

  const finding = rules.findKey({ keyId, algs: algorithmsFor(bytes, parameters.get('alg')) })
  const key = isPending(finding) ? await finding : finding
  if (key instanceof Fault) return key
  const early = components.some(({ parameters }) => parameters.has('tr')) && (await rules.readBody())
  const base = early instanceof Fault ? early : signatureBase(message, signature)
  if (base instanceof Fault) return base
  const signed = encodeUtf8(base)
  const verdict = key.verifier.verify(signed, bytes)
  if ((isPending(verdict) ? await verdict.then(undefined, () => false) : verdict) !== true)
    return badSignature()
  if (untimely)
    return new Fault(untimely.code, 'created is in the future: check the clocks, and that it is in seconds')

  const body = await rules.readBody()
  if (body instanceof Fault) return body
  const { crypto } = receiverSettings(receiver)
  const digests = components.filter(isDigest)
  for (const component of digests) {
    const fault = await digestFault(crypto, message, component, body)
    if (fault) return fault
  }
  header.sender = key.sender
  // Never the signature's bytes: ECDSA has a second valid signature for each, which anyone can work out.
  if (!hasNonce) header.messageId = header.nonce = await digestOf(crypto, signed)
  const singleUse = reusable ? { ...header, ttlMs: singleUseMs } : undefined
  return { envelope, keyId, hasNonce, singleUse, body, coversBody: digests.length > 0 || body.length === 0 }
}
