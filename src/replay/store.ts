import type { MaybePromise } from '../internal/maybe-promise.js'

/**
 * What a replay store remembers of one verified message. The three texts, each of at most 1,024 characters, identify
 * it.
 */
export interface ReplayEntry {
  readonly sender: string
  readonly messageId: string
  readonly nonce: string
  /**
   * The message's own date. A store that has lost claims compares it with the time of the loss, to tell whether it
   * may have accepted the message before. Receivers always give it. Without it, the message counts as a day old.
   */
  readonly timestampMs?: number
  /** The last instant at which the message could be accepted. A store holds it through that instant. */
  readonly expiresAtMs: number
}

/** A claim that lapses unless it is committed, so that a consumer that dies loses no message. */
export interface Lease {
  /** Random, and unique to this claim. */
  readonly token: string
  /** The last instant at which the lease holds. */
  readonly untilMs: number
}

/**
 * A replay store's answer to a claim.
 *
 * - `claimed`: the message is new, and now this caller's.
 * - `replayed`: it was committed before.
 * - `leased`: someone is handling it now.
 * - `uncertain`: it may have been accepted, and the store will never know. Only a claim without a lease gets this.
 * - `claimed_uncertain`: the lease is now this caller's, but the message may have been handled before.
 * - `full`, `unavailable`: the store cannot take it or cannot tell; it may be offered again.
 */
export type ClaimStatus =
  'claimed' | 'replayed' | 'leased' | 'uncertain' | 'claimed_uncertain' | 'full' | 'unavailable'

/**
 * Remembers the messages that a receiver has accepted, so that it can refuse copies. Of any number of claims to one
 * entry, however concurrent, at most one gets `claimed`.
 */
export interface ReplayStore {
  /** Without a lease, claims and commits in one step. A throw counts as `unavailable`. */
  claim(entry: ReplayEntry, nowMs: number, lease?: Lease): MaybePromise<ClaimStatus>
  /** Marks the entry as handled until it expires, even if the lease has lapsed. Throws if that cannot be stored. */
  commit(entry: ReplayEntry, nowMs: number, lease: Lease): MaybePromise<void>
  /**
   * Extends a lease to its new `untilMs`, and gives `true`, if its token still holds the entry. Gives `false` if the
   * entry was committed, released or taken over. Throws if it cannot tell. Without this method, leases are not renewed.
   */
  renew?(entry: ReplayEntry, nowMs: number, lease: Lease): MaybePromise<boolean>
  /** Frees the entry, if this lease still holds it. Never undoes a commit or another's lease. */
  release(entry: ReplayEntry, nowMs: number, lease: Lease): MaybePromise<void>
}
