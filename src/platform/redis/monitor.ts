import { SealwireError } from '../../errors.js'
import { backgroundTimer, sleep } from '../../internal/deadline.js'
import type { Connection } from './connection.js'
import { isNoteworthy, notMaster } from './failures.js'
import { NEW_STORE_WAIT_MS } from './marker.js'
import { type LossRules, Master } from './master.js'
import { MISSING_REPLICA_WAIT_MS } from './replicas.js'
import { readState, replicationIdOf } from './server-state.js'
import { SharedTask } from './shared-task.js'
import { hashTagOf, lastSlots, slotOf, suffixForSlot } from './slots.js'

const WATCH_INTERVAL_MS = 300
/** A replica that freezes takes some seconds more to count as missing. */
const CHECK_WAITS_FOR_REPLICA_MS = 2 * MISSING_REPLICA_WAIT_MS
/** Failures that another connection cannot cure. */
const SETUP_FAULTS: readonly string[] = ['store_evicts', 'store_unverifiable', 'unsupported_store']

const isSetupFault = (error?: SealwireError): boolean => SETUP_FAULTS.includes(error?.code ?? '')

/** Watches every master for losses, from the store's first use until its client is closed. */
export class Monitor {
  readonly #connection: Connection
  readonly #rules: LossRules
  /** By the slot of their marker. Without a Cluster there is one. */
  readonly #masters = new Map<number, Master>()
  readonly #opening = new SharedTask(() => this.#readAll())
  readonly #recovery = new SharedTask(() => this.#recover())
  #isOpen = false
  #isWatching = false
  /** The failure of a call since the last round of watching. */
  #recentFailure: SealwireError | undefined
  #reportedCode = ''
  /** Without `INFO`, only a write that fails shows this. */
  #isOnReplica = false

  constructor(connection: Connection, rules: LossRules) {
    this.#connection = connection
    this.#rules = rules
  }

  /** The one master, unless this is a Cluster. */
  get soleMaster(): Master | undefined {
    return this.#connection.commands.cluster ? undefined : this.#masters.get(0)
  }

