// A small file beside a replay store that says what the store should hold. An emptied file looks like a new one,
// and an older copy like the real one, so only something outside the file can tell them apart.
import {
  closeSync,
  fchmodSync,
  fstatSync,
  fsyncSync,
  openSync,
  readSync,
  renameSync,
  statSync,
  writeSync,
} from 'node:fs'
import { SealwireError } from '../../errors.js'
import { placementHash } from '../../internal/fnv.js'

/** Senders share this many dates, which keeps the file's size fixed. Sharing one can only refuse more after a loss. */
export const SLOTS = 256

export const slotOf = (sender: string): number => placementHash(sender) & (SLOTS - 1)

/** Raises each number of `target` to its counterpart. */
export function raise(target: Float64Array, others: ArrayLike<number>): void {
  for (let index = 0; index < target.length; index++)
    if (others[index]! > target[index]!) target[index] = others[index]!
}

// The file is a row of 64-bit floats: these four, and then a date for each slot.
const [VERSION_AT, ID_AT, COMMITS_AT, MERGED_AT, DATES_AT] = [0, 1, 2, 3, 4]
const VERSION = 1
const FIELD_BYTES = Float64Array.BYTES_PER_ELEMENT

/**
 * Its numbers only grow, and a process remembers the highest that it has seen. Updates are not synced: the counts
 * may then lag behind the database, which is never taken for a loss.
 */
export class Witness {
  readonly #path: string
  readonly #descriptor: number
  readonly #known = new Float64Array(DATES_AT + SLOTS)
  readonly #stored = new Float64Array(DATES_AT + SLOTS)
  /** The latest date that was accepted from the senders of each slot. */
  readonly latestDates: Float64Array = this.#known.subarray(DATES_AT)

  private constructor(path: string, descriptor: number) {
    this.#path = path
    this.#descriptor = descriptor
    readSync(descriptor, this.#known, 0, this.#known.byteLength, 0)
  }

  /** Gives nothing if there is no such file. An emptied one still shows that there was a store, and has the id 0. */
  static open(path: string): Witness | undefined {
    if (!statSync(path, { throwIfNoEntry: false })) return undefined
    const witness = new Witness(path, openSync(path, 'r+'))
    const version = witness.#known[VERSION_AT]
    if (version === VERSION || version === 0) return witness
    witness.close()
    throw new SealwireError('unsupported_store', `${path} is not of version ${VERSION}: upgrade Sealwire`)
  }

  /** Always a new file, so that a process that still uses a lost database cannot write to it. */
  static create(path: string, id: number, mode: number): Witness {
    const fields = new Float64Array(DATES_AT + SLOTS)
    fields.set([VERSION, id])
    const descriptor = openSync(`${path}.new`, 'w+', mode)
    try {
      fchmodSync(descriptor, mode)
      writeSync(descriptor, fields)
      fsyncSync(descriptor)
      renameSync(`${path}.new`, path)
      return new Witness(path, descriptor)
    } catch (error) {
      closeSync(descriptor)
      throw error
    }
  }

  /** Names the database. One that is started after a loss has another id. */
  get id(): number {
    return this.#known[ID_AT]!
  }

  /** How many transactions the database has had, at least. */
  get commits(): number {
    return this.#known[COMMITS_AT]!
  }

  /** How many of them are in the main file, and so perhaps no longer in the log. */
  get mergedCommits(): number {
    return this.#known[MERGED_AT]!
  }

  /** Whether this is still the file at its path. */
  isInPlace(): boolean {
    const atPath = statSync(this.#path, { bigint: true, throwIfNoEntry: false })
    return atPath?.ino === fstatSync(this.#descriptor, { bigint: true }).ino
  }

  /** Takes in what other processes have written. That works even after the file was deleted. */
  refresh(): void {
    readSync(this.#descriptor, this.#stored, 0, this.#stored.byteLength, 0)
    if (this.#stored[ID_AT] === this.id) raise(this.#known, this.#stored)
  }

  /** Call it under the database's write lock, after `refresh`. */
  saveDates(): void {
    writeSync(this.#descriptor, this.latestDates, 0, this.latestDates.byteLength, DATES_AT * FIELD_BYTES)
  }

  saveCommits(commits: number): void {
    this.#saveCount(COMMITS_AT, commits)
  }

  saveMergedCommits(commits: number): void {
    this.#saveCount(MERGED_AT, commits)
  }

  close(): void {
    closeSync(this.#descriptor)
  }

  #saveCount(index: number, count: number): void {
    if (count <= this.#known[index]!) return
    this.#known[index] = count
    try {
      writeSync(this.#descriptor, this.#known, index * FIELD_BYTES, FIELD_BYTES, index * FIELD_BYTES)
    } catch {
      // The transaction is already on disk, so it must be answered.
    }
  }
}
