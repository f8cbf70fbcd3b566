// The checks that need no key. They come first, so that junk costs no cryptography.
import type { Decoded } from '../envelope/batch.js'
import {
  DEFAULT_MAX_CLOCK_SKEW_MS,
  checkBody,
  contentFault,
  expiryFault,
  skewFault,
} from '../envelope/validate.js'
import { Fault } from '../internal/fault.js'
import { MAX_TTL_MS } from '../internal/limits.js'
import { requireInteger } from '../internal/options.js'
import type { Envelope, EnvelopeBody, EnvelopeHeader } from '../kernel/envelope-model.js'
import { type BindingRules, isReserved } from './checks.js'
import { type Decryption, optionalEncryption } from './encryption.js'

const LARGEST_CLOCK_SKEW_MS = 900_000

interface TimeLimits {
  maxTtlMs: number
  maxClockSkewMs: number
}

export interface AdmissionRules extends TimeLimits {
  /** Who is receiving. Only 7h3's `receiveEnvelope` can leave it open. */
  id: string | undefined
  encryption: Decryption | undefined
}

export function admissionRules(id: string | undefined, options: Partial<AdmissionRules>): AdmissionRules {
  const { maxTtlMs = MAX_TTL_MS, maxClockSkewMs = DEFAULT_MAX_CLOCK_SKEW_MS } = options
  const unit = 'milliseconds'
  return {
    id,
    encryption: optionalEncryption(options.encryption, 'decrypt', 'decryptWith'),
    maxTtlMs: requireInteger('maxTtlMs', maxTtlMs, { max: MAX_TTL_MS, unit }),
    maxClockSkewMs: requireInteger('maxClockSkewMs', maxClockSkewMs, {
      min: 0,
      max: LARGEST_CLOCK_SKEW_MS,
      unit,
    }),
  }
}

function addressFault(
  { sender, recipient }: EnvelopeHeader,
  id: string | undefined,
  binding: BindingRules,
): Fault | undefined {
  if (id === undefined || recipient === id) return undefined
  if (sender === id) return new Fault('reflected', "The message is this receiver's own, sent back")
  if (recipient !== undefined)
    return new Fault('wrong_recipient', 'Recipient mismatch: envelope not addressed to this agent')
  return binding.capability
    ? new Fault('wrong_recipient', 'This transport takes no message without a recipient')
    : undefined
}

function capabilityFault(
  { intent, capability }: EnvelopeBody,
  binding: BindingRules,
  encryption?: Decryption,
): Fault | undefined {
  // Its real capability is inside, and is checked once it is decrypted.
  if (intent === 'ENCRYPTED')
    return encryption
      ? undefined
      : new Fault('decrypt_failed', 'The message is encrypted, and this receiver has no key for that')
  const isRight = binding.capability ? capability === binding.capability : !isReserved(capability)
  if (isRight || binding.alsoTakes?.(capability)) return undefined
  return new Fault('wrong_capability', 'The message was signed for another transport or topic')
}

/** What is checked of a batch's messages, once they have been read, and of one that has been decrypted. */
export function messagesFault(
  messages: Envelope[],
  binding: BindingRules,
  encryption?: Decryption,
): Fault | undefined {
  const faults: Fault[] = []
  for (const { header, body } of messages) {
    checkBody(body, header.version, faults)
    const fault = faults.length > 0 ? faults[0] : capabilityFault(body, binding, encryption)
    if (fault) return fault
  }
  return undefined
}

export function admissionFault(
  decoded: Decoded,
  rules: AdmissionRules,
  binding: BindingRules,
  nowMs: number,
): Fault | undefined {
  const { envelope, batch } = decoded
  return (
    skewFault(envelope.header, nowMs, rules.maxClockSkewMs) ??
    contentFault(envelope, rules.maxTtlMs) ??
    expiryFault(envelope.header, nowMs) ??
    addressFault(envelope.header, rules.id, binding) ??
    (batch ? undefined : capabilityFault(envelope.body, binding, rules.encryption))
  )
}
