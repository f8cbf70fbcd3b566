import type { Rejection } from '../../binding/index.js'
import type { RejectionCode } from '../../errors.js'
import type { CallStatus } from './library.js'

export const OK = 0
export const INTERNAL = 13
const INVALID_ARGUMENT = 3
const DEADLINE_EXCEEDED = 4
const PERMISSION_DENIED = 7
const ABORTED = 10
const UNAVAILABLE = 14
const UNAUTHENTICATED = 16

/** The codes that a caller is told. None of them shows a stranger which keys exist. The statuses are 7h3's. */
const NAMED: Partial<Record<RejectionCode, number>> = {
  malformed: INVALID_ARGUMENT,
  too_large: INVALID_ARGUMENT,
  unsupported_version: DEADLINE_EXCEEDED,
  invalid_envelope: DEADLINE_EXCEEDED,
  clock_skew: DEADLINE_EXCEEDED,
  expired: DEADLINE_EXCEEDED,
  policy_denied: PERMISSION_DENIED,
  possibly_replayed: ABORTED,
}

/** Thrown by a step of a call, to end the call with this rejection. */
export class RejectionError extends Error {
  readonly rejection: Rejection

  constructor(rejection: Rejection) {
    super(rejection.message)
    this.rejection = rejection
  }
}

/** What a server tells its caller. */
export function requestStatus(error: unknown): CallStatus {
  if (!(error instanceof RejectionError))
    return { code: INTERNAL, details: '7h3: a message could not be read, written or signed' }
  const { code, retryable } = error.rejection
  if (retryable) return { code: UNAVAILABLE, details: '7h3: try again' }
  const named = NAMED[code]
  return named
    ? { code: named, details: `7h3: ${code}` }
    : { code: UNAUTHENTICATED, details: '7h3: request verification failed' }
}

/** What a client tells its own user. It is never UNAVAILABLE, which invites a retry of a call that has run. */
export function responseStatus(error: unknown): CallStatus {
  if (!(error instanceof RejectionError))
    return { code: INTERNAL, details: `7h3: ${error instanceof Error ? error.message : 'the call failed'}` }
  const { code, message } = error.rejection
  return { code: UNAUTHENTICATED, details: `7h3: response verification failed (${code}): ${message}` }
}
