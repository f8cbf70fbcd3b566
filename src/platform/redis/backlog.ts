import { backgroundTimer } from '../../internal/deadline.js'
import { Tally } from './sender-quota.js'
import type { Write } from './write-script.js'
import { WRITES_PER_SCRIPT, type Writer } from './writer.js'

const CAPACITY = 500_000
const SENDER_CAPACITY = CAPACITY / 4
const RETRY_MS = 50
const PRUNE_INTERVAL_MS = 1000

interface PendingWrite {
  id: string
  write: Write
  /** On the monotonic clock. By then the key would have expired. */
  lapsesAt: number
}

const idOf = (key: string, value: string): string => `${value} ${key}`

/** Releases, commits and receipts that Redis has yet to confirm. They are sent until it does, or they no longer matter. */
export class Backlog {
  /** Whether the last attempt failed. */
  isStalled = false
  readonly #writer: Writer
  readonly #pending = new Map<string, PendingWrite>()
  readonly #bySender = new Tally()
  #isRunning = false
  #pruneAt = 0

  constructor(writer: Writer) {
    this.#writer = writer
  }

  get size(): number {
    return this.#pending.size
  }

  hasRoomFor(sender: string): boolean {
    return this.size === 0 || (this.size < CAPACITY && this.#bySender.of(sender) < SENDER_CAPACITY)
  }

  isReleasing(key: string, value: string): boolean {
    return this.#pending.get(idOf(key, value))?.write.action === 'release'
  }

  add(write: Write): void {
    const id = idOf(write.key, write.value)
    if (!this.#pending.has(id)) this.#bySender.add(write.sender, 1)
    this.#pending.set(id, { id, write, lapsesAt: performance.now() + write.holdMs })
    if (!this.#isRunning) this.#runAfter(0)
  }

  #runAfter(delayMs: number): void {
    this.#isRunning = true
    backgroundTimer(() => void this.#run(), delayMs)
  }

  async #run(): Promise<void> {
    this.#prune()
    // While Redis is away one write probes for it, so that the client's own queue does not fill with copies.
    const size = this.isStalled ? 1 : WRITES_PER_SCRIPT
    const round: Promise<boolean>[] = []
    for (const pending of this.#pending.values()) if (round.push(this.#attempt(pending)) === size) break
    this.isStalled = (await Promise.all(round)).includes(false)
    this.#isRunning = false
    if (this.size > 0) this.#runAfter(this.isStalled ? RETRY_MS : 0)
  }

  async #attempt(pending: PendingWrite): Promise<boolean> {
    const failure = await this.#writer.run(pending.write)
    // If it was added again meanwhile, there is reason to send it again.
    if (this.#pending.get(pending.id) !== pending) return !failure
    this.#pending.delete(pending.id)
    // To the back, so that one dead master does not hold up what is meant for the others.
    if (failure) this.#pending.set(pending.id, pending)
    else this.#bySender.add(pending.write.sender, -1)
    return !failure
  }

  #prune(): void {
    const now = performance.now()
    if (now < this.#pruneAt) return
    this.#pruneAt = now + PRUNE_INTERVAL_MS
    for (const { id, write, lapsesAt } of this.#pending.values()) {
      if (lapsesAt > now) continue
      this.#pending.delete(id)
      this.#bySender.add(write.sender, -1)
    }
  }
}
