import { chmodSync, realpathSync, statSync } from 'node:fs'
import { resolve } from 'node:path'
import { SealwireError } from '../../errors.js'
import { describeValue, invalidArgument } from '../../internal/options.js'
import {
  type Connection,
  type Statement,
  attach,
  detach,
  firstRow,
  hasCode,
  isBusy,
  loadDriver,
  withWriteLock,
} from './sqlite-driver.js'

export interface DatabaseFormat {
  /** For messages, as in "is not a Sealwire replay store". */
  name: string
  /** Four ASCII characters, stored as SQLite's `application_id`. */
  applicationId: string
  /** Stored as `user_version`. */
  version: number
  /** The statements that set up a new file. */
  schema: string
  /** How long a statement blocks the thread for another writer. Default 5 seconds. */
  busyTimeoutMs?: number
}

export const OWNER_ONLY = 0o600
const OPEN_TIMEOUT_MS = 5000
/** The size of the `-wal` file at which it is merged. SQLite's own default is about the same. */
const WAL_LIMIT_BYTES = 4 * 1024 * 1024
const CONNECTION_PRAGMAS = `PRAGMA busy_timeout = ${OPEN_TIMEOUT_MS}; PRAGMA wal_autocheckpoint = 0`

/**
 * A database that several processes can share, and whose commits survive a power cut.
 *
 * The driver's SQLite can lose commits if one connection checkpoints while another resets the write-ahead log
 * (https://sqlite.org/wal.html#walresetbug). Only a writer resets it. So automatic checkpoints are off, and ours run
 * while a second connection holds the write lock. The stricter checkpoint modes would not do: they go on without
 * that lock when it is busy.
 */
export class Database {
  readonly #connection: Connection
  /** It prepares no statement, so it closes at once. */
  readonly #lockHolder: Connection
  readonly #walFile: string

  constructor(connection: Connection, lockHolder: Connection, file: string) {
    this.#connection = connection
    this.#lockHolder = lockHolder
    this.#walFile = `${file}-wal`
  }

  prepare(statement: string): Statement {
    return this.#connection.prepare(statement)
  }

  exec(statements: string): void {
    this.#connection.exec(statements)
  }

