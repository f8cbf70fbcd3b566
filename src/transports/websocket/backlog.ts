// The messages that wait for the peer's window, and the promises that `send` gave for them.
import type { SealwireError } from '../../errors.js'
import { Fifo } from '../../internal/fifo.js'
import type { Payload } from './writer.js'

interface Waiting {
  payload: Payload
  resolve(): void
  reject(error: SealwireError): void
}

/** What a waiting message is taken to cost in memory, besides its payload. */
const WAITING_BYTES = 256
const costOf = ({ payload }: Waiting): number => payload.length + WAITING_BYTES

export class Backlog {
  readonly maxBytes: number
  readonly #queue = new Fifo<Waiting>()
  /** The sends that have not resolved: those made since `onMessage` was last called, and the rest. */
  readonly #recent = new Set<Waiting>()
  readonly #earlier = new Set<Waiting>()
  #bytes = 0
  #releasedBytes = 0
  /** How much more may be released as soon as it is queued. */
  #allowanceBytes = 0

  constructor(maxBytes: number) {
    this.maxBytes = maxBytes
  }

  get size(): number {
    return this.#queue.size
  }

  get freeBytes(): number {
    return this.maxBytes - this.#bytes
  }

  /** The size of the messages whose `send` has resolved, though they still wait. */
  get releasedBytes(): number {
    return this.#releasedBytes
  }

  get hasUnresolved(): boolean {
    return this.#recent.size + this.#earlier.size > 0
  }

  /** Whether a send that was made during the current call of `onMessage` has not resolved. */
  get hasRecent(): boolean {
    return this.#recent.size > 0
  }

  push(payload: Payload, isHandling: boolean): Promise<void> {
    return new Promise((resolve, reject) => {
      const waiting = { payload, resolve, reject }
      this.#queue.push(waiting)
      this.#bytes += costOf(waiting)
      if (isHandling && this.#allowanceBytes > 0 && this.freeBytes >= 0) this.#resolveEarly(waiting)
      else this.#recent.add(waiting)
    })
  }

  shift(): Waiting {
    const waiting = this.#queue.shift()!
    this.#bytes -= costOf(waiting)
    if (!this.#recent.delete(waiting) && !this.#earlier.delete(waiting))
      this.#releasedBytes -= costOf(waiting)
    if (this.size === 0) this.#allowanceBytes = 0
    return waiting
  }

  rejectAll(error: SealwireError): void {
    while (this.size > 0) this.shift().reject(error)
  }

  noteHandlerCall(): void {
    if (!this.hasRecent) return
    for (const waiting of this.#recent) this.#earlier.add(waiting)
    this.#recent.clear()
  }

  /**
   * Resolves the sends that the handler most likely awaits, and then those of later handlers, up to about `bytes`.
   * A loop that floods made its send earlier, so it stays held back.
   */
  release(bytes: number): void {
    this.#allowanceBytes = bytes
    const sends = this.hasRecent ? this.#recent : this.#earlier
    for (const waiting of sends) this.#resolveEarly(waiting)
    sends.clear()
  }

  #resolveEarly(waiting: Waiting): void {
    this.#allowanceBytes -= costOf(waiting)
    this.#releasedBytes += costOf(waiting)
    waiting.resolve()
  }
}
