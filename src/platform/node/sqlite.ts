import { chmodSync, statSync } from 'node:fs'
import { createRequire } from 'node:module'
import { resolve } from 'node:path'
import type Libsql from 'libsql'
import { SealwireError } from '../../errors.js'
import { describeValue, invalidArgument } from '../../internal/options.js'

export type Database = Libsql.Database
export type Statement = Libsql.Statement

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

const OPEN_TIMEOUT_MS = 5000
const OWNER_ONLY = 0o600

/** Loads the driver on first use, because it is an optional dependency. `neededBy` starts the error's message. */
export function loadDriver(neededBy: string): typeof Libsql {
  try {
    return createRequire(import.meta.url)('libsql') as typeof Libsql
  } catch (cause) {
    // Not "npm install libsql": the driver's binary is an optional dependency too, and would be left out again.
    throw new SealwireError(
      'missing_dependency',
      `${neededBy} needs the optional package libsql, which is missing or has no binary for this platform: ` +
        "run 'npm install --include=optional' on this machine",
      { cause },
    )
  }
}

export const isBusy = (error: unknown): boolean =>
  (error as { code?: string } | undefined)?.code?.startsWith('SQLITE_BUSY') === true

/** Runs `work` under the write lock. It is on disk when this returns, and undone if this throws. */
export function inTransaction<T>(database: Database, work: () => T): T {
  database.exec('BEGIN IMMEDIATE')
  try {
    const result = work()
    database.exec('COMMIT')
    return result
  } finally {
    // After a full disk SQLite has rolled back by itself, and a second rollback would hide the cause.
    if (database.inTransaction) database.exec('ROLLBACK')
  }
}

/** Whether the file is new. Throws if it holds anything but this format. */
function isBlank(database: Database, file: string, format: DatabaseFormat, id: number): boolean {
  const [[foundId, version, tables]] = database
    .prepare('SELECT *, (SELECT count(*) FROM sqlite_schema) FROM pragma_application_id, pragma_user_version')
    .raw()
    .all() as [[number, number, number]]
  if (foundId === 0 && tables === 0) return true
  if (foundId !== id) throw new SealwireError('unsupported_store', `${file} is not a Sealwire ${format.name}`)
  if (version === format.version) return false
  throw new SealwireError(
    'unsupported_store',
    `${file} is a ${format.name} of version ${version}, and this Sealwire reads version ${format.version}: upgrade Sealwire`,
  )
}

/** Processes that switch a new file to WAL together are refused at once, whatever the busy timeout. */
function switchToWal(database: Database): void {
  const deadline = performance.now() + OPEN_TIMEOUT_MS
  for (;;) {
    try {
      database.exec('PRAGMA journal_mode = WAL')
      return
    } catch (error) {
      if (!isBusy(error) || performance.now() > deadline) throw error
    }
  }
}

function setUp(database: Database, file: string, format: DatabaseFormat): void {
  const id = Buffer.from(format.applicationId).readInt32BE()
  // fullfsync: without it, macOS answers before the data has left the drive's cache.
  database.exec(`PRAGMA busy_timeout = ${OPEN_TIMEOUT_MS}; PRAGMA synchronous = FULL; PRAGMA fullfsync = ON`)
  const isNew = isBlank(database, file, format, id)
  // By path, since closing a descriptor would drop this process's locks. SQLite's side files copy the mode.
  if (isNew && statSync(file).size === 0) chmodSync(file, OWNER_ONLY)
  switchToWal(database)
  if (isNew) {
    inTransaction(database, () => {
      if (!isBlank(database, file, format, id)) return
      database.exec(
        `${format.schema}; PRAGMA application_id = ${id}; PRAGMA user_version = ${format.version}`,
      )
    })
  }
  database.exec(`PRAGMA busy_timeout = ${format.busyTimeoutMs ?? OPEN_TIMEOUT_MS}`)
}

/**
 * Opens or creates a database that several processes can share, and whose commits survive a power cut.
 *
 * The driver takes a lone object for named parameters, so pass a lone blob or null in an array. It cuts text at
 * U+0000, so store a peer's text as a blob or as JSON.
 */
export function openDatabase(path: string, format: DatabaseFormat): Database {
  if (typeof path !== 'string' || path === '' || path === ':memory:' || path.includes('\0'))
    throw invalidArgument(`The ${format.name} needs the path of a file, got ${describeValue(path)}`)
  // An absolute path, because the driver would connect to anything that looks like a URL.
  const file = resolve(path)
  const Driver = loadDriver(`The ${format.name}`)
  let database: Database | undefined
  try {
    database = new Driver(file)
    setUp(database, file, format)
    return database
  } catch (cause) {
    database?.close()
    if (cause instanceof SealwireError) throw cause
    if ((cause as { code?: string }).code === 'SQLITE_NOTADB')
      throw new SealwireError('unsupported_store', `${file} is not a Sealwire ${format.name}`, { cause })
    const reason = database ? (cause as Error).message : 'its folder must exist and be writable'
    throw new SealwireError('store_unavailable', `Cannot open ${file}: ${reason}`, { cause })
  }
}
