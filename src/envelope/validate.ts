// 7h3's validation rules, in its order and wording, followed by the ones that it lacks.
import { Fault } from '../internal/fault.js'
import { MAX_ID_LENGTH } from '../internal/limits.js'
import { isBlank } from '../internal/options.js'
import { type Envelope, type EnvelopeBody, type EnvelopeHeader, INTENTS } from '../kernel/envelope-model.js'
import { PROTOCOL_VERSION } from './create.js'

export const DEFAULT_MAX_CLOCK_SKEW_MS = 30_000
const EARLIER_VERSION = 'aip/0.1'

export const invalid = (summary: string): Fault => new Fault('invalid_envelope', summary)

const isLong = (text: unknown): boolean => typeof text === 'string' && text.length > MAX_ID_LENGTH

/** A peer's text, made short and safe for a log line. */
const quote = (value: unknown): string =>
  `'${(typeof value === 'string' ? value : typeof value).slice(0, 32).replace(/[^ -~]/g, '?')}'`

export const isWholeTime = (time: number): boolean => Number.isSafeInteger(time) && time >= 0

export function checkHeader(header: EnvelopeHeader, maxTtlMs: number, faults: Fault[]): void {
  const { version, messageId, sender, nonce, timestampMs, ttlMs } = header
  if (version !== PROTOCOL_VERSION && version !== EARLIER_VERSION) {
    faults.push(new Fault('unsupported_version', `Unsupported protocol version ${quote(version)}`))
  }
  if (isBlank(messageId)) faults.push(invalid('Missing messageId'))
  if (isBlank(sender)) faults.push(invalid('Missing sender identity'))
  if (isBlank(nonce))
    faults.push(invalid('Missing nonce — replay protection requires a unique nonce per message'))
  if (!Number.isFinite(timestampMs)) faults.push(invalid('timestampMs must be a finite number'))
  else if (!isWholeTime(timestampMs))
    faults.push(invalid('timestampMs must be a whole number of milliseconds from 0'))
  if (!Number.isFinite(ttlMs)) faults.push(invalid('ttlMs must be a finite number'))
  else if (ttlMs <= 0) faults.push(invalid('ttlMs must be greater than zero'))
  else if (ttlMs > maxTtlMs) faults.push(invalid(`ttlMs exceeds maximum allowed ${maxTtlMs} ms`))
  else if (!isWholeTime(ttlMs)) faults.push(invalid('ttlMs must be a whole number of milliseconds'))
  if (isLong(messageId) || isLong(sender) || isLong(nonce) || isLong(header.recipient)) {
    faults.push(
      invalid(`messageId, sender, recipient and nonce may have at most ${MAX_ID_LENGTH} characters`),
    )
  }
}

export function skewFault(
  { timestampMs }: EnvelopeHeader,
  nowMs: number,
  maxClockSkewMs: number,
): Fault | undefined {
  const aheadMs = timestampMs - nowMs
  if (aheadMs <= maxClockSkewMs) return undefined
  const summary = `timestampMs is more than ${maxClockSkewMs} ms in the future`
  return new Fault(
    'clock_skew',
    summary,
    `it is ${aheadMs} ms ahead of this clock (both must be in milliseconds)`,
  )
}

export function expiryFault({ timestampMs, ttlMs }: EnvelopeHeader, nowMs: number): Fault | undefined {
  const lateMs = nowMs - timestampMs - ttlMs
  if (lateMs <= 0) return undefined
  const hint = timestampMs * 500 < nowMs ? ' (timestampMs must be in milliseconds, not seconds)' : ''
  return new Fault('expired', 'Message TTL expired', `it is ${lateMs} ms late${hint}`)
}

export function checkBody(body: EnvelopeBody, version: string, faults: Fault[]): void {
  const { intent } = body
  if (!INTENTS.includes(intent) || (intent === 'ENCRYPTED' && version === EARLIER_VERSION)) {
    faults.push(invalid(`Unsupported intent ${quote(intent)}`))
  }
  if (isLong(body.capability) || isLong(body.correlationId)) {
    faults.push(invalid(`capability and correlationId may have at most ${MAX_ID_LENGTH} characters`))
  }
}

/** The first fault that no clock could excuse. */
export function contentFault({ header, body, signature }: Envelope, maxTtlMs: number): Fault | undefined {
  const faults: Fault[] = []
  checkHeader(header, maxTtlMs, faults)
  checkBody(body, header.version, faults)
  if (isLong(signature?.keyId)) faults.push(invalid(`keyId may have at most ${MAX_ID_LENGTH} characters`))
  return faults.length > 0 ? faults[0] : undefined
}
