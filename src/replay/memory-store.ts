import { optionChecker } from '../internal/option-names.js'
import { invalidArgument, requireInteger } from '../internal/options.js'
import { type ExpiryTable, NOT_FOUND } from './expiry-table.js'
import { type Fingerprint, fingerprint, hashName } from './fingerprint.js'
import { type Sender, SenderGroup, sizeOf } from './sender-group.js'
import type { ClaimStatus, Lease, ReplayEntry, ReplayStore } from './store.js'

/** How many entries a replay store in memory may hold. */
export interface MemoryReplayStoreOptions {
  /** Live entries in all. Default 64 million; memory follows use, at up to 46 bytes an entry. */
  capacity?: number
  /** Live entries for any one sender. Default: a quarter of the capacity. */
  senderCapacity?: number
}

/** A replay store in this process's memory. Its methods answer at once, without a promise. */
export interface MemoryReplayStore extends ReplayStore {
  claim(entry: ReplayEntry, nowMs: number, lease?: Lease): ClaimStatus
  commit(entry: ReplayEntry, nowMs: number, lease: Lease): void
  renew(entry: ReplayEntry, nowMs: number, lease: Lease): boolean
  release(entry: ReplayEntry, nowMs: number, lease: Lease): void
  /** Entries held, including expired ones that have not been swept yet. */
  readonly size: number
}

/** One sender's quarter holds a minute of 266,000 messages a second. */
const DEFAULT_CAPACITY = 64_000_000
/** Keeps the bits of a fingerprint that choose a table apart from those that choose a slot. */
const MAX_SENDER_CAPACITY = 40_000_000
const MAX_SENDERS = 250_000
/** Senders are spread over 64 groups, since a Map of them all would pause as it grew. */
const GROUP_BITS = 6
const CACHED_SENDERS = 1024
const TIDY_INTERVAL_MS = 10_000
/** A full store sweeps a table at most once per millisecond per this many entries, so refusing stays cheap. */
const SWEPT_ENTRIES_PER_MS = 1000
/** A call stops tidying, or sweeping, once it has worked through this many rows. */
const WORK_PER_CALL = 16_384

const checkStoreOptions = /* @__PURE__ */ optionChecker<MemoryReplayStoreOptions>({
  capacity: ['maxEntries'],
  senderCapacity: [],
})

/** The entry's fingerprint, moved so that senders who use the same ids do not compete for one slot. */
function fingerprintOf({ messageId, nonce }: ReplayEntry, sender: Sender): Fingerprint {
  const print = fingerprint(messageId, nonce)
  print[0]! += Math.imul(sender.number, 0x9e3779b1)
  return print
}

class TableStore implements MemoryReplayStore {
  size = 0
  readonly #capacity: number
  readonly #senderCapacity: number
  readonly #groups = new Map<number, SenderGroup>()
  /** Some of the senders that have entries. It spares hashing their names. */
  readonly #cachedSenders = new Map<string, Sender>()
  #senderCount = 0
  /** Every accepted message that was forgotten had expired by this instant. */
  #forgottenByMs = 0
  #tidiedAtMs = 0
  /** The groups that the current round of tidying, or of sweeping, has yet to finish. */
  #untidied: [id: number, group: SenderGroup][] = []
  #unswept: SenderGroup[] = []

  constructor(capacity: number, senderCapacity: number) {
    this.#capacity = capacity
    this.#senderCapacity = senderCapacity
  }

  claim(entry: ReplayEntry, nowMs: number, lease?: Lease): ClaimStatus {
    const sender = this.#senderOf(entry, nowMs)
    // The clock has gone back, to a time when this message may have been seen and since forgotten. It may
    // also be new, and a queue would drop it as handled if it were called a replay.
    if (entry.expiresAtMs < this.#forgottenByMs) return 'unavailable'
    const hasRoom = !this.#isFull(sender) || this.#sweep(sender, nowMs)
    const print = fingerprintOf(entry, sender)
    const table = sender.group.tables.tableFor(print[0]!, nowMs)
    let row = table.find(print, sender.number)
    if (row === NOT_FOUND) {
      if (!hasRoom) return 'full'
      row = this.#add(sender, table, print)
    } else if (table.freeAtMs(row) > nowMs) return table.leases?.has(row) ? 'leased' : 'replayed'
    else this.#forget(table.acceptedUntilMs(row))
    table.hold(row, (lease ? lease.untilMs : entry.expiresAtMs) + 1, lease?.token)
    return 'claimed'
  }

  commit(entry: ReplayEntry, nowMs: number): void {
    const [table, found, sender, print] = this.#locate(entry, nowMs)
    // The message was handled, so it is recorded even if its lease lapsed and the store has filled since.
    const row = found === NOT_FOUND ? this.#add(sender, table, print) : found
    table.hold(row, Math.max(entry.expiresAtMs + 1, table.acceptedUntilMs(row)))
  }

  renew(entry: ReplayEntry, nowMs: number, { token, untilMs }: Lease): boolean {
    const [table, row] = this.#locate(entry, nowMs)
    const isHolder = table.leases?.get(row) === token
    if (isHolder) table.hold(row, untilMs + 1, token)
    return isHolder
  }

  release(entry: ReplayEntry, nowMs: number, { token }: Lease): void {
    const [table, row] = this.#locate(entry, nowMs)
    if (table.leases?.get(row) === token) table.hold(row, 0)
  }

  /** `claim` takes the same steps itself, which spares it an array. */
  #locate(entry: ReplayEntry, nowMs: number): [ExpiryTable, row: number, Sender, Fingerprint] {
    const sender = this.#senderOf(entry, nowMs)
    const print = fingerprintOf(entry, sender)
    const table = sender.group.tables.tableFor(print[0]!, nowMs)
    return [table, table.find(print, sender.number), sender, print]
  }

