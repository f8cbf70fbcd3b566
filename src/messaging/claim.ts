import { Fault } from '../internal/fault.js'
import { type MaybePromise, isPending } from '../internal/maybe-promise.js'
import { invalidArgument } from '../internal/options.js'
import type { ClaimStatus, Lease, ReplayEntry, ReplayStore } from '../replay/store.js'

const outage = (): Fault => new Fault('store_unavailable', 'The replay store is unavailable: try again')

function faultOf(status: ClaimStatus): Fault | undefined {
  if (status === 'claimed') return undefined
  if (status === 'replayed') return new Fault('replayed', 'Replay detected for sender/messageId/nonce')
  if (status === 'leased') return new Fault('in_progress', 'Another copy of this message is being handled')
  return status === 'full' ? new Fault('store_full', 'The replay store is full: try again later') : outage()
}

/** Gives nothing if the entry is now the caller's. Whatever else a store does, including throw, is a refusal. */
export function claimEntry(
  store: ReplayStore,
  entry: ReplayEntry,
  nowMs: number,
  lease?: Lease,
): MaybePromise<Fault | undefined> {
  try {
    const status = store.claim(entry, nowMs, lease)
    return isPending(status) ? status.then(faultOf, outage) : faultOf(status)
  } catch {
    return outage()
  }
}

export function requireReplayStore(store: ReplayStore | undefined): ReplayStore {
  if (typeof store?.claim === 'function') return store
  throw invalidArgument(
    'replayCache is required: createMemoryReplayStore() for one process, a shared store for several',
  )
}
