// Each signature covers the hash of the one before, so entries are signed one at a time. They are stored in
// groups, and the next group is signed while the last is on its way to disk.
import type { Signer } from '../../crypto/provider.js'
import { SealwireError } from '../../errors.js'
import { encodeBase64Url } from '../../internal/base64.js'
import { isPending } from '../../internal/maybe-promise.js'
import { type AuditHead, GENESIS, auditEntryHash, linkHash, transientBytes } from './chain.js'
import { parseEntry } from './entry.js'
import { Heartbeat } from './heartbeat.js'
import type { AuditStore } from './store.js'

export interface Waiter {
  resolve(prevHash: string, entrySignature: string): void
  reject(error: unknown): void
}

interface Job {
  /**
   * The entry's JSON without `prevHash` and `entrySignature`. A job with no draft writes nothing: `head()` uses
   * one to wait for earlier jobs.
   */
  draft: string | undefined
  waiter: Waiter | undefined
  prevHash: string
  signature: string
}

/** Signed jobs on their way to the store. */
interface Write {
  group: Job[]
  lines: string[]
  /** Of the last line. */
  hash: string
}

export interface WriterParts {
  signer: Signer
  store: AuditStore
  /** Runs after each group, and may add entries. */
  onStored(): void
  onError(error: unknown): void
}

/**
 * Entries per write. It is large enough to share the cost of a disk sync, and small enough to sign in a few
 * milliseconds.
 */
const GROUP_SIZE = 256
/** The memory that a waiting entry takes besides its text. */
const JOB_BYTES = 128

const backlogBytesOf = (draft: string | undefined): number => JOB_BYTES + (draft?.length ?? 0)

export class ChainWriter {
  /** Covers the entries that are safely stored. */
  head: AuditHead
  backlogBytes = 0
  /**
   * Set once signing or storing fails, and never cleared: what the store holds is unknown until it is opened
   * again.
   */
  failure: { error: unknown } | undefined
  readonly #parts: WriterParts
  /** Every job that is not yet stored, oldest first. The first `#taken` are being signed or stored. */
  readonly #jobs: Job[] = []
  #taken = 0
  /** Stands for the loop that is writing. A loop that finds another here has been replaced, and stops. */
  #running: Heartbeat | undefined
  #writing: Write | undefined
  #isResuming = false

  constructor(parts: WriterParts) {
    this.#parts = parts
    this.head = parts.store.head
  }

  add(draft: string | undefined, waiter?: Waiter): void {
    if (this.failure) return waiter?.reject(this.failure.error)
    this.#jobs.push({ draft, waiter, prevHash: '', signature: '' })
    this.backlogBytes += backlogBytesOf(draft)
    if (!this.#running || this.#running.hasStopped()) this.#start()
  }

  /** Whether the request that was writing has ended, and no later one has stored anything yet. Only on Workers. */
  get isInterrupted(): boolean {
    return this.#isResuming || !!this.#running?.isSilent
  }

  /** For a caller that waits on the log. On Workers, its request takes over if the one that was writing has ended. */
  watch<T>(waiting: Promise<T>): Promise<T> {
    return Heartbeat.poll(waiting, () => {
      if (this.#running?.hasStopped()) this.#start()
    })
  }

  #start(): void {
    this.#isResuming = !!this.#running && this.#jobs.length > 0
    const running = (this.#running = new Heartbeat())
    this.#taken = 0
    // Entries added in the same tick share a group.
    queueMicrotask(() => {
      void this.#run(running)
        .catch((error: unknown) => this.#running === running && this.#fail(error))
        .finally(() => running.end())
    })
  }

  async #run(running: Heartbeat): Promise<void> {
    const interrupted = this.#writing
    if (interrupted) {
      const missing = await this.#linesMissingFrom(interrupted)
      if (this.#running !== running) return
      this.#taken = interrupted.group.length
      await this.#store(interrupted, missing, running)
    }
    let { hash } = this.head
    let storing: Promise<void> | undefined
    while (this.#running === running && (this.#jobs.length > 0 || storing)) {
      const group = this.#jobs.slice(this.#taken, this.#taken + GROUP_SIZE)
      this.#taken += group.length
      const lines: string[] = []
      const signing = this.#sign(group, hash, lines)
      const [signed, stored] = await Promise.allSettled([signing, storing])
      if (this.#running !== running) return
      if (stored.status === 'rejected') throw stored.reason
      if (signed.status === 'rejected') throw signed.reason
      hash = signed.value
      storing = group.length > 0 ? this.#store({ group, lines, hash }, lines, running) : undefined
    }
    if (this.#running === running) this.#running = undefined
  }

  /** An interrupted write may have stored all of its lines, some or none. The store's last line tells which. */
  async #linesMissingFrom({ lines }: Write): Promise<string[]> {
    let last = ''
    for await (const line of this.#parts.store.lines()) last = line.trim() || last
    const stored = lines.indexOf(last) + 1
    const entry = parseEntry(last)
    const lastHash = last ? entry && auditEntryHash(entry) : GENESIS.hash
    if (stored > 0 || lastHash === this.head.hash) return lines.slice(stored)
    throw new SealwireError(
      'audit_damaged',
      'A write was interrupted, and the store does not end where the log does',
    )
  }

  /** Fills `lines`, and gives the hash of the last. */
  async #sign(group: Job[], hash: string, lines: string[]): Promise<string> {
    const { signer } = this.#parts
    for (const job of group) {
      if (job.draft === undefined) continue
      const fields = `${job.draft.slice(0, -1)},"prevHash":"${hash}"`
      const signed = `${fields}}`
      job.prevHash = hash
      const signature = signer.sign(transientBytes(signed))
      job.signature = encodeBase64Url(isPending(signature) ? await signature : signature)
      hash = linkHash(signed, job.signature)
      lines.push(`${fields},"entrySignature":"${job.signature}"}`)
    }
    return hash
  }

  async #store(write: Write, missing: string[], running: Heartbeat): Promise<void> {
    const { group, lines, hash } = (this.#writing = write)
    const appending = missing.length > 0 ? this.#parts.store.append(missing) : undefined
    if (appending) await appending
    if (this.#running !== running) return
    this.#writing = undefined
    this.#isResuming = false
    this.head = { length: this.head.length + lines.length, hash }
    this.#jobs.splice(0, group.length)
    this.#taken -= group.length
    for (const { draft, waiter, prevHash, signature } of group) {
      this.backlogBytes -= backlogBytesOf(draft)
      waiter?.resolve(prevHash, signature)
    }
    this.#parts.onStored()
  }

  #fail(error: unknown): void {
    this.failure = { error }
    this.#running = undefined
    for (const { waiter } of this.#jobs.splice(0)) waiter?.reject(error)
    this.#parts.onError(error)
  }
}