  /** Starts every call. A new sender is kept only once `#add` gives it an entry. */
  #senderOf({ sender: name, expiresAtMs }: ReplayEntry, nowMs: number): Sender {
    // NaN would fail every comparison, and so admit every replay.
    if (!Number.isFinite(expiresAtMs + nowMs))
      throw invalidArgument('expiresAtMs and nowMs must be Unix milliseconds')
    if (this.#untidied.length > 0 || Math.abs(nowMs - this.#tidiedAtMs) > TIDY_INTERVAL_MS) this.#tidy(nowMs)
    return this.#cachedSenders.get(name) ?? this.#findSender(name)
  }

  #findSender(name: string): Sender {
    const id = hashName(name) >>> (32 - GROUP_BITS)
    const sender = (this.#groups.get(id) ?? this.#addGroup(id)).sender(name)
    if (this.#cachedSenders.size < CACHED_SENDERS && sizeOf(sender) > 0) this.#cachedSenders.set(name, sender)
    return sender
  }

  #addGroup(id: number): SenderGroup {
    const group = new SenderGroup((acceptedUntilMs, wasSendersLast) => {
      this.#forget(acceptedUntilMs)
      this.size--
      if (!wasSendersLast) return
      this.#senderCount--
      if (this.#cachedSenders.size > 0) this.#cachedSenders.clear()
    })
    this.#groups.set(id, group)
    return group
  }

  #add(sender: Sender, table: ExpiryTable, print: Fingerprint): number {
    this.size++
    if (sender.group.count(sender) === 1) this.#senderCount++
    return table.add(print[0]!, print[1]!, print[2]!, sender.number)
  }

  #forget(acceptedUntilMs: number): void {
    if (acceptedUntilMs > this.#forgottenByMs) this.#forgottenByMs = acceptedUntilMs
  }

  #isFull(sender: Sender): boolean {
    const size = sizeOf(sender)
    if (size === 0 && this.#senderCount >= MAX_SENDERS) return true
    return size >= this.#senderCapacity || this.size >= this.#capacity
  }

  /** Does one call's share of a round that gives back the memory of expired entries. */
  #tidy(nowMs: number): void {
    this.#tidiedAtMs = nowMs
    if (this.#untidied.length === 0) this.#untidied = [...this.#groups]
    for (let work = 0; work < WORK_PER_CALL && this.#untidied.length > 0;) {
      const [id, group] = this.#untidied.at(-1)!
      work += group.tables.tidy(nowMs)
      if (group.tables.tidyIndex > 0) continue
      this.#untidied.pop()
      if (group.numbers.size === 0) this.#groups.delete(id)
    }
  }

  /** Drops expired entries until the sender has room, or the call has done its share. Says whether it has room. */
  #sweep(sender: Sender, nowMs: number): boolean {
    const restMs = Math.floor(this.size / SWEPT_ENTRIES_PER_MS)
    for (let work = 0; work < WORK_PER_CALL && this.#isFull(sender);) {
      if (sizeOf(sender) >= this.#senderCapacity) work += sender.group.tables.sweep(nowMs, restMs)
      else {
        if (this.#unswept.length === 0) this.#unswept = [...this.#groups.values()]
        const { tables } = this.#unswept.at(-1)!
        work += tables.sweep(nowMs, restMs)
        if (tables.sweepIndex === 0) this.#unswept.pop()
      }
    }
    return !this.#isFull(sender)
  }
}

/**
 * Makes a replay store in memory. It protects one process, and forgets on restart. It never evicts a live entry: when
 * it is full, the receiver refuses with `store_full`.
 *
 * @example
 * ```ts
 * import { createMemoryReplayStore, createReceiver } from 'sealwire'
 *
 * const replayCache = createMemoryReplayStore({ capacity: 1_000_000 })
 * const receiver = createReceiver({ id: 'worker', keys, replayCache })
 * ```
 */
export function createMemoryReplayStore(options: MemoryReplayStoreOptions = {}): MemoryReplayStore {
  checkStoreOptions(options)
  const capacity = requireInteger('capacity', options.capacity ?? DEFAULT_CAPACITY, { unit: 'entries' })
  const max = Math.min(capacity, MAX_SENDER_CAPACITY)
  const share = options.senderCapacity ?? Math.min(Math.ceil(capacity / 4), max)
  return new TableStore(capacity, requireInteger('senderCapacity', share, { max, unit: 'entries' }))
}
