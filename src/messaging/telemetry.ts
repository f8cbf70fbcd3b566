import type { RejectionCode } from '../errors.js'
import type { Reason } from '../internal/fault.js'
import { type MaybePromise, isPending } from '../internal/maybe-promise.js'
import type { Algorithm, Envelope } from '../kernel/envelope-model.js'
import type { Rejection, RejectionPhase } from './result.js'

export type TelemetryPhase = 'decoded' | 'accepted' | RejectionPhase

/** Until the phase is `accepted`, `sender` and `messageId` are only what the peer claims, at any length. */
export interface TelemetryEvent {
  phase: TelemetryPhase
  nowMs: number
  sender?: string
  messageId?: string
  alg?: Algorithm
  code?: RejectionCode
  reason?: string
}

/** It is not awaited, and whatever it throws or rejects with is dropped. */
export type Telemetry = (event: TelemetryEvent) => unknown

const ignore = (): void => {}

export function report(
  telemetry: Telemetry,
  outcome: 'decoded' | 'accepted' | Rejection,
  nowMs: number,
  envelope: Envelope | undefined,
  alg: Algorithm | undefined,
): void {
  const event: TelemetryEvent =
    typeof outcome === 'string'
      ? { phase: outcome, nowMs }
      : { phase: outcome.phase, nowMs, code: outcome.code, reason: outcome.message }
  if (envelope) {
    event.sender = envelope.header.sender
    event.messageId = envelope.header.messageId
  }
  if (alg) event.alg = alg
  try {
    const returned = telemetry(event)
    if (isPending(returned)) returned.then(undefined, ignore)
  } catch {
    // An observer must not change a verdict.
  }
}

/** Run before the claim. It waits until the hook has room for the message, or gives the reason to refuse it. */
export type Hold = () => MaybePromise<Reason | undefined>

/** Gives a `Hold` if the hook cannot record an accepted message now. */
export function reportDecoded(telemetry: Telemetry, nowMs: number, envelope: Envelope): Hold | undefined {
  report(telemetry, 'decoded', nowMs, envelope, envelope.signature?.alg)
  return undefined
}
