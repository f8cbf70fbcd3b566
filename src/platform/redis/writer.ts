import type { SealwireError } from '../../errors.js'
import { randomHex } from '../../internal/random.js'
import type { Connection } from './connection.js'
import type { Master } from './master.js'
import type { Monitor } from './monitor.js'
import { afterThisTurn, lastInNextTurn } from './node-timers.js'
import { slotOf } from './slots.js'
import { type Found, WRITE_SCRIPT, type Write, readReply, spellWrites } from './write-script.js'

/** Starts the value of a claim that counts as accepted only once its batch has a receipt. */
export const TOKEN_PREFIX = 's1:'
/** Redis serves nobody else while a script runs. */
export const WRITES_PER_SCRIPT = 500
/** So many claims leave without waiting for the turn to end, so that Redis works on them while we verify the next. */
const EARLY_BATCH_CLAIMS = 32
const EARLY_BATCHES_IN_FLIGHT = 4

/** Nothing if the write took effect, the value that was found instead (empty if none), or why there is no telling. */
export type Outcome = undefined | string | SealwireError

/** `isPaused` says that a loss is so recent that other nodes may still move the fence. */
export type Settle = (outcome: Outcome, isPaused: boolean) => void

export interface WriterHooks {
  /** A write was answered after its caller had been told of a failure. */
  onLateReply(write: Write): void
  /** Every write of a batch has been settled. */
  onSettled(token: string): void
}

interface Batch {
  writes: Write[]
  settles: Settle[]
}

interface Sent {
  /** Of the servers that ran the scripts. */
  summaries: string[]
  /** If the replicas have been waited for: the summary of the master whose replicas were counted. */
  replicatedAs?: string
}

interface Result {
  found: Found
  isPaused: boolean
}

const newBatch = (): Batch => ({ writes: [], settles: [] })
const needsConfirming = ({ action }: Write): boolean => action === 'claim' || action === 'renew'

/** Sends writes in batches, and answers a claim only once the master that took it is known to be sound. */
export class Writer {
  readonly #connection: Connection
  readonly #monitor: Monitor
  readonly #hooks: WriterHooks
  #queue = newBatch()
  #queuedClaims = 0
  #isFlushDue = false
  #inFlight = 0
  readonly #answered: (() => void)[] = []

  constructor(connection: Connection, monitor: Monitor, hooks: WriterHooks) {
    this.#connection = connection
    this.#monitor = monitor
    this.#hooks = hooks
  }

  send(write: Write, settle: Settle): void {
    this.#queue.writes.push(write)
    this.#queue.settles.push(settle)
    const isFull = write.action === 'claim' && ++this.#queuedClaims >= EARLY_BATCH_CLAIMS
    if (isFull && this.#inFlight < EARLY_BATCHES_IN_FLIGHT) return this.#flush()
    if (this.#isFlushDue) return
    this.#isFlushDue = true
    afterThisTurn(() => {
      this.#isFlushDue = false
      this.#flush()
    })
  }

  run(write: Write): Promise<Outcome> {
    return new Promise((resolve) => this.send(write, resolve))
  }

  #flush(): void {
    const queue = this.#queue
    if (queue.writes.length === 0) return
    this.#queue = newBatch()
    this.#queuedClaims = 0
    for (const { writes, settles } of this.#byMaster(queue))
      for (
        let start = 0, end = WRITES_PER_SCRIPT;
        start < writes.length;
        start = end, end += WRITES_PER_SCRIPT
      )
        void this.#runBatch({ writes: writes.slice(start, end), settles: settles.slice(start, end) })
  }

  /** A batch fails as a whole, so one dead master of a Cluster must not share a batch with the others. */
  #byMaster(queue: Batch): Iterable<Batch> {
    const { keyPrefix, commands } = this.#connection
    const { cluster } = commands
    if (!cluster) return [queue]
    const batches = new Map<string | undefined, Batch>()
    for (const [index, write] of queue.writes.entries()) {
      const owner = cluster.ownerOf(slotOf(cluster.keyPrefix + keyPrefix + write.key))
      if (!batches.has(owner)) batches.set(owner, newBatch())
      batches.get(owner)!.writes.push(write)
      batches.get(owner)!.settles.push(queue.settles[index]!)
    }
    return batches.values()
  }

  async #runBatch({ writes, settles }: Batch): Promise<void> {
    const token = TOKEN_PREFIX + randomHex(8)
    for (const write of writes) if (write.action === 'claim') write.value ||= token
    const caller = { hasLeft: false }
    this.#inFlight++
    try {
      const { found, isPaused } = await this.#connection.inTime(this.#execute(writes, token, caller))
      this.#settleInTurn(token, () => settles.forEach((settle, index) => settle(found.get(index), isPaused)))
    } catch (error) {
      caller.hasLeft = true
      this.#monitor.noteFailure(error as SealwireError)
      this.#settleInTurn(token, () => settles.forEach((settle) => settle(error as SealwireError, false)))
    }
  }

