import type { RepoRecord, VaultState } from '../../protocols/vault/checkpoint.js'
import { type DatabaseFormat, inTransaction, openDatabase } from './sqlite.js'

/** A vault client's state in a SQLite file, which stays open until `close`. */
export interface SqliteVaultState extends VaultState {
  close(): void
}

const FORMAT: DatabaseFormat = {
  name: 'vault client state',
  applicationId: 'SWVS',
  version: 1,
  schema: 'CREATE TABLE records (key TEXT PRIMARY KEY, record TEXT NOT NULL) WITHOUT ROWID',
}

/**
 * Opens or creates a vault client's `state` in a SQLite file. Processes that share it never undo each other's
 * progress.
 */
export function createSqliteVaultState(path: string): SqliteVaultState {
  const database = openDatabase(path, FORMAT)
  const select = database.prepare('SELECT record FROM records WHERE key = ?').raw()
  const replace = database.prepare('REPLACE INTO records VALUES (?, ?)')

  function get(key: string): RepoRecord | undefined {
    const row = select.get(key) as [string] | undefined
    return row && (JSON.parse(row[0]) as RepoRecord)
  }

  return {
    get,
    update: (key, change) =>
      inTransaction(database, () => {
        const before = get(key)
        const after = JSON.stringify(change(before))
        // Most pulls change nothing, and need not wait for the disk.
        if (after !== JSON.stringify(before)) replace.run(key, after)
      }),
    close: () => void database.close(),
  }
}
