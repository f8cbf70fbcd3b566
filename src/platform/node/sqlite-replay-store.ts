import { SealwireError } from '../../errors.js'
import { requireTimeout } from '../../internal/deadline.js'
import { optionChecker } from '../../internal/option-names.js'
import { requireSenderCapacity } from '../../replay/shared.js'
import {
  LEDGER_SCHEMA,
  LEDGER_VERSION,
  type LedgerRequest,
  type Sql,
  applyRequests,
  ledgerRequest,
  sweepLedger,
} from '../../replay/sql-ledger.js'
import type { ClaimStatus, Lease, ReplayEntry, ReplayStore } from '../../replay/store.js'
import { type Database, type Statement, inTransaction, isBusy, openDatabase } from './sqlite.js'

export interface SqliteReplayStoreOptions {
  /** Entries for any one sender. Default 16 million. */
  senderCapacity?: number
  /** How long a claim waits for another process's lock. Default 5 seconds. */
  timeoutMs?: number
}

export interface SqliteReplayStore extends ReplayStore {
  claim(entry: ReplayEntry, nowMs: number, lease?: Lease): Promise<ClaimStatus>
  commit(entry: ReplayEntry, nowMs: number, lease: Lease): Promise<void>
  release(entry: ReplayEntry, nowMs: number, lease: Lease): Promise<void>
  /** Writes what is waiting and closes the file. Later claims are `unavailable`. */
  close(): void
}

interface Waiter {
  request: LedgerRequest
  /** Set when it first meets a lock. */
  giveUpAt?: number
  resolve(status: ClaimStatus): void
  reject(error: unknown): void
}

const FORMAT = {
  name: 'replay store',
  applicationId: 'SWrp',
  version: LEDGER_VERSION,
  schema: LEDGER_SCHEMA,
  // Longer waits are on a timer, which leaves the thread free.
  busyTimeoutMs: 10,
}
const RETRY_MS = 2
const REQUESTS_PER_TRANSACTION = 2000
const SWEEP_INTERVAL_MS = 1000

const checkStoreOptions = /* @__PURE__ */ optionChecker<SqliteReplayStoreOptions>({
  senderCapacity: ['capacity', 'maxEntries'],
  timeoutMs: ['busyTimeout', 'busyTimeoutMs'],
})

function preparedSql(database: Database): Sql {
  const statements = new Map<string, Statement>()
  function prepared(text: string): Statement {
    if (!statements.has(text)) statements.set(text, database.prepare(text))
    return statements.get(text)!
  }
  return {
    read: (text, ...values) => prepared(text).raw().all(values),
    write: (text, ...values) => void prepared(text).run(values),
  }
}

const statusOfFailure = (error: Error): ClaimStatus =>
  (error.cause as { code?: string } | undefined)?.code === 'SQLITE_FULL' ? 'full' : 'unavailable'

class FileStore implements SqliteReplayStore {
  readonly #database: Database
  readonly #sql: Sql
  readonly #senderCapacity: number
  readonly #timeoutMs: number
  #waiting: Waiter[] = []
  #sweepAtMs = 0

  constructor(database: Database, senderCapacity: number, timeoutMs: number) {
    this.#database = database
    this.#sql = preparedSql(database)
    this.#senderCapacity = senderCapacity
    this.#timeoutMs = timeoutMs
  }

  claim(entry: ReplayEntry, nowMs: number, lease?: Lease): Promise<ClaimStatus> {
    return this.#submit(ledgerRequest('claim', entry, nowMs, lease)).catch(statusOfFailure)
  }

  async commit(entry: ReplayEntry, nowMs: number, lease: Lease): Promise<void> {
    await this.#submit(ledgerRequest('commit', entry, nowMs, lease))
  }

  async release(entry: ReplayEntry, nowMs: number, lease: Lease): Promise<void> {
    await this.#submit(ledgerRequest('release', entry, nowMs, lease))
  }

  close(): void {
    if (!this.#database.open) return
    this.#database.exec(`PRAGMA busy_timeout = ${this.#timeoutMs}`)
    while (this.#waiting.length > 0) this.#write(false)
    this.#database.close()
  }

  #submit(request: LedgerRequest): Promise<ClaimStatus> {
    return new Promise((resolve, reject) => {
      if (!this.#database.open) throw new SealwireError('closed', 'The replay store is closed')
      if (this.#waiting.push({ request, resolve, reject }) === 1) setImmediate(() => this.#flush())
    })
  }

  #flush(): void {
    if (this.#waiting.length > 0) this.#write(true)
    if (this.#waiting.length > 0) setTimeout(() => this.#flush(), RETRY_MS)
  }

  /** One transaction, and so one sync to disk, answers everything that arrived in a turn of the event loop. */
  #write(mayRetry: boolean): void {
    const batch = this.#waiting.slice(0, REQUESTS_PER_TRANSACTION)
    const requests = batch.map(({ request }) => request)
    try {
      const statuses = inTransaction(this.#database, () => {
        this.#sweep(requests[0]!.nowMs)
        return applyRequests(this.#sql, requests, this.#senderCapacity)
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
  #sweep(callerMs: number): void {
    const nowMs = Math.min(callerMs, Date.now())
    if (nowMs < this.#sweepAtMs) return
    const isBehind = (sweepLedger(this.#sql, nowMs) ?? Infinity) <= nowMs
    this.#sweepAtMs = isBehind ? 0 : nowMs + SWEEP_INTERVAL_MS
  }
}

/**
 * A durable store that the processes and threads of one machine can share. A claim is on disk before it is answered.
 * Throws at once if the file cannot be opened, or holds anything else.
 */
export function createSqliteReplayStore(
  path: string,
  options: SqliteReplayStoreOptions = {},
): SqliteReplayStore {
  checkStoreOptions(options)
  const senderCapacity = requireSenderCapacity(options.senderCapacity)
  const timeoutMs = requireTimeout(options.timeoutMs ?? 5000)
  return new FileStore(openDatabase(path, FORMAT), senderCapacity, timeoutMs)
}