  setBusyTimeout(timeoutMs: number): void {
    for (const connection of [this.#connection, this.#lockHolder])
      connection.exec(`PRAGMA busy_timeout = ${timeoutMs}`)
  }

  /** Runs `work` under the write lock. Call `checkpointIfDue` afterwards, or use `inTransaction`. */
  transaction<T>(work: () => T): T {
    try {
      return withWriteLock(this.#connection, work)
    } catch (error) {
      if (hasCode(error, 'SQLITE_IOERR') || hasCode(error, 'SQLITE_FULL')) this.#overwriteFailedCommit()
      throw error
    }
  }

  /**
   * A commit whose sync failed may be whole in the log, and would take effect after a crash. The next write lands
   * on top of it, even if that one cannot be synced either. So make one that changes nothing.
   */
  #overwriteFailedCommit(): void {
    try {
      withWriteLock(this.#connection, () => {
        const [version] = firstRow<[number]>(this.#connection, 'PRAGMA store.user_version')
        this.exec(`PRAGMA store.user_version = ${version}`)
      })
    } catch {
      // The caller reports the first failure.
    }
  }

  /** Merges the log into the main file. If all of it was merged, calls `onMerged` before anyone can write again. */
  checkpoint(onMerged?: () => void): void {
    try {
      withWriteLock(this.#lockHolder, () => {
        const [busy, frames, merged] = firstRow<number[]>(
          this.#connection,
          'PRAGMA store.wal_checkpoint(PASSIVE)',
        )
        if (!busy && frames === merged) onMerged?.()
      })
    } catch {
      // The commits are safe in the log, and the next checkpoint merges them.
    }
  }

  checkpointIfDue(onMerged?: () => void): void {
    const walBytes = statSync(this.#walFile, { throwIfNoEntry: false })?.size ?? 0
    if (walBytes > WAL_LIMIT_BYTES) this.checkpoint(onMerged)
  }

  /** Merges the log and closes every descriptor. The last process to close also removes the side files. */
  close(): void {
    if (this.#connection.open) this.checkpoint()
    this.abandon()
  }

  /** Closes a database whose file was moved or deleted, and writes nothing. */
  abandon(): void {
    if (!this.#connection.open) return
    this.#lockHolder.close()
    detach(this.#connection)
  }
}

/** Runs `work` under the write lock. It is on disk when this returns, and undone if this throws. */
export function inTransaction<T>(database: Database, work: () => T): T {
  const result = database.transaction(work)
  database.checkpointIfDue()
  return result
}

const idOf = (format: DatabaseFormat): number => Buffer.from(format.applicationId).readInt32BE()

/** Whether the attached file is new. Throws if it holds anything but this format. */
export function isBlank(connection: Connection, file: string, format: DatabaseFormat): boolean {
  // The tables first: another process may set the file up between these reads.
  const [tables] = firstRow<[number]>(connection, 'SELECT count(*) FROM store.sqlite_schema')
  const [foundId] = firstRow<[number]>(connection, 'PRAGMA store.application_id')
  const [version] = firstRow<[number]>(connection, 'PRAGMA store.user_version')
  if (foundId === 0 && tables === 0) return true
  if (foundId !== idOf(format))
    throw new SealwireError('unsupported_store', `${file} is not a Sealwire ${format.name}`)
  if (version === format.version) return false
  throw new SealwireError(
    'unsupported_store',
    `${file} is a ${format.name} of version ${version}, and this Sealwire reads version ${format.version}: upgrade Sealwire`,
  )
}

/** Processes that switch a new file to WAL together are refused at once, whatever the busy timeout. */
function switchToWal(connection: Connection): void {
  const deadline = performance.now() + OPEN_TIMEOUT_MS
  for (;;) {
    try {
      connection.exec('PRAGMA journal_mode = WAL')
      return
    } catch (error) {
      if (!isBusy(error) || performance.now() > deadline) throw error
    }
  }
}

function setUp(connection: Connection, lockHolder: Connection, file: string, format: DatabaseFormat): void {
  // fullfsync: without it, macOS answers before the data has left the drive's cache.
  lockHolder.exec(`${CONNECTION_PRAGMAS}; PRAGMA synchronous = FULL; PRAGMA fullfsync = ON`)
  connection.exec(
    `PRAGMA store.synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA store.journal_size_limit = ${WAL_LIMIT_BYTES}`,
  )
  const isNew = isBlank(connection, file, format)
  // By path, since closing a descriptor would drop this process's locks. SQLite's side files copy the mode.
  if (isNew && statSync(file).size === 0) chmodSync(file, OWNER_ONLY)
  switchToWal(lockHolder)
  if (isNew) {
    withWriteLock(lockHolder, () => {
      if (!isBlank(connection, file, format)) return
      lockHolder.exec(
        `${format.schema}; PRAGMA application_id = ${idOf(format)}; PRAGMA user_version = ${format.version}`,
      )
    })
  }
  // A read loads the new schema, and joins the log.
  connection.exec('SELECT count(*) FROM store.sqlite_schema')
}

/** Gives an absolute path, because the driver would connect to anything that looks like a URL. */
export function requireDatabasePath(path: string, format: DatabaseFormat): string {
  if (typeof path !== 'string' || path === '' || path === ':memory:' || path.includes('\0'))
    throw invalidArgument(`The ${format.name} needs the path of a file, got ${describeValue(path)}`)
  return resolve(path)
}

/** Says why a database could not be opened. */
export function openingError(cause: unknown, file: string, format: DatabaseFormat): SealwireError {
  if (cause instanceof SealwireError) return cause
  if (hasCode(cause, 'SQLITE_NOTADB'))
    return new SealwireError('unsupported_store', `${file} is not a Sealwire ${format.name}`, { cause })
  const { message } = cause as Error
  const reason = /unable to open/i.test(message)
    ? 'its folder must exist and be writable, and so must the files beside it that start with its name'
    : message
  return new SealwireError('store_unavailable', `Cannot open ${file}: ${reason}`, { cause })
}

/**
 * Opens or creates a database.
 *
 * The driver takes a lone object for named parameters, so pass a lone blob or null in an array. It cuts text at
 * U+0000, so store a peer's text as a blob or as JSON.
 */
export function openDatabase(path: string, format: DatabaseFormat): Database {
  const file = requireDatabasePath(path, format)
  const Driver = loadDriver(`The ${format.name}`)
  let lockHolder: Connection | undefined
  let connection: Connection | undefined
  try {
    lockHolder = new Driver(file)
    connection = attach(Driver, file, CONNECTION_PRAGMAS)
    setUp(connection, lockHolder, file, format)
    const database = new Database(connection, lockHolder, realpathSync(file))
    database.setBusyTimeout(format.busyTimeoutMs ?? OPEN_TIMEOUT_MS)
    return database
  } catch (cause) {
    lockHolder?.close()
    if (connection) detach(connection)
    throw openingError(cause, file, format)
  }
}
