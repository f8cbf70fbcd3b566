import { SealwireError } from '../../errors.js'
import type { Connection } from './connection.js'
import { notMaster, toStoreError } from './failures.js'
import type { Fence } from './fence.js'
import {
  type Marker,
  PAUSE_MS,
  changeOfServer,
  formatMarker,
  latestTime,
  newMarker,
  parseMarker,
  withServer,
} from './marker.js'
import { sleep } from './node-timers.js'
import { type MasterView, Replicas } from './replicas.js'
import { type ServerState, readState, replicationIdOf } from './server-state.js'
import { SharedTask } from './shared-task.js'

/** Each try that fails means that another node's write got in. */
const MARKER_ATTEMPTS = 16

/** What differs between the replay store and the revocation store. */
export interface LossRules {
  /** The marker's key, after the prefix. */
  markerName: string
  /** A script that tries, on one spare key, the commands that the store needs besides the marker's. */
  probe: string
  unsafePolicy: RegExp
  countsEvictions: boolean
  fence: Fence
  /** How far after a loss the fence is set. */
  fenceAheadMs: number
  onLoss(reason: string): void
}

/** Keeps this node's knowledge of one master, and that master's marker, up to date. */
export class Master {
  /** Why the last reading failed. */
  failure: SealwireError | undefined
  view: MasterView | undefined
  readonly key: string
  readonly reading = new SharedTask(() => this.#read())
  readonly replicas: Replicas
  readonly #slot: number
  readonly #connection: Connection
  readonly #rules: LossRules
  #connectionId: unknown
  /** When it was last seen with all of its replicas, by its own clock. */
  #wholeAtMs = 0
  #hasReportedLoss = false
  /** Until a new marker is stored and settled, no write may pass for unchanged. */
  #isUpdating = false

  constructor(connection: Connection, rules: LossRules, key: string, slot: number) {
    this.key = key
    this.#slot = slot
    this.#connection = connection
    this.#rules = rules
    this.replicas = new Replicas(connection, { key, slot }, () => this.view!)
  }

  /** What was left, at the last reading, of the pause that follows a loss. */
  get pauseLeftMs(): number {
    return this.view?.marker.followsLoss ? pauseLeft(this.view) : 0
  }

  /** Whether a script that gave this summary ran on the master as it was last read. */
  isUnchanged(summary: string): boolean {
    // The pause may have ended since that reading.
    if (this.pauseLeftMs > 0) return false
    const state = this.view?.state
    return !this.failure && !this.#isUpdating && summary === state?.summary && !this.#hasReconnected(state)
  }

  get hasReplicas(): boolean {
    const { state, marker } = this.view!
    return this.#connection.waitsForReplicas && state.hasInfo && marker.replicas.expected > 0
  }

  /** For after a write. When it resolves, the fence covers any loss that came before the write. */
  async confirm(summary: string): Promise<void> {
    if (!this.isUnchanged(summary)) await this.reading.joinNext()
    const replicationId = replicationIdOf(summary)
    if (replicationId !== this.view!.state.replicationId)
      throw new SealwireError('store_unavailable', 'Redis changed its master during the call')
    if (this.hasReplicas) await this.replicas.confirm(replicationId)
  }

  /** Rejects unless the master takes a write. */
  async tryWriting(): Promise<void> {
    const { state } = this.view!
    await readState(this.#connection, this.key, { marker: state.marker, after: state })
    await this.#connection.evaluate(this.#rules.probe, [`${this.key}:check`], [])
    await this.confirm(state.summary)
  }

  async #read(): Promise<void> {
    try {
      await this.#updateMarker()
      const waitMs = this.view!.marker.followsLoss ? 0 : pauseLeft(this.view!)
      if (waitMs > 0) {
        this.#isUpdating = true
        await sleep(waitMs)
        await this.#updateMarker()
      }
      this.failure = undefined
      this.#isUpdating = false
    } catch (cause) {
      throw (this.failure = toStoreError(cause))
    }
  }

  async #updateMarker(): Promise<void> {
    let write: { marker: string; after: ServerState } | undefined
    for (let attempt = 0; attempt < MARKER_ATTEMPTS; attempt++) {
      const connectionId = this.#connection.connectionId(this.#slot)
      const state = await this.#connection.repeatable(() => readState(this.#connection, this.key, write))
      this.#requireUsable(state)
      const stored = parseMarker(state.marker)
      // Our own write has recorded whatever we knew of.
      if (stored && state.marker === write?.marker) this.#adopt({ state, marker: stored }, connectionId)
      const marker = this.#nextMarker(stored, state)
      if (JSON.stringify(marker) === JSON.stringify(stored))
        return this.#adopt({ state, marker }, this.#connection.connectionId(this.#slot))
      write = { marker: formatMarker(marker), after: state }
      this.#isUpdating = true
    }
    throw new SealwireError('store_unavailable', 'Redis keeps changing')
  }

