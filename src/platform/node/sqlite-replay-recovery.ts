// Opens a replay file, and starts a new one if it has lost claims. One process does this at a time.
//
// After a loss the path always gets a new file, with new side files. Other processes may still have the old ones
// open, and SQLite would mix an old log into whatever file it finds. It leaves a file alone once that has moved.
import { randomInt } from 'node:crypto'
import { type Stats, chmodSync, chownSync, renameSync, rmSync, statSync, writeFileSync } from 'node:fs'
import { dirname } from 'node:path'
import { tryLock } from './file-lock.js'
import { hasCode } from './sqlite-driver.js'
import {
  HISTORY_SCHEMA,
  type History,
  REPLAY_FORMAT,
  copyClaims,
  readHistory,
  readLoss,
  readMergedHistory,
  writeLoss,
} from './sqlite-replay-format.js'
import { SLOTS, Witness, raise } from './sqlite-witness.js'
import { type Database, OWNER_ONLY, openDatabase, openingError } from './sqlite.js'

export interface OpenedFile {
  database: Database
  witness: Witness
  /** What `inodesOf` gave for this database. */
  inodes: string
  openedAtMs: number
  /** Whether claims were lost since this process, or the witness, last saw the file. */
  hasLostClaims: boolean
}

const LOCK_TIMEOUT_MS = 30_000
const LOCK_RETRY_MS = 2
/** Some file systems round times down to the second. */
const FILE_TIME_STEP_MS = 1000

const statOf = (path: string): Stats | undefined => statSync(path, { throwIfNoEntry: false })

const inodeOf = (path: string): bigint | undefined =>
  statSync(path, { bigint: true, throwIfNoEntry: false })?.ino

/** Changes when the file or one of SQLite's side files is deleted or replaced. */
export const inodesOf = (file: string, inode = inodeOf(file)): string =>
  `${inode} ${inodeOf(`${file}-wal`)} ${inodeOf(`${file}-shm`)}`

/** Whether the main file holds all that was merged into it. The log would hide a file that was overwritten. */
export function isMainFileWhole(merged: History | undefined, { id, mergedCommits }: Witness): boolean {
  return merged ? merged[0] === id && merged[1] >= mergedCommits : mergedCommits === 0
}

function waitForLock(path: string, mode: number): () => void {
  const deadline = performance.now() + LOCK_TIMEOUT_MS
  for (;;) {
    const unlock = tryLock(path, mode)
    if (unlock) return unlock
    if (performance.now() > deadline) throw new Error(`another process holds ${path}`)
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, LOCK_RETRY_MS)
  }
}

/** Gives a file that is new, or that 0.1.0 wrote, its history. Call it inside a transaction. */
function startHistory(database: Database): History {
  database.exec(`${HISTORY_SCHEMA}; INSERT INTO history VALUES (${randomInt(1, 2 ** 48)}, 1, 0)`)
  return readHistory(database)!
}

function historyOf(database: Database): History | undefined {
  const tables = database.prepare("SELECT 1 FROM store.sqlite_schema WHERE name = 'history'").raw().all()
  return tables.length > 0 ? readHistory(database) : undefined
}

/** Refuses what is dated through `lostAtMs`, and anything later that a witness knows was accepted. */
function recordLoss(database: Database, lostAtMs: number, witnesses: Witness[]): void {
  const dates = new Float64Array(SLOTS).fill(lostAtMs)
  for (const witness of witnesses) {
    witness.refresh()
    raise(dates, witness.latestDates)
  }
  raise(dates, readLoss(database)?.dates ?? [])
  writeLoss(database, { noticedAtMs: Date.now(), dates })
}

function idOfFile(file: string): number | undefined {
  try {
    return readMergedHistory(file)?.[0]
  } catch {
    return undefined
  }
}

/** Gives a store's files the owner and mode of `model`, or one run as root would lock its service out. */
function shareAccess(file: string, model: Stats): void {
  for (const suffix of ['', '-wal', '-shm', '-witness', '-lock']) {
    try {
      const { uid, gid, mode } = statSync(file + suffix)
      if (mode !== model.mode) chmodSync(file + suffix, model.mode & 0o777)
      if (uid !== model.uid || gid !== model.gid) chownSync(file + suffix, model.uid, model.gid)
    } catch {
      // Only a file's owner may change its mode, and only root its owner.
    }
  }
}

/** One attempt to open the file, under the lock. */
class Opening {
  readonly #file: string
  readonly #mode: number
  readonly #previous: OpenedFile | undefined
  #witness: Witness | undefined
  #database: Database | undefined
  #inodes = ''

  constructor(file: string, mode: number, previous: OpenedFile | undefined) {
    this.#file = file
    this.#mode = mode
    this.#previous = previous
  }

