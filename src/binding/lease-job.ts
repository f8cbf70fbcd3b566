// A lease for a message that a broker can keep and offer again. What may yet become valid is refused as retryable.
import type { Wire } from '../envelope/decode.js'
import { Fault } from '../internal/fault.js'
import { MAX_TTL_MS } from '../internal/limits.js'
import { type MaybePromise, andThen } from '../internal/maybe-promise.js'
import { optionChecker } from '../internal/option-names.js'
import { requireBoolean, optionalFunction, requireInteger } from '../internal/options.js'
import type { BindingRules } from '../messaging/checks.js'
import { requireLease } from '../messaging/claim.js'
import { type Leased, leaseDecoded } from '../messaging/lease.js'
import type { Receiver } from '../messaging/receiver.js'
import type { Rejection } from '../messaging/result.js'
import { type BindingReceiver, CHECK_NAMES, type LeaseOptions } from './binding.js'
import { MAX_DELAY_MS, readSigningTime } from './delay.js'
import { pipelineOf } from './parties.js'

/** What `leaseJob` takes. */
export interface LeaseJobOptions extends LeaseOptions {
  /** How long after a job was signed, or fell due, an unknown key is retryable. Default 10 minutes, at most 24 hours. */
  unknownKeyRetryMs?: number | undefined
  /** Also takes an expired job, for 30 days from its date. The store has forgotten it, so it has `mayBeRepeat`. */
  recover?: boolean | undefined
}

/** Why `leaseJob` refused a job. If the refusal is retryable, it says when to offer the job again. */
export type JobRejection =
  | (Rejection & { retryable: false })
  /** `retryAfterMs` is a whole number above zero. */
  | (Rejection & { retryable: true; retryAfterMs: number })

/** A job's dates, which are unverified unless it is refused as early. */
interface JobDates {
  signedAtMs: number
  timestampMs: number
  /** When the clock first lets it in. */
  opensAtMs: number
  expiresAtMs: number
}

const DEFAULT_UNKNOWN_KEY_RETRY_MS = 600_000
const UNKNOWN_KEY_RANGE = { min: 0, max: MAX_TTL_MS, unit: 'milliseconds' }
const RECOVERY_MS = 30 * 86_400_000
/** Discovery fetches a key document again after this long. */
const SHORT_WAIT_MS = 5000
const LONG_WAIT_MS = 60_000

const NOT_DUE = /* @__PURE__ */ new Fault(
  'clock_skew',
  'The job is genuine, but not due yet: try again later',
)

const checkOptions = /* @__PURE__ */ optionChecker<LeaseJobOptions>({
  check: CHECK_NAMES,
  leaseMs: ['ttlMs'],
  unknownKeyRetryMs: ['keyRetryMs', 'retryUnknownKeyMs'],
  recover: ['acceptExpired', 'allowExpired'],
})

/** A forger chooses the dates, so one far ahead earns no more retries than one long past. */
function unknownKeyWait(dates: JobDates, nowMs: number, windowMs: number): number | undefined {
  const ageMs = [nowMs - dates.signedAtMs, nowMs - dates.timestampMs].find((age) => Math.abs(age) < windowMs)
  if (ageMs === undefined) return undefined
  return Math.min(Math.max(Math.abs(ageMs), SHORT_WAIT_MS), LONG_WAIT_MS, windowMs - ageMs)
}

/** How long to wait before offering a job again, or `undefined` if the refusal is final. */
function waitFor(
  { code, retryable }: Rejection,
  dates: JobDates,
  nowMs: number,
  { leaseMs, unknownKeyRetryMs = DEFAULT_UNKNOWN_KEY_RETRY_MS }: LeaseJobOptions,
): number | undefined {
  // The key that verifies or decrypts the job may be on its way to this consumer.
  if (code === 'unknown_key' || code === 'invalid_key' || code === 'decrypt_failed')
    return unknownKeyWait(dates, nowMs, unknownKeyRetryMs)
  if (!retryable) return undefined
  if (code === 'in_progress') return leaseMs
  // Nothing is lost by waiting longer for a job that is not due.
  return Math.min(Math.max(dates.opensAtMs - nowMs, SHORT_WAIT_MS), LONG_WAIT_MS)
}

/**
 * Verifies a job from `signJob` and holds it for a handler. Unlike `binding.lease`, it honours `notBefore`, and says
 * when to offer a refused job again. Await the result.
 */
export function leaseJob(
  binding: BindingReceiver,
  receiver: Receiver,
  wire: Wire,
  options: LeaseJobOptions,
): MaybePromise<Leased | JobRejection> {
  checkOptions(options)
  const leaseMs = requireLease(options?.leaseMs)
  const { unknownKeyRetryMs, recover = false } = options
  const check = optionalFunction('check', options.check)
  if (unknownKeyRetryMs !== undefined)
    requireInteger('unknownKeyRetryMs', unknownKeyRetryMs, UNKNOWN_KEY_RANGE)
  requireBoolean('recover', recover)
  const pipeline = pipelineOf(receiver)
  const { decoder, now, rules } = pipeline.parts
  const { capability } = binding

  const decoded = decoder.decodeOne(wire)
  if (decoded instanceof Fault) return { ...pipeline.refuse(decoded), retryable: false }
  const { header } = decoded.envelope
  const { timestampMs } = header
  // A plain message's nonce follows no convention of ours.
  const delayedAtMs = capability === undefined ? undefined : readSigningTime(header)
  if (delayedAtMs instanceof Fault) return { ...pipeline.refuse(delayedAtMs), retryable: false }

  const startMs = now()
  const dates: JobDates = {
    signedAtMs: delayedAtMs ?? timestampMs,
    timestampMs,
    opensAtMs: delayedAtMs === undefined ? timestampMs - rules.maxClockSkewMs : timestampMs,
    expiresAtMs: timestampMs + (recover ? RECOVERY_MS : header.ttlMs),
  }
  const isEarly = startMs < dates.opensAtMs && dates.signedAtMs - startMs <= MAX_DELAY_MS
  const isRecoverable = recover && startMs >= timestampMs && startMs <= dates.expiresAtMs
  let isVerifiedEarly = false
  const jobRules: BindingRules = {
    capability,
    // A check runs once the signature is verified, and before the policy, which should see only a job that is due.
    check: isEarly ? () => ((isVerifiedEarly = true), NOT_DUE) : check,
    clockMs: isEarly || isRecoverable ? timestampMs : undefined,
    // A job that has waited may have outlived its key.
    signedAtMs: delayedAtMs !== undefined || isRecoverable ? Math.min(dates.signedAtMs, startMs) : undefined,
  }

  const leased = leaseDecoded(pipeline, decoded, jobRules, leaseMs, recover ? RECOVERY_MS : undefined)
  return andThen(leased, (result): Leased | JobRejection => {
    if (result.ok) return result
    const nowMs = now()
    const waitMs = isVerifiedEarly ? dates.opensAtMs - nowMs : waitFor(result, dates, nowMs, options)
    if (waitMs === undefined) return { ...result, retryable: false }
    // A wait must leave time for further attempts before the job expires.
    const longestMs = isVerifiedEarly ? waitMs : Math.floor((dates.expiresAtMs - nowMs) / 2)
    return { ...result, retryable: true, retryAfterMs: Math.max(1, Math.min(waitMs, longestMs)) }
  })
}
