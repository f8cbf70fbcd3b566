import { Fault, type Reason } from '../internal/fault.js'
import { type MaybePromise, andThen, isPending } from '../internal/maybe-promise.js'
import { optionChecker } from '../internal/option-names.js'
import { type Clock, checkedClock, optionalFunction } from '../internal/options.js'
import { randomHex } from '../internal/random.js'
import { claimEntry, leaseEntry, requireLease, requireReplayStore } from '../messaging/claim.js'
import type { HeldLease } from '../messaging/held-lease.js'
import { type Rejection, toRejection } from '../messaging/result.js'
import { type Hold, type Subject, type Telemetry, auditHooks, report } from '../messaging/telemetry.js'
import type { ReplayEntry, ReplayStore } from '../replay/store.js'

/** What `createReplayGuard` takes. Each option means what it does for a receiver. */
export interface ReplayGuardOptions {
  replayCache: ReplayStore
  telemetry?: Telemetry | undefined
  /** The clock, in Unix milliseconds. Default `Date.now`. */
  now?: Clock | undefined
}

/**
 * Refuses replays of messages that you have verified yourself. `nowMs` is the time at which you found that the entry
 * had not expired.
 */
export interface ReplayGuard {
  /** Uses up an entry. Gives `undefined` if it was new. Await the result. */
  claim(entry: ReplayEntry, nowMs: number): MaybePromise<Rejection | undefined>
  /** Holds an entry for a handler. Call `commit` after success, or `release` after a failure. */
  lease(entry: ReplayEntry, nowMs: number, leaseMs: number): Promise<({ ok: true } & HeldLease) | Rejection>
  /** Stores a fact about a message, such as the id that it came under. Telemetry hears nothing. Rejects if the store fails. */
  remember(entry: ReplayEntry): Promise<void>
  /** Says whether an entry was remembered, and does not use it up. Gives a rejection if the store cannot tell. */
  recall(entry: ReplayEntry): Promise<boolean | Rejection>
  /** Refuses a message that failed your own checks. Telemetry hears of it. */
  refuse(reason: Reason): Rejection
}

const checkOptions = /* @__PURE__ */ optionChecker<ReplayGuardOptions>({
  replayCache: ['replayStore', 'store'],
  telemetry: [],
  now: ['clock'],
})

/** For a lease that is given back at once. */
const BRIEF_LEASE_MS = 1000

/** A store would forget such an entry at once, and accept it again. */
const expired = (): Fault => new Fault('expired', 'The entry has expired (both times are in milliseconds)')

const expiredWhileWaiting = (): Fault =>
  new Fault('audit_unavailable', 'The message expired while it waited for the audit log: send it again')

/**
 * Makes a replay check, with a receiver's codes and telemetry, for a scheme that signs something other than
 * envelopes.
 */
export function createReplayGuard(options: ReplayGuardOptions): ReplayGuard {
  checkOptions(options)
  const store = requireReplayStore(options?.replayCache)
  const telemetry = optionalFunction('telemetry', options.telemetry)
  const now = checkedClock(options.now)

  /** Only a hook that ends in an audit log hears of `decoded`. A user's own is found out at its first event. */
  function tell(outcome: 'decoded' | 'accepted' | Rejection, subject?: Subject): Hold | undefined {
    const hold = telemetry && report(telemetry, outcome, now(), subject, undefined)
    if (hold) auditHooks.add(telemetry)
    return hold
  }

  function refuse(reason: Reason, subject?: Subject): Rejection {
    const rejection = toRejection(reason)
    tell(rejection, subject)
    return rejection
  }

  /** Waits for room in the audit log, if there is one. Gives the time to claim at, or the reason to refuse. */
  function awaitAudit(subject: { header: ReplayEntry }, nowMs: number): MaybePromise<number | Reason> {
    const verdict = telemetry && auditHooks.has(telemetry) ? tell('decoded', subject)?.() : undefined
    if (!isPending(verdict)) return verdict ?? nowMs
    return verdict.then((reason) => {
      const laterMs = now()
      // An entry that expired during the wait may already have left the store.
      return reason ?? (laterMs > subject.header.expiresAtMs ? expiredWhileWaiting() : laterMs)
    })
  }

  /** Refuses after all if the log lost the entry, which can happen before a hook is found out. */
  const accept = (subject: Subject): MaybePromise<Rejection | undefined> =>
    andThen(tell('accepted', subject)?.(), (reason) => reason && refuse(reason, subject))

  return {
    refuse: (reason) => refuse(reason),
    claim(entry, nowMs) {
      if (!(entry.expiresAtMs >= nowMs)) return refuse(expired())
      if (!telemetry) return andThen(claimEntry(store, entry, nowMs), (fault) => fault && toRejection(fault))
      const subject = { header: entry }
      return andThen(awaitAudit(subject, nowMs), (atMs) =>
        typeof atMs === 'number'
          ? andThen(claimEntry(store, entry, atMs), (fault) =>
              fault ? refuse(fault, subject) : accept(subject),
            )
          : refuse(atMs, subject),
      )
    },
    async lease(entry, nowMs, leaseMs) {
      requireLease(leaseMs)
      if (!(entry.expiresAtMs >= nowMs)) return refuse(expired())
      const subject = { header: entry }
      const atMs = await awaitAudit(subject, nowMs)
      if (typeof atMs !== 'number') return refuse(atMs, subject)
      const held = await leaseEntry(store, entry, atMs, { leaseMs, now })
      if (held instanceof Fault) return refuse(held, subject)
      const rejection = await accept(subject)
      if (rejection) await held.release()
      return rejection ?? { ok: true, ...held }
    },
    async remember(entry) {
      const nowMs = now()
      await store.commit(entry, nowMs, { token: randomHex(12), untilMs: nowMs })
    },
    async recall(entry) {
      // A store has no call that only reads.
      const held = await leaseEntry(store, entry, now(), { leaseMs: BRIEF_LEASE_MS, now })
      if (held instanceof Fault)
        return held.code === 'replayed' || (held.code !== 'in_progress' && refuse(held))
      await held.release()
      return false
    },
  }
}
