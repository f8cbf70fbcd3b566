// What a replay file holds besides the ledger, and how to read it without trusting the log beside it.
import { pathToFileURL } from 'node:url'
import { LEDGER_SCHEMA, LEDGER_VERSION } from '../../replay/sql-ledger.js'
import { attach, detach, firstRow, hasCode, loadDriver } from './sqlite-driver.js'
import { type Database, type DatabaseFormat, isBlank } from './sqlite.js'

export const REPLAY_FORMAT: DatabaseFormat = {
  name: 'replay store',
  applicationId: 'SWrp',
  version: LEDGER_VERSION,
  schema: LEDGER_SCHEMA,
}

/** 0.1.0 ignores these tables, so they need no new version. Each has one row. */
export const HISTORY_SCHEMA = `
  CREATE TABLE IF NOT EXISTS store.history (id INTEGER NOT NULL, commits INTEGER NOT NULL, losses INTEGER NOT NULL);
  CREATE TABLE IF NOT EXISTS store.loss (noticed_at INTEGER NOT NULL, dates TEXT NOT NULL)`

/** `losses` tells a process when to read the table `loss` again. */
export type History = [id: number, commits: number, losses: number]

export interface Loss {
  noticedAtMs: number
  /** For each slot of senders, the latest date of a message whose claim may be lost. */
  dates: Float64Array
}

export const readHistory = (database: Database): History | undefined =>
  database.prepare('SELECT * FROM history').raw().all()[0] as History | undefined

export function readLoss(database: Database): Loss | undefined {
  const [row] = database.prepare('SELECT * FROM loss').raw().all() as [number, string][]
  return row && { noticedAtMs: row[0], dates: Float64Array.from(JSON.parse(row[1]) as number[]) }
}

export function writeLoss(database: Database, { noticedAtMs, dates }: Loss): void {
  database.exec('DELETE FROM loss; UPDATE history SET losses = losses + 1')
  database.prepare('INSERT INTO loss VALUES (?, ?)').run(noticedAtMs, JSON.stringify([...dates]))
}

/** Reads the main file alone, and takes no lock. Reading it with `node:fs` would drop this process's locks. */
const withoutLog = (file: string): string => `${pathToFileURL(file).href}?mode=ro&immutable=1`

/** The history in the main file, if it has one that can be read. Throws if the file is not a replay store. */
export function readMergedHistory(file: string): History | undefined {
  try {
    // Otherwise SQLite refuses a file that is shorter than its header says, as it is during a checkpoint.
    const connection = attach(loadDriver('The replay store'), withoutLog(file), 'PRAGMA writable_schema = ON')
    try {
      if (isBlank(connection, file, REPLAY_FORMAT)) return undefined
      const hasTable = firstRow(connection, "SELECT 1 FROM store.sqlite_schema WHERE name = 'history'")
      return hasTable ? firstRow<History | undefined>(connection, 'SELECT * FROM history') : undefined
    } finally {
      detach(connection)
    }
  } catch (error) {
    if (hasCode(error, 'SQLITE_CORRUPT')) return undefined
    throw error
  }
}

/** Copies what can be read of another file's accepted messages, so that those are still known to be replays. */
export function copyClaims(database: Database, from: string): void {
  try {
    database.prepare('ATTACH ? AS found').run([withoutLog(from)])
    try {
      database.transaction(() =>
        database.exec(`
          INSERT OR IGNORE INTO store.claims SELECT * FROM found.claims WHERE leased = 0;
          REPLACE INTO store.senders SELECT substr(key, 1, instr(key, '|') - 1) AS name, count(*), -1
            FROM store.claims GROUP BY name`),
      )
    } finally {
      database.exec('DETACH found')
    }
  } catch {
    // The file is empty or damaged. Its messages are refused all the same, by their dates.
  }
}
