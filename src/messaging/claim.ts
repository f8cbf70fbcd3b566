import { Fault } from '../internal/fault.js'
import { MAX_TTL_MS } from '../internal/limits.js'
import { type MaybePromise, isPending } from '../internal/maybe-promise.js'
import { type Clock, invalidArgument, requireInteger } from '../internal/options.js'
import { randomHex } from '../internal/random.js'
import type { ClaimStatus, Lease, ReplayEntry, ReplayStore } from '../replay/store.js'
import { type HeldLease, holdLease } from './held-lease.js'

const outage = (): Fault => new Fault('store_unavailable', 'The replay store is unavailable: try again')

export const possiblyReplayed = (): Fault =>
  new Fault('possibly_replayed', 'The message may have been accepted before: sign it again if that is safe')

function faultOf(status: ClaimStatus): Fault | undefined {
  if (status === 'claimed') return undefined
  if (status === 'replayed') return new Fault('replayed', 'Replay detected for sender/messageId/nonce')
  if (status === 'leased') return new Fault('in_progress', 'Another copy of this message is being handled')
  if (status === 'uncertain') return possiblyReplayed()
  return status === 'full' ? new Fault('store_full', 'The replay store is full: try again later') : outage()
}

/** Asks the store, and interprets its answer. An error counts as `unavailable`. */
function ask<T>(
  store: ReplayStore,
  entry: ReplayEntry,
  nowMs: number,
  lease: Lease | undefined,
  interpret: (status: ClaimStatus) => T,
): MaybePromise<T | Fault> {
  try {
    const status = store.claim(entry, nowMs, lease)
    return isPending(status) ? status.then(interpret, outage) : interpret(status)
  } catch {
    return outage()
  }
}

/** Gives `undefined` if the claim succeeded. Any other answer from the store, or an error, is a refusal. */
export const claimEntry = (
  store: ReplayStore,
  entry: ReplayEntry,
  nowMs: number,
): MaybePromise<Fault | undefined> => ask(store, entry, nowMs, undefined, faultOf)

export const requireLease = (leaseMs: unknown): number =>
  requireInteger('leaseMs', leaseMs, { max: MAX_TTL_MS, unit: 'milliseconds' })

interface LeaseTerms {
  leaseMs: number
  now: Clock
  /** Whether the store may have dropped an earlier claim as expired. */
  isForgotten?: () => boolean
}

/** Claims an entry for `leaseMs`. */
export function leaseEntry(
  store: ReplayStore,
  entry: ReplayEntry,
  nowMs: number,
  { leaseMs, now, isForgotten }: LeaseTerms,
): MaybePromise<HeldLease | Fault> {
  const lease = { token: randomHex(12), untilMs: nowMs + leaseMs }
  return ask(store, entry, nowMs, lease, (status) => {
    const mayBeRepeat = status === 'claimed_uncertain' || (status === 'claimed' && isForgotten?.() === true)
    const fault = mayBeRepeat ? undefined : faultOf(status)
    return fault ?? holdLease({ store, entry, lease, leaseMs, now }, mayBeRepeat)
  })
}

export function requireReplayStore(store: ReplayStore | undefined): ReplayStore {
  if (typeof store?.claim === 'function') return store
  throw invalidArgument(
    'replayCache is required: createMemoryReplayStore() for one process, a shared store for several',
  )
}