  #adopt(view: MasterView, connectionId: unknown): void {
    const { expected, answering } = view.marker.replicas
    // A new master may have another clock.
    if (view.marker.period !== this.view?.marker.period) this.#wholeAtMs = 0
    this.view = view
    this.#connectionId = connectionId
    this.#hasReportedLoss = false
    if (answering === expected) this.#wholeAtMs = view.state.nowMs
  }

  #requireUsable({ hasInfo, isReplica, policy }: ServerState): void {
    if (isReplica) throw notMaster()
    if (policy !== '' && this.#rules.unsafePolicy.test(policy))
      throw new SealwireError(
        'store_evicts',
        `Redis has maxmemory-policy ${policy}, under which it may drop keys early: set it to noeviction`,
      )
    if (!hasInfo && !this.#connection.trustsWithoutInfo)
      throw new SealwireError(
        'store_unverifiable',
        'Redis does not answer INFO in scripts, so a loss could go unnoticed: allow INFO, or set trustWithoutInfo',
      )
  }

  #hasReconnected({ hasInfo }: ServerState): boolean {
    return !hasInfo && !!this.view && this.#connection.connectionId(this.#slot) !== this.#connectionId
  }

  /** A loss that the stored marker does not yet tell of. */
  #unrecordedLoss(stored: Marker | undefined, state: ServerState): string | undefined {
    const known = this.view?.marker
    if (!stored) return known && 'it was emptied or replaced'
    if (this.#hasReconnected(state)) return 'the connection was replaced, and INFO is denied'
    const hasEvicted =
      this.failure?.code === 'store_evicts' && known && this.view!.state.evictedKeys !== state.evictedKeys
    // A store whose keys never expire ignores evictions, except after a policy that can reach those keys.
    if (hasEvicted && !this.#rules.countsEvictions) return 'it evicted keys'
    // Either a new node took an emptied Redis for a new one, or this is another Redis than the one that we used.
    const isForeign =
      known && known.period !== stored.period && (!stored.followsLoss || stored.startedAtMs < this.#wholeAtMs)
    return isForeign
      ? 'it was emptied or replaced'
      : changeOfServer(stored, state, this.#rules.countsEvictions)
  }

  #nextMarker(stored: Marker | undefined, state: ServerState): Marker {
    const { fence, fenceAheadMs, countsEvictions } = this.#rules
    const known = this.view?.marker
    const loss = this.#unrecordedLoss(stored, state)
    if (stored) fence.raise(stored.fence)
    if (loss || (known && known.period !== stored?.period)) {
      fence.raiseToOwnClaims(loss ? latestTime(state.nowMs) + fenceAheadMs : -1)
      if (!this.#hasReportedLoss) this.#rules.onLoss(loss ?? 'another node noticed it first')
      this.#hasReportedLoss = true
    }
    const marker = stored && !loss ? stored : newMarker(state, stored ?? known)
    const current = this.replicas.withoutLongMissing(withServer(marker, state, countsEvictions), state)
    // Slots move between the masters of a Cluster, so each master keeps the fence of all.
    return { ...current, fence: fence.dates }
  }
}

function pauseLeft({ marker, state }: MasterView): number {
  const leftMs = marker.pausedUntilMs - state.nowMs
  // More than a whole pause means that Redis's clock was set back.
  return leftMs > 0 && leftMs <= PAUSE_MS ? leftMs : 0
}
