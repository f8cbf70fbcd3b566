// Each signature covers the hash of the one before, so entries are signed one at a time. They are stored in
// groups, and the next group is signed while the last is on its way to disk.
import type { Signer } from '../../crypto/provider.js'
import { encodeBase64Url } from '../../internal/base64.js'
import { type AuditHead, linkHash, transientBytes } from './chain.js'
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
  #isRunning = false

  constructor(parts: WriterParts) {
    this.#parts = parts
    this.head = parts.store.head
  }

  add(draft: string | undefined, waiter?: Waiter): void {
    if (this.failure) return waiter?.reject(this.failure.error)
    this.#jobs.push({ draft, waiter, prevHash: '', signature: '' })
    this.backlogBytes += backlogBytesOf(draft)
    if (this.#isRunning) return
    this.#isRunning = true
    // Entries added in the same tick share a group.
    queueMicrotask(() => void this.#run())
  }

  async #run(): Promise<void> {
    let { hash } = this.head
    let storing: Promise<void> | undefined
    while (this.#jobs.length > 0 || storing) {
      const group = this.#jobs.slice(this.#taken, this.#taken + GROUP_SIZE)
      this.#taken += group.length
      const lines: string[] = []
      const signing = this.#sign(group, hash, lines)
      const [signed, stored] = await Promise.allSettled([signing, storing])
      if (stored.status === 'rejected') return this.#fail(stored.reason)
      if (signed.status === 'rejected') return this.#fail(signed.reason)
      hash = signed.value
      storing = group.length > 0 ? this.#store(group, lines, hash) : undefined
    }
    this.#isRunning = false
  }

  /** Fills `lines`, and gives the hash of the last. */
  async #sign(group: Job[], hash: string, lines: string[]): Promise<string> {
    const { signer } = this.#parts
    for (const job of group) {
      if (job.draft === undefined) continue
      const fields = `${job.draft.slice(0, -1)},"prevHash":"${hash}"`
      const signed = `${fields}}`
      job.prevHash = hash
      job.signature = encodeBase64Url(await signer.sign(transientBytes(signed)))
      hash = linkHash(signed, job.signature)
      lines.push(`${fields},"entrySignature":"${job.signature}"}`)
    }
    return hash
  }

  async #store(group: Job[], lines: string[], hash: string): Promise<void> {
    const appending = lines.length > 0 ? this.#parts.store.append(lines) : undefined
    if (appending) await appending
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
    for (const { waiter } of this.#jobs.splice(0)) waiter?.reject(error)
    this.#parts.onError(error)
  }
}
