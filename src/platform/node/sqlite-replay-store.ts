import { SealwireError } from '../../errors.js'
import { requireTimeout } from '../../internal/deadline.js'
import { optionChecker } from '../../internal/option-names.js'
import { optionalFunction } from '../../internal/options.js'
import { dateOf, isClaimed, requireSenderCapacity } from '../../replay/shared.js'
import {
  type LedgerRequest,
  type Sql,
  applyRequests,
  ledgerRequest,
  sweepLedger,
} from '../../replay/sql-ledger.js'
import type { ClaimStatus, Lease, ReplayEntry, ReplayStore } from '../../replay/store.js'
import { hasCode, isBusy } from './sqlite-driver.js'
import { ReplayFile } from './sqlite-replay-file.js'
import { slotOf } from './sqlite-witness.js'

/** What `createSqliteReplayStore` takes. */
export interface SqliteReplayStoreOptions {
  /** Entries for any one sender. Default 16 million. */
  senderCapacity?: number
  /** How long a claim waits for another process's lock. Default 5 seconds. */
  timeoutMs?: number
  /** Hears that the file has lost claims, because it was emptied, deleted or replaced. Default: the console. */
  onDegraded?: (error: SealwireError) => void
}

/** A replay store in a SQLite file, which stays open until `close`. */
export interface SqliteReplayStore extends ReplayStore {
  claim(entry: ReplayEntry, nowMs: number, lease?: Lease): Promise<ClaimStatus>
  commit(entry: ReplayEntry, nowMs: number, lease: Lease): Promise<void>
  renew(entry: ReplayEntry, nowMs: number, lease: Lease): Promise<boolean>
  release(entry: ReplayEntry, nowMs: number, lease: Lease): Promise<void>
  /** Writes what is waiting and closes the file. Later claims are `unavailable`. */
  close(): void
}

interface Waiter {
  request: LedgerRequest
  slot: number
  dateMs: number
  /** Set when it first meets a lock. */
  giveUpAt?: number
  resolve(status: ClaimStatus): void
  reject(error: unknown): void
}

const RETRY_MS = 2
const REQUESTS_PER_TRANSACTION = 2000
const SWEEP_INTERVAL_MS = 1000

const checkStoreOptions = /* @__PURE__ */ optionChecker<SqliteReplayStoreOptions>({
  senderCapacity: ['capacity', 'maxEntries'],
  timeoutMs: ['busyTimeout', 'busyTimeoutMs'],
  onDegraded: ['onError'],
})

const warnOnConsole = ({ message }: SealwireError): void => console.warn(`sealwire: ${message}`)

const statusOfFailure = (error: Error): ClaimStatus =>
  hasCode(error.cause, 'SQLITE_FULL') ? 'full' : 'unavailable'

export class FileStore implements SqliteReplayStore {
  readonly #file: ReplayFile
  readonly #senderCapacity: number
  readonly #timeoutMs: number
  #waiting: Waiter[] = []
  #sweepAtMs = 0
  #isOpen = true

  constructor(file: ReplayFile, senderCapacity: number, timeoutMs: number) {
    this.#file = file
    this.#senderCapacity = senderCapacity
    this.#timeoutMs = timeoutMs
  }

  claim(entry: ReplayEntry, nowMs: number, lease?: Lease): Promise<ClaimStatus> {
    return this.#submit(entry, ledgerRequest('claim', entry, nowMs, lease)).catch(statusOfFailure)
  }

  /** A claim without a lease that `release` can still undo, given the same token. It needs no second write. */
  claimWithToken(entry: ReplayEntry, nowMs: number, token: string): Promise<ClaimStatus> {
    const request = ledgerRequest('claim', entry, nowMs, undefined)
    request.token = token
    return this.#submit(entry, request).catch(statusOfFailure)
  }

  async commit(entry: ReplayEntry, nowMs: number, lease: Lease): Promise<void> {
    await this.#submit(entry, ledgerRequest('commit', entry, nowMs, lease))
  }

