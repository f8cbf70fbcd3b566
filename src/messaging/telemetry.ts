import type { RejectionCode } from '../errors.js'
import type { Reason } from '../internal/fault.js'
import { type MaybePromise, andThen, isPending } from '../internal/maybe-promise.js'
import type { Algorithm, Envelope, EnvelopeHeader } from '../kernel/envelope-model.js'
import type { Rejection, RejectionPhase } from './result.js'

/** How far a message has got: it was decoded, accepted, or refused in some way. */
export type TelemetryPhase = 'decoded' | 'accepted' | RejectionPhase

/**
 * What a receiver tells its `telemetry` hook of a message. Until the phase is `accepted`, `sender` and `messageId`
 * are only what the peer claims, at any length.
 */
export interface TelemetryEvent {
  phase: TelemetryPhase
  nowMs: number
  sender?: string
  messageId?: string
  alg?: Algorithm
  code?: RejectionCode
  reason?: string
}

/**
 * A hook that hears of each message that a receiver decodes, accepts or refuses. It is not awaited, and whatever it
 * throws or rejects with is dropped.
 */
export type Telemetry = (event: TelemetryEvent) => unknown

/** Run before the claim. It waits until the hook has room for the message, or gives the reason to refuse it. */
export type Hold = () => MaybePromise<Reason | undefined>

/** The message that an event is about. It is the same object in each of a message's events. */
export interface Subject {
  header: Pick<EnvelopeHeader, 'sender' | 'messageId' | 'nonce'>
}

const ignore = (): void => {}

// An audit log answers through these while a hook runs. So a user's hook can call the log's and drop its result, and
// events stay plain data.
let currentSubject: Subject | undefined
let currentHold: Hold | undefined

/** Hooks that are known to end in an audit log. */
export const auditHooks = /* @__PURE__ */ new WeakSet<Telemetry>()

/** The message whose event is being reported, if a hook is running. */
export const reportedSubject = (): Subject | undefined => currentSubject

/** Adds a `Hold` to the event that is being reported. */
export function addHold(hold: Hold): void {
  const earlier = currentHold
  currentHold = earlier ? () => andThen(earlier(), (reason) => reason ?? hold()) : hold
}

/** Gives a `Hold` if the event reached an audit log. */
export function report(
  telemetry: Telemetry,
  outcome: 'decoded' | 'accepted' | Rejection,
  nowMs: number,
  subject: Subject | undefined,
  alg: Algorithm | undefined,
): Hold | undefined {
  const event: TelemetryEvent =
    typeof outcome === 'string'
      ? { phase: outcome, nowMs }
      : { phase: outcome.phase, nowMs, code: outcome.code, reason: outcome.message }
  if (subject) {
    event.sender = subject.header.sender
    event.messageId = subject.header.messageId
  }
  if (alg) event.alg = alg
  // A hook may itself receive a message.
  const outerSubject = currentSubject
  const outerHold = currentHold
  currentSubject = subject
  currentHold = undefined
  try {
    const returned = telemetry(event)
    if (isPending(returned)) returned.then(undefined, ignore)
  } catch {
    // An observer must not change a verdict.
  }
  const hold = currentHold
  currentSubject = outerSubject
  currentHold = outerHold
  return hold
}

/** Gives a `Hold` if the hook ends in an audit log, which must have room before the message is claimed. */
export const reportDecoded = (telemetry: Telemetry, nowMs: number, envelope: Envelope): Hold | undefined =>
  report(telemetry, 'decoded', nowMs, envelope, envelope.signature?.alg)
