// A replica that is promoted stops answering its old master. So a master that waits for every replica that it has
// had accepts nothing once it has been replaced.
import { SealwireError } from '../../errors.js'
import type { OwnClient } from './client.js'
import type { Connection } from './connection.js'
import { isStillMaster } from './election.js'
import { notMaster } from './failures.js'
import type { Marker } from './marker.js'
import { type Replication, type ServerState, parseReplication } from './server-state.js'
import { SharedTask } from './shared-task.js'

/** Sentinel needs a few seconds to name a replica that it has promoted. */
export const MISSING_REPLICA_WAIT_MS = 5000
/** Shorter than the pause with which a new master starts, so that the two never accept at the same time. */
const ELECTION_HOLDS_MS = 1000
/** By then Sentinel and a Cluster, on their default settings, no longer promote the replica. */
const FORGET_REPLICA_AFTER_MS = 300_000

const READ = `return redis.call('INFO', 'replication')`
/** `WAIT` covers only what came before its own connection's last write. */
const WRITE_AND_READ = `redis.call('APPEND', KEYS[1], '') ${READ}`

export interface MasterView {
  state: ServerState
  marker: Marker
}

/** What the master said before and after a `WAIT`. */
interface Progress {
  before: Replication
  after: Replication
}

const notReplicated = (reason: string): SealwireError =>
  new SealwireError('store_not_replicated', `Redis may be failing over: ${reason}`)

/** The replicas of one master. */
export class Replicas {
  readonly #connection: Connection
  readonly #place: { key: string; slot: number }
  readonly #view: () => MasterView
  readonly #waiting = new SharedTask(() => this.#wait())
  readonly #election = new SharedTask(() => this.#elect())
  /** `WAIT` blocks its connection, so it never goes through the user's. */
  #client: OwnClient | undefined
  /** The master that `#client` was last seen to lead to. */
  #leadsTo = ''
  #elected = { replicationId: '', until: 0 }

  constructor(connection: Connection, place: { key: string; slot: number }, view: () => MasterView) {
    this.#connection = connection
    this.#place = place
    this.#view = view
  }

  /** Rejects unless all that the master has taken so far is safe from a second master. */
  async confirm(replicationId: string): Promise<void> {
    const { state, marker } = this.#view()
    const { expected, answering, missingSinceMs } = marker.replicas
    if (answering < expected) {
      if (state.nowMs < missingSinceMs + MISSING_REPLICA_WAIT_MS)
        throw notReplicated(`${answering} of its ${expected} replicas answer`)
      if (!this.#isElected(replicationId) && (await this.#election.joinNext()) !== replicationId)
        throw notReplicated('a replica is missing, and nothing confirms that this is still the master')
    }
    if (answering === 0) return
    const { before, after } = await this.#waiting.joinNext()
    if (before.replicationId !== replicationId || after.replicationId !== replicationId) {
      this.close()
      throw notMaster()
    }
    // The offsets decide, and not the reply to `WAIT`, which is wrong if a client sends it again after reconnecting.
    const reached = after.replicaOffsets.filter((offset) => offset >= before.offset).length
    if (reached < answering) throw notReplicated(`a write reached ${reached} of its ${answering} replicas`)
    this.#leadsTo = replicationId
  }

  /** Whether `evaluateAndWait` can be used. */
  get areAllInReach(): boolean {
    const { state, marker } = this.#view()
    const { expected, answering } = marker.replicas
    return (
      this.#client?.mayResend === false && this.#leadsTo === state.replicationId && answering === expected
    )
  }

  /**
   * Sends a script and its `WAIT` together, which saves a round trip. The script's reply must start with the server's
   * summary. Gives nothing if the connection failed, though the script may have run.
   */
  async evaluateAndWait(script: string, keys: string[], values: string[]): Promise<unknown[] | undefined> {
    const client = this.#client!
    const { state, marker } = this.#view()
    const { expected } = marker.replicas
    let replies: unknown[]
    try {
      replies = await this.#connection.inTime(
        Promise.all([client.evaluate(script, keys, values), client.wait(expected, this.#waitMs)]),
      )
    } catch (error) {
      if (this.#client === client) this.close()
      if ((error as SealwireError).code === 'timeout') throw error
      return undefined
    }
    const [reply, reached] = replies as [unknown[], unknown]
    if (String(reply[0]) !== state.summary) this.#leadsTo = ''
    if (Number(reached) >= expected) return reply
    this.#leadsTo = ''
    throw notReplicated(`a write reached ${Number(reached)} of its ${expected} replicas`)
  }

  /** The marker, without replicas that have been missing for long while the master kept its place. */
  withoutLongMissing(marker: Marker, state: ServerState): Marker {
    const { replicas } = marker
    const isLongAgo =
      state.nowMs > Math.max(replicas.missingSinceMs, marker.startedAtMs) + FORGET_REPLICA_AFTER_MS
    if (!isLongAgo || !this.#isElected(state.replicationId)) return marker
    return { ...marker, replicas: { ...replicas, expected: replicas.answering } }
  }

  close(): void {
    if (this.#client) this.#connection.close(this.#client)
    this.#client = undefined
    this.#leadsTo = ''
  }

  get #waitMs(): number {
    return Math.ceil(Math.min(this.#connection.timeoutMs * 0.7, MISSING_REPLICA_WAIT_MS))
  }

  #isElected(replicationId: string): boolean {
    return this.#elected.replicationId === replicationId && performance.now() < this.#elected.until
  }

  async #elect(): Promise<string | undefined> {
    const { state, marker } = this.#view()
    const { replicationId } = state
    // A master that was restarted, and not promoted, may have been replaced while it was down.
    const sinceMs = Math.max(marker.replicas.missingSinceMs, state.wasPromoted ? 0 : marker.startedAtMs)
    const missingForMs = state.nowMs - sinceMs
    const until = performance.now() + ELECTION_HOLDS_MS
    if (!(await isStillMaster(this.#connection, this.#place, { replicationId, missingForMs })))
      return undefined
    this.#elected = { replicationId, until }
    return replicationId
  }

  /** A connection that we kept may have been dropped while idle, or lead to a former master. */
  async #wait(): Promise<Progress> {
    if (!this.#client) return this.#waitOnce()
    try {
      const progress = await this.#waitOnce()
      if (progress.after.replicationId === this.#view().state.replicationId) return progress
    } catch (error) {
      if ((error as SealwireError).code === 'timeout') throw error
    }
    this.close()
    return this.#waitOnce()
  }

  async #waitOnce(): Promise<Progress> {
    const { key, slot } = this.#place
    const client = (this.#client ??= await this.#connection.open(slot))
    try {
      const [before, , after] = await this.#connection.inTime(
        Promise.all([
          client.evaluate(WRITE_AND_READ, [key], []),
          client.wait(this.#view().marker.replicas.answering, this.#waitMs),
          client.evaluate(READ, [], []),
        ]),
      )
      return { before: parseReplication(String(before)), after: parseReplication(String(after)) }
    } catch (error) {
      this.close()
      throw error
    }
  }
}