  /** Whether Redis is set up in a way that no store may rely on. */
  get hasSetupFault(): boolean {
    for (const { failure } of this.#masters.values()) if (isSetupFault(failure)) return true
    return false
  }

  get isPaused(): boolean {
    return [...this.#masters.values()].some((master) => !master.failure && master.pauseLeftMs > 0)
  }

  /**
   * If not, wait for `prepare`. A client keeps every unanswered command, without limit, so nothing is sent to a master
   * that is failing. A Cluster is the exception, where one dead master would then stop the others.
   */
  get isReady(): boolean {
    if (!this.#isOpen || !this.#isWatching) return false
    return this.#connection.commands.cluster ? !this.hasSetupFault : !this.soleMaster!.failure
  }

  prepare(): Promise<void> {
    if (!this.#isWatching) Monitor.#watchLater(new WeakRef(this), this.#connection, WATCH_INTERVAL_MS)
    this.#isWatching = true
    // Each caller waits by itself, since a reading that is under way may be close to its deadline.
    return this.#connection.whenConnected(() => this.#opening.join())
  }

  /** Rejects unless every master takes a write, and is set up safely. */
  async check(): Promise<void> {
    // A node that starts just after a replica has left should wait, and not crash.
    const deadline = performance.now() + CHECK_WAITS_FOR_REPLICA_MS
    for (;;) {
      try {
        return await this.#connection.inTime(this.#tryEveryMaster(), NEW_STORE_WAIT_MS)
      } catch (error) {
        if ((error as SealwireError).code !== 'store_not_replicated' || performance.now() >= deadline)
          throw error
      }
      await sleep(WATCH_INTERVAL_MS)
    }
  }

  /** Confirms the writes of the scripts that gave these summaries. Gives whether a loss is too recent to accept. */
  async confirm(summaries: string[]): Promise<{ isPaused: boolean }> {
    const masters = await Promise.all(
      [...new Set(summaries)].map(async (summary) => {
        const candidates = await this.#mastersOf(replicationIdOf(summary))
        await Promise.all(candidates.map((master) => master.confirm(summary)))
        return candidates
      }),
    )
    return { isPaused: masters.flat().some((master) => master.pauseLeftMs > 0) }
  }

  /** Reads the master that gave this summary again, without waiting for its replicas. */
  async refresh(summary: string): Promise<{ isPaused: boolean }> {
    const masters = await this.#mastersOf(replicationIdOf(summary))
    await Promise.all(masters.map((master) => master.isUnchanged(summary) || master.reading.joinNext()))
    return { isPaused: masters.some((master) => master.pauseLeftMs > 0) }
  }

  noteFailure(error: SealwireError): void {
    this.#recentFailure = error
    if (this.soleMaster && error.code === 'timeout') this.soleMaster.failure ??= error
    this.#connection.report(error)
  }

  async #tryEveryMaster(): Promise<void> {
    await this.prepare()
    await Promise.all(
      [...this.#masters.values()].map((master) => master.reading.joinNext().then(() => master.tryWriting())),
    )
  }

  /** Without `INFO` every id is empty, and any master may be the one. */
  async #mastersOf(replicationId: string): Promise<Master[]> {
    if (this.soleMaster) return [this.soleMaster]
    const find = (): Master[] =>
      [...this.#masters.values()].filter(
        ({ view }) => !replicationId || view?.state.replicationId === replicationId,
      )
    if (find().length === 0) await this.#opening.joinNext()
    if (find().length > 0) return find()
    throw new SealwireError('store_unavailable', 'Redis changed its master during the call')
  }

  async #readAll(): Promise<void> {
    const { cluster } = this.#connection.commands
    this.#findMasters()
    const masters = [...this.#masters.values()]
    await Promise.allSettled(masters.map((master) => master.reading.join()))
    const failures = masters.flatMap(({ failure }) => failure ?? [])
    const fault = failures.find(isSetupFault)
    if (fault) throw fault
    if (masters.every(({ view }) => !view) || (!cluster && failures[0]))
      throw failures[0] ?? new SealwireError('store_unavailable', 'The Cluster has no masters')
    this.#isOpen = true
  }

  #findMasters(): void {
    const { keyPrefix, commands } = this.#connection
    const { cluster } = commands
    const name = keyPrefix + this.#rules.markerName
    const fullName = (cluster?.keyPrefix ?? '') + name
    // A hash tag in the prefix puts every key in one slot.
    const isSpread = cluster !== undefined && hashTagOf(fullName) === undefined
    const slots = isSpread ? lastSlots(cluster) : [cluster ? slotOf(fullName) : 0]
    // A client that is reconnecting may know of no slots, which is no reason to forget the masters.
    if (slots.length === 0) return
    for (const slot of slots) {
      if (this.#masters.has(slot)) continue
      const key = isSpread ? name + suffixForSlot(fullName, slot) : name
      this.#masters.set(slot, new Master(this.#connection, this.#rules, key, slot))
    }
    for (const [slot, master] of this.#masters) if (!slots.includes(slot)) this.#retire(slot, master)
  }

  /** One last reading, so that a loss just before a slot moved is not missed. */
  #retire(slot: number, master: Master): void {
    const forget = (): void => {
      master.replicas.close()
      if (this.#masters.get(slot) === master) this.#masters.delete(slot)
    }
    master.reading.join().then(forget, () => master.view || forget())
  }

  /** Holds the monitor weakly, so that a store that is no longer used stops watching. */
  static #watchLater(reference: WeakRef<Monitor>, connection: Connection, delayMs: number): void {
    backgroundTimer(() => {
      const monitor = reference.deref()
      if (monitor && !connection.commands.isClosed())
        return Monitor.#watchLater(reference, connection, monitor.#watch())
      if (monitor) monitor.#isWatching = false
      connection.closeAll()
    }, delayMs)
  }

  /** Starts a round, and gives the time until the next. It waits for no master, since one may be dead. */
  #watch(): number {
    if (this.#isOpen || !this.#connection.commands.cluster) this.#findMasters()
    const masters = [...this.#masters.values()]
    const failure = this.#recentFailure
    this.#recentFailure = undefined
    if (failure && failure.code !== 'store_full') this.#tryRecovery(failure)
    for (const master of masters)
      master.reading.join().then(
        () => (this.#reportedCode = ''),
        (error: SealwireError) => {
          if (isNoteworthy(error) && error.code !== this.#reportedCode) this.#connection.report(error)
          this.#reportedCode = error.code
          this.#tryRecovery(error)
        },
      )
    if (this.#connection.isReconnecting) this.#tryRecovery()
    const pauses = masters.map((master) => (master.failure ? 0 : master.pauseLeftMs - WATCH_INTERVAL_MS))
    return Math.min(WATCH_INTERVAL_MS, ...pauses.filter((leftMs) => leftMs > 0))
  }

  #tryRecovery(failure?: SealwireError): void {
    if (failure?.code === 'store_not_master') this.#isOnReplica = true
    if (this.soleMaster && !isSetupFault(failure)) this.#recovery.join().catch(() => {})
  }

  /** Moves to a new connection if that reaches a working master, and the one in use does not. */
  async #recover(): Promise<void> {
    const master = this.soleMaster!
    const client = await this.#connection.open(0)
    const state = await this.#connection.inTime(readState(client, master.key)).catch(() => undefined)
    const isAnother = state?.replicationId !== master.view?.state.replicationId
    const isDown = master.failure !== undefined || this.#isOnReplica || this.#connection.isReconnecting
    this.#isOnReplica = false
    if (!state || state.isReplica || !(isAnother || isDown)) return this.#connection.close(client)
    if (!isDown) this.#connection.report(notMaster())
    this.#connection.substitute(client)
    await master.reading.joinNext()
  }
}
