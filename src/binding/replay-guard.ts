import { Fault, type Reason } from '../internal/fault.js'
import { type MaybePromise, andThen } from '../internal/maybe-promise.js'
import { optionChecker } from '../internal/option-names.js'
import { type Clock, checkedClock, optionalFunction } from '../internal/options.js'
import {
  type HeldLease,
  claimEntry,
  leaseEntry,
  requireLease,
  requireReplayStore,
} from '../messaging/claim.js'
import { type Rejection, toRejection } from '../messaging/result.js'
import { type Telemetry, report } from '../messaging/telemetry.js'
import type { ReplayEntry, ReplayStore } from '../replay/store.js'

export interface ReplayGuardOptions {
  replayCache: ReplayStore
  telemetry?: Telemetry | undefined
  now?: Clock | undefined
}

/** A receiver's last step alone. `nowMs` is the time at which you found that the entry had not expired. */
export interface ReplayGuard {
  /** Uses up an entry. Gives `undefined` if it was new. Await the result. */
  claim(entry: ReplayEntry, nowMs: number): MaybePromise<Rejection | undefined>
  /** Holds an entry for a handler. Call `commit` after success, or `release` after a failure. */
  lease(entry: ReplayEntry, nowMs: number, leaseMs: number): Promise<({ ok: true } & HeldLease) | Rejection>
  /** Refuses a message that failed your own checks. Telemetry hears of it. */
  refuse(reason: Reason): Rejection
}

const checkOptions = /* @__PURE__ */ optionChecker<ReplayGuardOptions>({
  replayCache: ['replayStore', 'store'],
  telemetry: [],
  now: ['clock'],
})

/** A store would forget such an entry at once, and accept it again. */
const expiryFault = ({ expiresAtMs }: ReplayEntry, nowMs: number): Fault | undefined =>
  expiresAtMs >= nowMs
    ? undefined
    : new Fault('expired', 'The entry has expired (both times are in milliseconds)')

/** Replay protection, codes and telemetry for a scheme that signs something other than envelopes, as webhooks do. */
export function createReplayGuard(options: ReplayGuardOptions): ReplayGuard {
  checkOptions(options)
  const store = requireReplayStore(options?.replayCache)
  const telemetry = optionalFunction('telemetry', options.telemetry)
  const now = checkedClock(options.now)

  function tell<Outcome extends 'accepted' | Rejection>(outcome: Outcome): Outcome {
    if (telemetry) report(telemetry, outcome, now(), undefined, undefined)
    return outcome
  }
  const refuse = (reason: Reason): Rejection => tell(toRejection(reason))
  const conclude = (fault: Fault | undefined): Rejection | undefined =>
    fault ? refuse(fault) : void tell('accepted')

  return {
    refuse,
    claim: (entry, nowMs) => andThen(expiryFault(entry, nowMs) ?? claimEntry(store, entry, nowMs), conclude),
    async lease(entry, nowMs, leaseMs) {
      const held =
        expiryFault(entry, nowMs) ??
        (await leaseEntry(store, entry, nowMs, { leaseMs: requireLease(leaseMs), now }))
      if (held instanceof Fault) return refuse(held)
      tell('accepted')
      return { ok: true, ...held }
    },
  }
}
