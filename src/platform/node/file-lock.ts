import { chmodSync } from 'node:fs'
import { isBusy, loadDriver } from './sqlite.js'

/**
 * Takes an operating-system lock on an empty file, and gives the function that frees it, or nothing if it is
 * held. It ends with its process, however that ends. Node has no such call, so SQLite makes it.
 */
export function tryLock(absolutePath: string): (() => void) | undefined {
  const Driver = loadDriver('Locking a file')
  const database = new Driver(absolutePath)
  try {
    // Not EXCLUSIVE: that waits for readers, so two who start together could both lose.
    database.exec('PRAGMA busy_timeout = 0; PRAGMA journal_mode = MEMORY; BEGIN IMMEDIATE')
    chmodSync(absolutePath, 0o600)
  } catch (error) {
    database.close()
    if (isBusy(error)) return undefined
    throw error
  }
  return () => {
    database.exec('ROLLBACK')
    database.close()
  }
}