  run(isDamaged: boolean, lostByMs: number): OpenedFile {
    try {
      this.#witness = Witness.open(`${this.#file}-witness`)
      this.#previous?.witness.refresh()
      const whole = this.#openIfWhole(isDamaged)
      const database = whole ?? this.#startAgain(lostByMs)
      const witness = this.#updateWitness(database)
      const hasLostClaims = !whole || (this.#previous?.witness.id ?? witness.id) !== witness.id
      return { database, witness, inodes: this.#inodes, openedAtMs: Date.now(), hasLostClaims }
    } catch (error) {
      this.#database?.abandon()
      this.#witness?.close()
      throw error
    }
  }

  /** The witness on disk, and the one that this process had, which may have been deleted since. */
  get #witnesses(): Witness[] {
    return [this.#witness, this.#previous?.witness].filter((witness) => witness !== undefined)
  }

  /** Notes the file's inode first. If the file is swapped meanwhile, the first check then fails, as it must. */
  #open(): Database {
    if (!statOf(this.#file)) writeFileSync(this.#file, '', { flag: 'a', mode: OWNER_ONLY })
    const inode = inodeOf(this.#file)
    this.#database = openDatabase(this.#file, REPLAY_FORMAT)
    this.#inodes = inodesOf(this.#file, inode)
    return this.#database
  }

  #openIfWhole(isDamaged: boolean): Database | undefined {
    const [file, previous] = [this.#file, this.#previous]
    // A witness with another id than ours belongs to a database that was started since.
    const id = this.#witness?.id || previous?.witness.id
    const witnesses = this.#witnesses.filter((witness) => witness.id === id)
    const hasLog = Boolean(statOf(`${file}-wal`)?.size)
    if (!statOf(file)?.size) {
      if (hasLog || this.#witnesses.length > 0) return undefined
    } else {
      const merged = readMergedHistory(file)
      if (!witnesses.every((witness) => isMainFileWhole(merged, witness))) return undefined
    }
    if (previous && previous.witness.id === id && (isDamaged || previous.inodes !== inodesOf(file)))
      return undefined

    const database = this.#open()
    const history = historyOf(database)
    const isWhole = witnesses.every(({ id, commits }) => history?.[0] === id && history[1] >= commits)
    return isWhole ? database : undefined
  }

  #startAgain(lostByMs: number): Database {
    const [file, found] = [this.#file, `${this.#file}-found`]
    // First, so that no process accepts anything more from the old file once the witnesses have been read.
    if (statOf(file)) renameSync(file, found)
    this.#database?.abandon()
    // Without a witness, a crash from here on would leave what looks like a new store.
    this.#witness ??= Witness.create(`${file}-witness`, randomInt(1, 2 ** 48), this.#mode)
    for (const suffix of ['-wal', '-shm', '-journal']) rmSync(file + suffix, { force: true })
    const database = this.#open()
    for (const suffix of ['', '-wal', '-shm']) chmodSync(file + suffix, this.#mode)
    database.transaction(() => {
      startHistory(database)
      recordLoss(database, Math.min(lostByMs, Date.now()), this.#witnesses)
    })
    // Another store's claims would make duplicates of jobs that nobody here has handled.
    if (this.#witnesses.some(({ id }) => id === idOfFile(found))) copyClaims(database, found)
    rmSync(found, { force: true })
    return database
  }

  /** Makes the witness on disk describe this database, and adds what this process remembers. */
  #updateWitness(database: Database): Witness {
    const [id, commits] = historyOf(database) ?? database.transaction(() => startHistory(database))
    const [remembered, isNew] = [this.#previous, this.#witness?.id !== id]
    if (isNew) {
      const created = Witness.create(`${this.#file}-witness`, id, this.#mode)
      this.#witness?.close()
      this.#witness = created
    }
    const witness = this.#witness!
    if (isNew || remembered) {
      database.transaction(() => {
        const loss = readLoss(database)
        if (remembered && remembered.witness.id !== id) {
          // A process that found no file and no witness took the store for new, and recorded no loss.
          const isRecorded = loss !== undefined && loss.noticedAtMs >= remembered.openedAtMs
          recordLoss(database, isRecorded ? 0 : Date.now(), [remembered.witness])
        }
        witness.refresh()
        for (const dates of [loss?.dates, remembered?.witness.latestDates])
          raise(witness.latestDates, dates ?? [])
        witness.saveDates()
      })
      witness.saveCommits(commits)
      database.checkpoint(() => witness.saveMergedCommits(commits))
    }
    return witness
  }
}

/**
 * `previous` is what this process had open until it noticed a change. Close that afterwards, and not before.
 * `isDamaged` says that it can no longer be trusted, whatever the files look like now.
 */
export function openReplayFile(file: string, previous?: OpenedFile, isDamaged = false): OpenedFile {
  try {
    const stats = statOf(file)
    const model = stats?.size ? stats : statOf(`${file}-witness`)
    const mode = model ? model.mode & 0o777 : OWNER_ONLY
    // Leave nothing beside a file that is not ours.
    if (stats?.size && !statOf(`${file}-lock`)) refuseForeignFile(file)
    const unlock = waitForLock(`${file}-lock`, mode)
    try {
      // Whatever happened to the file also changed it or its folder, so messages signed well after that are new.
      const changedAtMs = Math.max(
        ...[file, `${file}-wal`, dirname(file)].map((path) => statOf(path)?.ctimeMs ?? 0),
      )
      return new Opening(file, mode, previous).run(isDamaged, Math.ceil(changedAtMs) + FILE_TIME_STEP_MS)
    } finally {
      if (model) shareAccess(file, model)
      unlock()
    }
  } catch (cause) {
    throw openingError(cause, file, REPLAY_FORMAT)
  }
}

function refuseForeignFile(file: string): void {
  try {
    readMergedHistory(file)
  } catch (error) {
    // Another process may be moving it just now.
    if (!hasCode(error, 'SQLITE_CANTOPEN')) throw error
  }
}