  /** One batch in each turn of the event loop: a client may write only between turns, and Redis would sit idle. */
  #settleInTurn(token: string, settleAll: () => void): void {
    const finish = (): void => {
      this.#inFlight--
      settleAll()
      this.#hooks.onSettled(token)
      // The callers may be about to close the client, so the receipt goes first.
      if (this.#inFlight === 0) this.#flush()
    }
    if (this.#inFlight === 1) return finish()
    if (this.#answered.push(finish) === 1) afterThisTurn(() => this.#settleNext())
  }

  #settleNext(): void {
    this.#answered.shift()!()
    // By then the client has written the claims that this batch's callers make next.
    if (this.#answered.length > 0) lastInNextTurn(() => this.#settleNext())
  }

  async #execute(writes: Write[], token: string, caller: { hasLeft: boolean }): Promise<Result> {
    const found = new Map<number, string>()
    if (!this.#monitor.isReady) await this.#monitor.prepare()
    if (caller.hasLeft) return { found, isPaused: false }
    const master = this.#monitor.soleMaster
    const { summaries, replicatedAs } = master
      ? await this.#sendTogether(master, writes, token, found)
      : await this.#sendApart(writes, token, found)
    if (caller.hasLeft) {
      for (const write of writes) this.#hooks.onLateReply(write)
      return { found, isPaused: false }
    }
    if (found.size > 0) forgetOwnValues(writes, found)
    if (master?.isUnchanged(summaries[0]!) && (!master.hasReplicas || replicatedAs === summaries[0]))
      return { found, isPaused: false }
    if (!writes.some((write, index) => needsConfirming(write) && !found.has(index)))
      return { found, isPaused: false }
    return { found, ...(await this.#monitor.confirm(summaries)) }
  }

  async #sendTogether(master: Master, writes: Write[], token: string, found: Found): Promise<Sent> {
    const { keys, values, order } = spellWrites(writes, this.#connection.keyPrefix, token)
    keys.push(master.key)
    if (master.hasReplicas && master.replicas.areAllInReach && writes.some(needsConfirming)) {
      const replicatedAs = master.view!.state.summary
      const reply = await master.replicas.evaluateAndWait(WRITE_SCRIPT, keys, values)
      if (reply) return { summaries: [readReply(reply, order, found)], replicatedAs }
    }
    const reply = await this.#connection.evaluate(WRITE_SCRIPT, keys, values)
    return { summaries: [readReply(reply, order, found)] }
  }

  /** In a Cluster a script may touch only one slot. The scripts still leave without waiting for each other. */
  async #sendApart(writes: Write[], token: string, found: Found): Promise<Sent> {
    const summaries = writes.map(async (write, index) => {
      const { keys, values } = spellWrites([write], this.#connection.keyPrefix, token)
      return readReply(await this.#connection.evaluate(WRITE_SCRIPT, keys, values), [index], found)
    })
    return { summaries: await Promise.all(summaries) }
  }
}

/**
 * A client that lost a reply sends the script again, and its claims then meet their own values. Of the copies of a
 * message that share a token, one is the claim.
 */
function forgetOwnValues(writes: Write[], found: Found): void {
  const isClaim = ({ action }: Write): boolean => action === 'claim'
  const taken = new Set(
    writes.filter((write, index) => isClaim(write) && !found.has(index)).map(({ key }) => key),
  )
  for (const [index, write] of writes.entries()) {
    if (!isClaim(write) || found.get(index) !== write.value || taken.has(write.key)) continue
    found.delete(index)
    taken.add(write.key)
  }
}
