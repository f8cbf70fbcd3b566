// The pipeline with a lease as its last step. It stands apart so that a plain receiver does not bundle it.
import type { Decoded } from '../envelope/batch.js'
import { expiryFault } from '../envelope/validate.js'
import { Fault } from '../internal/fault.js'
import { type MaybePromise, andThen } from '../internal/maybe-promise.js'
import type { BindingRules } from './checks.js'
import { leaseEntry } from './claim.js'
import type { HeldLease } from './held-lease.js'
import { type Pipeline, entryOf } from './pipeline.js'
import type { Accepted, Rejection } from './result.js'

/** An accepted message that can be delivered again unless it is committed. */
export interface Leased extends Accepted, HeldLease {}

/** `longerTtlMs` replaces the message's own life: it is accepted, and remembered, for that long. */
export function leaseDecoded(
  pipeline: Pipeline,
  decoded: Decoded,
  rules: BindingRules,
  leaseMs: number,
  longerTtlMs?: number,
): MaybePromise<Leased | Rejection> {
  const { store, now } = pipeline.parts
  const { envelope } = decoded
  const header = longerTtlMs === undefined ? envelope.header : { ...envelope.header, ttlMs: longerTtlMs }
  return andThen(pipeline.authenticate(decoded, rules, now()), (verdict) => {
    const nowMs = now()
    const fault = verdict ?? expiryFault(header, nowMs)
    if (fault) return pipeline.reject(fault, envelope, nowMs)
    // The store forgets a message that has expired, and may do so while it is being asked.
    const isForgotten = (): boolean =>
      longerTtlMs !== undefined && expiryFault(envelope.header, Math.max(nowMs, now())) !== undefined
    return andThen(leaseEntry(store, entryOf(header), nowMs, { leaseMs, now, isForgotten }), (held) => {
      if (held instanceof Fault) return pipeline.reject(held, envelope, nowMs)
      pipeline.conclude(undefined, decoded, nowMs)
      const { mayBeRepeat, run, commit, release } = held
      return { ok: true, envelope, mayBeRepeat, run, commit, release }
    })
  })
}
