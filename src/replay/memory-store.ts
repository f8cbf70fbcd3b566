import { optionChecker } from '../internal/option-names.js'
import { invalidArgument, requireInteger } from '../internal/options.js'
import { ExpiryTable } from './expiry-table.js'
import { fingerprint } from './fingerprint.js'
import type { ClaimStatus, Lease, ReplayEntry, ReplayStore } from './store.js'

export interface MemoryReplayStoreOptions {
  /** Live entries in all. Default 16 million; memory follows use, at up to 46 bytes an entry. */
  capacity?: number
  /** Live entries for any one sender. Default: a quarter of the capacity. */
  senderCapacity?: number
}

export interface MemoryReplayStore extends ReplayStore {
  claim(entry: ReplayEntry, nowMs: number, lease?: Lease): ClaimStatus
  commit(entry: ReplayEntry, nowMs: number, lease: Lease): void
  release(entry: ReplayEntry, nowMs: number, lease: Lease): void
  /** Entries held, including expired ones that have not been swept yet. */
  readonly size: number
}

const DEFAULT_CAPACITY = 16_000_000
/** Keeps a table's byte offsets within 31 bits. */
const MAX_SENDER_CAPACITY = 40_000_000
/** Each sender costs about 600 bytes, whatever it holds. */
const MAX_SENDERS = 250_000
const TIDY_INTERVAL_MS = 10_000
/** A full store sweeps at most once per millisecond per this many entries, so refusing stays cheap. */
const SWEPT_ENTRIES_PER_MS = 1000

const checkStoreOptions = /* @__PURE__ */ optionChecker<MemoryReplayStoreOptions>({
  capacity: ['maxEntries'],
  senderCapacity: [],
})

const leaseKey = ({ sender, messageId, nonce }: ReplayEntry): string =>
  JSON.stringify([sender, messageId, nonce])

class TableStore implements MemoryReplayStore {
  size = 0
  readonly #capacity: number
  readonly #senderCapacity: number
  /** A table each, so that senders can neither crowd nor collide with one another. */
  readonly #tables = new Map<string, ExpiryTable>()
  readonly #leases = new Map<string, Lease>()
  /** Every entry that was forgotten had expired by this instant. */
  #forgottenByMs = 0
  #sweptAtMs = -Infinity
  #tidiedAtMs = 0

  constructor(capacity: number, senderCapacity: number) {
    this.#capacity = capacity
    this.#senderCapacity = senderCapacity
  }

  claim(entry: ReplayEntry, nowMs: number, lease?: Lease): ClaimStatus {
    // NaN would fail every comparison below, and so admit every replay.
    if (!Number.isFinite(entry.expiresAtMs + nowMs))
      throw invalidArgument('expiresAtMs and nowMs must be Unix milliseconds')
    // The clock has gone back, to a time when this message may have been seen and since forgotten. It may
    // also be new, and a queue would drop it as handled if it were called a replay.
    if (entry.expiresAtMs < this.#forgottenByMs) return 'unavailable'
    if (nowMs - this.#tidiedAtMs > TIDY_INTERVAL_MS) this.#tidy(nowMs)

    const table = this.#tableWithRoom(entry.sender, nowMs)
    const print = fingerprint(entry.messageId, entry.nonce)
    const slot = table.find(print)
    if (table.isLive(slot, nowMs)) return this.#isLeased(entry, nowMs) ? 'leased' : 'replayed'
    if (!table.isUsed(slot)) {
      if (this.#isFull(table)) return this.#sweep(nowMs) ? this.claim(entry, nowMs, lease) : 'full'
      this.#admit(entry.sender, table)
    }
    table.hold(slot, print, lease ? lease.untilMs : entry.expiresAtMs)
    if (lease) this.#leases.set(leaseKey(entry), lease)
    else if (this.#leases.size > 0) this.#leases.delete(leaseKey(entry))
    return 'claimed'
  }

  commit(entry: ReplayEntry, nowMs: number): void {
    const table = this.#tableWithRoom(entry.sender, nowMs)
    const print = fingerprint(entry.messageId, entry.nonce)
    const slot = table.find(print)
    // The message was handled, so it is recorded even if its lease lapsed and the store has filled since.
    if (!table.isUsed(slot)) this.#admit(entry.sender, table)
    table.hold(slot, print, entry.expiresAtMs)
    this.#leases.delete(leaseKey(entry))
  }

  release(entry: ReplayEntry, _nowMs: number, lease: Lease): void {
    const key = leaseKey(entry)
    if (this.#leases.get(key)?.token !== lease.token) return
    this.#leases.delete(key)
    const table = this.#tables.get(entry.sender)
    table?.free(table.find(fingerprint(entry.messageId, entry.nonce)))
  }

  #isLeased(entry: ReplayEntry, nowMs: number): boolean {
    return this.#leases.size > 0 && (this.#leases.get(leaseKey(entry))?.untilMs ?? -1) >= nowMs
  }

  #isFull(table: ExpiryTable): boolean {
    if (table.size === 0 && this.#tables.size >= MAX_SENDERS) return true
    return table.size >= this.#senderCapacity || this.size >= this.#capacity
  }

  #tableWithRoom(sender: string, nowMs: number): ExpiryTable {
    const table = this.#tables.get(sender) ?? new ExpiryTable()
    if (table.isCrowded) this.#rebuild(table, nowMs)
    return table
  }

  #admit(sender: string, table: ExpiryTable): void {
    if (table.size === 0) this.#tables.set(sender, table)
    this.size++
  }

  #rebuild(table: ExpiryTable, nowMs: number): void {
    this.size -= table.size
    this.#forgottenByMs = Math.max(this.#forgottenByMs, table.rebuild(nowMs))
    this.size += table.size
  }

  /** Drops lapsed leases and the senders that have gone quiet. */
  #tidy(nowMs: number): void {
    this.#tidiedAtMs = nowMs
    for (const [key, lease] of this.#leases) if (lease.untilMs < nowMs) this.#leases.delete(key)
    for (const [sender, table] of this.#tables) {
      if (table.emptyAtMs <= nowMs) this.#rebuild(table, nowMs)
      if (table.size === 0) this.#tables.delete(sender)
    }
  }

  /** Drops everything that has expired. Returns false when it is too soon to look again. */
  #sweep(nowMs: number): boolean {
    if (Math.abs(nowMs - this.#sweptAtMs) <= this.size / SWEPT_ENTRIES_PER_MS) return false
    this.#sweptAtMs = nowMs
    for (const table of this.#tables.values()) this.#rebuild(table, nowMs)
    this.#tidy(nowMs)
    return true
  }
}

/**
 * Protects one process, and forgets on restart. It never evicts a live entry: when full it answers `full`.
 */
export function createMemoryReplayStore(options: MemoryReplayStoreOptions = {}): MemoryReplayStore {
  checkStoreOptions(options)
  const capacity = requireInteger('capacity', options.capacity ?? DEFAULT_CAPACITY, { unit: 'entries' })
  const max = Math.min(capacity, MAX_SENDER_CAPACITY)
  const share = options.senderCapacity ?? Math.min(Math.ceil(capacity / 4), max)
  return new TableStore(capacity, requireInteger('senderCapacity', share, { max, unit: 'entries' }))
}
