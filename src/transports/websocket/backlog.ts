// The messages that wait for the peer's window, and the promises that `send` gave for them.
//
// Nothing shows whether a send comes from `onMessage` or from a loop that runs beside it. So a send is taken for the
// handler's if it is made during the current call, unless it is the next one of a sender that was waiting before.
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
  /** The sends that have not resolved: all, those of the current call, and those that are taken for the handler's. */
  readonly #unresolved = new Set<Waiting>()
  readonly #recent = new Set<Waiting>()
  readonly #handlers = new Set<Waiting>()
  /** How many other senders were woken during the current call, and have not come back. */
  #wokenCount = 0
  #bytes = 0

  constructor(maxBytes: number) {
    this.maxBytes = maxBytes
  }

  get size(): number {
    return this.#queue.size
  }

  get freeBytes(): number {
    return this.maxBytes - this.#bytes
  }

  get hasUnresolved(): boolean {
    return this.#unresolved.size > 0
  }

  get holdsHandler(): boolean {
    return this.#handlers.size > 0
  }

  get hasSeveralRecent(): boolean {
    return this.#recent.size > 1
  }

  push(payload: Payload): Promise<void> {
    return new Promise((resolve, reject) => {
      const waiting = { payload, resolve, reject }
      this.#queue.push(waiting)
      this.#bytes += costOf(waiting)
      this.#unresolved.add(waiting)
      this.#recent.add(waiting)
      if (this.#wokenCount > 0) this.#wokenCount--
      else this.#handlers.add(waiting)
    })
  }

  shift(): Waiting {
    const waiting = this.#queue.shift()!
    this.#bytes -= costOf(waiting)
    this.#wake(waiting)
    return waiting
  }

  rejectAll(error: SealwireError): void {
    while (this.size > 0) this.shift().reject(error)
  }

  noteHandlerCall(): void {
    this.#wokenCount = 0
    if (this.#recent.size === 0) return
    this.#recent.clear()
    this.#handlers.clear()
  }

  /** Resolves the oldest send of the current call, so that senders which were mixed up take turns. Gives its size. */
  releaseOne(): number {
    const [waiting] = this.#recent
    if (waiting) this.#release(waiting)
    return waiting ? costOf(waiting) : 0
  }

  /** Of the sends that follow, the first `otherCount` are not taken for the handler's. */
  releaseAll(otherCount: number): void {
    for (const waiting of this.#unresolved) this.#release(waiting)
    this.#wokenCount = Math.min(this.#wokenCount, otherCount)
  }

  #release(waiting: Waiting): void {
    this.#wake(waiting)
    waiting.resolve()
  }

  #wake(waiting: Waiting): void {
    if (!this.#unresolved.delete(waiting)) return
    this.#recent.delete(waiting)
    if (!this.#handlers.delete(waiting)) this.#wokenCount++
  }
}
