import { chmodSync } from 'node:fs'
import { isBusy, loadDriver } from './sqlite-driver.js'

function setMode(path: string, mode: number): void {
  try {
    chmodSync(path, mode)
  } catch (error) {
    // Only the owner may change the mode, and others may share the lock.
    if ((error as NodeJS.ErrnoException).code !== 'EPERM') throw error
  }
}

/**
 * Takes an operating-system lock on an empty file, and gives the function that frees it, or nothing if it is
 * held. It ends with its process, however that ends. Node has no such call, so SQLite makes it. The file has no
 * write-ahead log, and no statement is prepared on it, so closing it frees its descriptor.
 */
export function tryLock(absolutePath: string, mode = 0o600): (() => void) | undefined {
  const Driver = loadDriver('Locking a file')
  const database = new Driver(absolutePath)
  try {
    // Not EXCLUSIVE: that waits for readers, so two who start together could both lose.
    database.exec('PRAGMA busy_timeout = 0; PRAGMA journal_mode = MEMORY; BEGIN IMMEDIATE')
    setMode(absolutePath, mode)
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
