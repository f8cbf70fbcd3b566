// A replay file in use. No transaction is answered until the file that took it is known to be the one at the path.
import { lstatSync, readlinkSync, realpathSync, statSync } from 'node:fs'
import { dirname, resolve } from 'node:path'
import { SealwireError } from '../../errors.js'
import type { Sql } from '../../replay/sql-ledger.js'
import { type Statement, hasCode, loadDriver } from './sqlite-driver.js'
import {
  type History,
  REPLAY_FORMAT,
  readHistory,
  readLoss,
  readMergedHistory,
} from './sqlite-replay-format.js'
import { type OpenedFile, inodesOf, isMainFileWhole, openReplayFile } from './sqlite-replay-recovery.js'
import type { Witness } from './sqlite-witness.js'
import { type Database, requireDatabasePath } from './sqlite.js'

/**
 * Both lists have a date for each slot of senders. Claims dated through `lostThrough` may have been lost. Raise
 * `latest` to the date of each message that is claimed.
 */
type Work<T> = (sql: Sql, lostThrough: Float64Array | undefined, latest: Float64Array) => T

/** Longer waits are on a timer, which leaves the thread free. */
const BUSY_TIMEOUT_MS = 10
/** An idle process may be the only one that knows of a loss. */
const WATCH_INTERVAL_MS = 250
/** Under load, the check after one transaction also serves as the check before the next. */
const RECENT_CHECK_MS = 5
const MAX_ATTEMPTS = 3
const MAX_LINKS = 16

/** SQLite keeps its side files beside a link's target, which may not exist yet. */
function followLinks(path: string): string {
  for (let count = 0; count < MAX_LINKS && isLink(path); count++)
    path = resolve(realpathSync(dirname(path)), readlinkSync(path))
  return path
}

function isLink(path: string): boolean {
  try {
    return lstatSync(path).isSymbolicLink()
  } catch {
    return false
  }
}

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

export class ReplayFile {
  readonly #file: string
  readonly #onDegraded: (error: SealwireError) => void
  #watch: ReturnType<typeof setInterval> | undefined
  #opened: OpenedFile
  #sql: Sql
  #isDamaged = false
  #hasReportedOutage = false
  #checkedAt = -Infinity
  /** The main file's size and time when its content was last checked. */
  #checkedVersion = ''
  #losses = 0
  #lostThrough: Float64Array | undefined

  constructor(path: string, onDegraded: (error: SealwireError) => void) {
    this.#file = followLinks(requireDatabasePath(path, REPLAY_FORMAT))
    this.#onDegraded = onDegraded
    loadDriver('The replay store')
    this.#opened = openReplayFile(this.#file)
    this.#sql = this.#start()
  }

  /** Runs `work` in a transaction, and again on the new file if this one is lost meanwhile. */
  transaction<T>(work: Work<T>): T {
    this.#watch ??= setInterval(() => this.#look(), WATCH_INTERVAL_MS).unref()
    for (let attempt = 0; attempt < MAX_ATTEMPTS; attempt++) {
      const isRecent = attempt === 0 && performance.now() - this.#checkedAt < RECENT_CHECK_MS
      if (!isRecent && !this.#isWhole()) this.#reopen()
      try {
        const result = this.#commit(work)
        if (!this.#isWhole()) continue
        const { database, witness } = this.#opened
        database.checkpointIfDue(() => witness.saveMergedCommits(readHistory(database)![1]))
        return result
      } catch (error) {
        this.#isDamaged ||= hasCode(error, 'SQLITE_CORRUPT') || hasCode(error, 'SQLITE_NOTADB')
        if (this.#isWhole()) throw error
      }
    }
    throw new Error(`${this.#file} keeps being replaced`)
  }

  setBusyTimeout(timeoutMs: number): void {
    this.#opened.database.setBusyTimeout(timeoutMs)
  }

  close(): void {
    clearInterval(this.#watch)
    const isWhole = this.#look()
    const { database, witness } = this.#opened
    if (isWhole) database.close()
    else database.abandon()
    witness.close()
  }

  #commit<T>(work: Work<T>): T {
    const [{ database, witness }, sql] = [this.#opened, this.#sql]
    let commits = 0
    const result = database.transaction(() => {
      witness.refresh()
      const [history] = sql.read('UPDATE history SET commits = commits + 1 RETURNING *') as History[]
      if (history?.[0] !== witness.id || history[1] <= witness.commits) {
        this.#isDamaged = true
        throw new Error('The replay store has gone back to an earlier state')
      }
      commits = history[1]
      if (history[2] !== this.#losses) this.#lostThrough = readLoss(database)?.dates
      this.#losses = history[2]
      const result = work(sql, this.#lostThrough, witness.latestDates)
      witness.saveDates()
      return result
    })
    witness.saveCommits(commits)
    return result
  }

  #isWhole(): boolean {
    this.#checkedAt = -Infinity
    const { witness, inodes } = this.#opened
    const stats = statSync(this.#file, { bigint: true, throwIfNoEntry: false })
    if (this.#isDamaged || !stats || inodesOf(this.#file, stats.ino) !== inodes) return false
    // Only a checkpoint should change the main file, so this is rare.
    const version = `${stats.size} ${stats.ctimeNs}`
    if (version !== this.#checkedVersion) {
      this.#isDamaged = stats.size === 0n || !this.#checkMainFile(witness)
      if (this.#isDamaged) return false
      this.#checkedVersion = version
    }
    this.#checkedAt = performance.now()
    return true
  }

  #checkMainFile(witness: Witness): boolean {
    witness.refresh()
    try {
      const merged = readMergedHistory(this.#file)
      if (!isMainFileWhole(merged, witness)) return false
      if (merged) witness.saveMergedCommits(merged[1])
      return true
    } catch {
      // What cannot be shown to be whole counts as lost.
      return false
    }
  }

  /** Opens the file again if it or its witness has changed. Gives whether all is well. */
  #look(): boolean {
    try {
      if (!this.#isWhole() || !this.#opened.witness.isInPlace()) this.#reopen()
      return true
    } catch {
      // Claims fail for the same reason until it is put right.
      return false
    }
  }

  #reopen(): void {
    const previous = this.#opened
    try {
      this.#opened = openReplayFile(this.#file, previous, this.#isDamaged)
    } catch (error) {
      if (!this.#hasReportedOutage) this.#onDegraded(error as SealwireError)
      this.#hasReportedOutage = true
      throw error
    }
    this.#sql = this.#start()
    previous.database.abandon()
    previous.witness.close()
  }

  #start(): Sql {
    const { database, hasLostClaims } = this.#opened
    this.#isDamaged = false
    this.#hasReportedOutage = false
    this.#checkedVersion = ''
    this.#losses = 0
    this.#lostThrough = undefined
    database.setBusyTimeout(BUSY_TIMEOUT_MS)
    if (hasLostClaims) {
      const message =
        `${this.#file} was emptied, deleted or replaced, and has lost claims. ` +
        'Messages from before now are refused as possibly_replayed'
      this.#onDegraded(new SealwireError('possibly_replayed', message))
    }
    return preparedSql(database)
  }
}
