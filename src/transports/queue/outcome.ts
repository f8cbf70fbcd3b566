import type { Rejection } from '../../binding/index.js'

/** A job that will not be delivered again. It has no envelope: even one that is only `expired` may be forged. */
export interface DeadLetter {
  /** It is `retryable` if the job only ran out of attempts. */
  rejection: Rejection
  /** Text or bytes, in whatever form the broker gave it. */
  unverifiedBody: string | Uint8Array
  /** What `onMessage` threw on the last attempt. */
  error?: unknown
}

interface Success<Result> {
  ack: true
  /** What `onMessage` gave, unless that was `undefined`. */
  result?: Result
  /** Present if the handler was told that this may be a repeat. */
  mayBeRepeat?: true
}

/** What can come of both a delivery and a recovery. */
export type Attempt<Result> =
  | (Success<Result> & { status: 'handled' | 'duplicate' })
  /** The handler succeeded, but the store could not record that. */
  | (Success<Result> & { status: 'uncommitted'; error: unknown })
  | { ack: false; status: 'retry'; rejection: Rejection; retryAfterMs: number }
  /** `onMessage` or `onDeadLetter` threw. */
  | { ack: false; status: 'failed'; error: unknown }

/** What came of one delivery. Acknowledge the message if `ack` is true. Otherwise have the broker deliver it again. */
export type QueueOutcome<Result = unknown> =
  Attempt<Result> | { ack: true; status: 'dead_letter'; rejection: Rejection; error?: unknown }

/** What came of running a dead letter again. Delete the dead letter if `ack` is true. Otherwise keep it. */
export type RecoveryOutcome<Result = unknown> =
  Attempt<Result> | { ack: false; status: 'refused'; rejection: Rejection }
