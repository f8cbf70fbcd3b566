import { requireLibsql } from '#required'
import type Libsql from 'libsql'
import { SealwireError } from '../../errors.js'

export type Connection = Libsql.Database
export type Statement = Libsql.Statement

/** Loads the driver on first use, because it is an optional dependency. `neededBy` starts the error's message. */
export function loadDriver(neededBy: string): typeof Libsql {
  try {
    return requireLibsql() as typeof Libsql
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

/** Whether SQLite failed with this code, or with one of its extended forms. */
export const hasCode = (error: unknown, code: `SQLITE_${string}`): boolean =>
  (error as { code?: string } | undefined)?.code?.startsWith(code) === true

export const isBusy = (error: unknown): boolean => hasCode(error, 'SQLITE_BUSY')

export const firstRow = <Row>(connection: Connection, query: string): Row =>
  connection.prepare(query).raw().all()[0] as Row

/**
 * Opens a file, or a `file:` URI, under the schema name `store`. The driver cannot finalise a statement, so a
 * connection that has prepared one stays open until it is garbage collected. An attached file can be closed at once.
 */
export function attach(Driver: typeof Libsql, file: string, pragmas: string): Connection {
  const connection = new Driver(':memory:')
  try {
    connection.exec(pragmas)
    connection.prepare('ATTACH ? AS store').run([file])
    return connection
  } catch (error) {
    connection.close()
    throw error
  }
}

export function detach(connection: Connection): void {
  connection.exec('DETACH store')
  connection.close()
}

/** Runs `work` under the write lock. It is on disk when this returns, and undone if this throws. */
export function withWriteLock<T>(connection: Connection, work: () => T): T {
  connection.exec('BEGIN IMMEDIATE')
  try {
    const result = work()
    connection.exec('COMMIT')
    return result
  } finally {
    // After a full disk SQLite has rolled back by itself, and a second rollback would hide the cause.
    if (connection.inTransaction) connection.exec('ROLLBACK')
  }
}
