import type { RejectionCode } from '../errors.js'
import type { Reason } from '../internal/fault.js'
import type { Envelope } from '../kernel/envelope-model.js'

/** The broad kind of a refusal, in 7h3's words. A rejection's `code` says more. */
export type RejectionPhase =
  | 'rejected_clock_skew'
  | 'rejected_validation'
  | 'rejected_replay'
  | 'rejected_missing_signature'
  | 'rejected_missing_material'
  | 'rejected_bad_signature'

/** The result for a message that passed every check. */
export interface Accepted {
  ok: true
  envelope: Envelope
}

/** The result for a message that was refused. It holds nothing of the message, which is unverified. */
export interface Rejection {
  ok: false
  phase: RejectionPhase
  code: RejectionCode
  message: string
  /** Whether the cause is temporary, so that the same bytes should be offered again. */
  retryable: boolean
}

/** A receiver's verdict on one message. Test `ok` to tell which. */
export type ReceiveResult = Accepted | Rejection

const PHASES: Partial<Record<RejectionCode, RejectionPhase>> = {
  clock_skew: 'rejected_clock_skew',
  missing_signature: 'rejected_missing_signature',
  unknown_key: 'rejected_missing_material',
  invalid_key: 'rejected_missing_material',
  key_lookup_failed: 'rejected_missing_material',
  bad_signature: 'rejected_bad_signature',
  replayed: 'rejected_replay',
  possibly_replayed: 'rejected_replay',
  nonce_required: 'rejected_replay',
  audit_unavailable: 'rejected_replay',
  in_progress: 'rejected_replay',
  store_full: 'rejected_replay',
  store_unavailable: 'rejected_replay',
}

const RETRYABLE: readonly RejectionCode[] = [
  'key_lookup_failed',
  'in_progress',
  'store_full',
  'store_unavailable',
  'audit_unavailable',
]

export function toRejection({ code, message }: Reason): Rejection {
  return {
    ok: false,
    phase: Object.hasOwn(PHASES, code) ? PHASES[code]! : 'rejected_validation',
    code,
    message,
    retryable: RETRYABLE.includes(code),
  }
}