  async renew(entry: ReplayEntry, nowMs: number, lease: Lease): Promise<boolean> {
    return (await this.#submit(entry, ledgerRequest('renew', entry, nowMs, lease))) === 'claimed'
  }

  async release(entry: ReplayEntry, nowMs: number, lease: Lease): Promise<void> {
    await this.#submit(entry, ledgerRequest('release', entry, nowMs, lease))
  }

  close(): void {
    if (!this.#isOpen) return
    this.#isOpen = false
    if (this.#waiting.length > 0) this.#file.setBusyTimeout(this.#timeoutMs)
    while (this.#waiting.length > 0) this.#write(false)
    this.#file.close()
  }

  #submit(entry: ReplayEntry, request: LedgerRequest): Promise<ClaimStatus> {
    return new Promise((resolve, reject) => {
      if (!this.#isOpen) throw new SealwireError('closed', 'The replay store is closed')
      const waiter = { request, slot: slotOf(entry.sender), dateMs: dateOf(entry), resolve, reject }
      if (this.#waiting.push(waiter) === 1) setImmediate(() => this.#gather())
    })
  }

  /** Under load, one more turn of the event loop brings more claims to share the sync. */
  #gather(): void {
    if (this.#waiting.length > 1) setImmediate(() => this.#flush())
    else this.#flush()
  }

  #flush(): void {
    if (this.#waiting.length > 0) this.#write(true)
    if (this.#waiting.length > 0) setTimeout(() => this.#flush(), RETRY_MS)
  }

  /** One transaction, and so one sync to disk, answers everything that is waiting. */
  #write(mayRetry: boolean): void {
    const batch = this.#waiting.slice(0, REQUESTS_PER_TRANSACTION)
    const requests = batch.map(({ request }) => request)
    try {
      const statuses = this.#file.transaction((sql, lostThrough, latest) => {
        this.#sweep(sql, requests[0]!.nowMs)
        if (lostThrough)
          for (const { request, slot, dateMs } of batch) request.mayBeLost = dateMs <= lostThrough[slot]!
        const statuses = applyRequests(sql, requests, this.#senderCapacity)
        batch.forEach(({ slot, dateMs }, index) => {
          if (dateMs > latest[slot]! && isClaimed(statuses[index]!)) latest[slot] = dateMs
        })
        return statuses
      })
      this.#waiting.splice(0, batch.length)
      batch.forEach((waiter, index) => waiter.resolve(statuses[index]!))
    } catch (cause) {
      this.#fail(cause, mayRetry && isBusy(cause))
    }
  }

  #fail(cause: unknown, isTemporary: boolean): void {
    const error = new SealwireError('store_unavailable', 'The replay store could not be written', { cause })
    const now = performance.now()
    this.#waiting = this.#waiting.filter((waiter) => {
      const waitsOn = isTemporary && now < (waiter.giveUpAt ??= now + this.#timeoutMs)
      if (!waitsOn) waiter.reject(error)
      return waitsOn
    })
  }

  /**
   * Drops expired entries. It uses the earlier of the caller's clock and the system's, so that a fast clock cannot
   * drop entries that others need.
   */
  #sweep(sql: Sql, callerMs: number): void {
    const nowMs = Math.min(callerMs, Date.now())
    if (nowMs < this.#sweepAtMs) return
    const isBehind = (sweepLedger(sql, nowMs) ?? Infinity) <= nowMs
    this.#sweepAtMs = isBehind ? 0 : nowMs + SWEEP_INTERVAL_MS
  }
}

/**
 * Opens or creates a replay store in a SQLite file, which the processes and threads of one machine can share. A claim
 * is on disk before it is answered. Throws at once if the file cannot be opened, or holds anything else.
 *
 * @example
 * ```ts
 * import { createReceiver } from 'sealwire'
 * import { createSqliteReplayStore } from 'sealwire/node'
 *
 * const receiver = createReceiver({ id: 'worker', keys, replayCache: createSqliteReplayStore('replay.db') })
 * ```
 */
export function createSqliteReplayStore(
  path: string,
  options: SqliteReplayStoreOptions = {},
): SqliteReplayStore {
  checkStoreOptions(options)
  const senderCapacity = requireSenderCapacity(options.senderCapacity)
  const timeoutMs = requireTimeout(options.timeoutMs ?? 5000)
  const onDegraded = optionalFunction('onDegraded', options.onDegraded) ?? warnOnConsole
  // Later, so that the hook can use the store, and nothing that it throws can fail a transaction.
  const report = (error: SealwireError): void =>
    void Promise.resolve(error)
      .then(onDegraded)
      .catch(() => warnOnConsole(error))
  return new FileStore(new ReplayFile(path, report), senderCapacity, timeoutMs)
}
