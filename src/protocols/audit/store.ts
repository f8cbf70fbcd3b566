import type { MaybePromise } from '../../internal/maybe-promise.js'
import { type AuditHead, GENESIS } from './chain.js'

/** Keeps one log's entries, as lines of JSON. It must have one writer. */
export interface AuditStore {
  /** Where the log stood when the store was opened. */
  readonly head: AuditHead
  /** The head just before the oldest line held. Needed only by a store that drops old lines. */
  readonly from?: AuditHead
  /** Finishes once the lines are safe. Calls never overlap, and none follows one that failed. */
  append(lines: readonly string[]): MaybePromise<void>
  /** The lines held at the time of the call, oldest first. */
  lines(): Iterable<string> | AsyncIterable<string>
  close?(): MaybePromise<void>
}

export class MemoryAuditStore implements AuditStore {
  readonly head = GENESIS
  readonly #capacity: number
  readonly #ring: string[] = []
  #length = 0

  constructor(capacity: number) {
    this.#capacity = capacity
  }

  get from(): AuditHead {
    if (this.#length <= this.#capacity) return GENESIS
    const { prevHash } = JSON.parse(this.#ring[this.#length % this.#capacity]!) as { prevHash: string }
    return { length: this.#length - this.#capacity, hash: prevHash }
  }

  append(lines: readonly string[]): void {
    for (const line of lines) this.#ring[this.#length++ % this.#capacity] = line
  }

  lines(): string[] {
    const oldest = this.#length % this.#capacity
    return this.#ring.slice(oldest).concat(this.#ring.slice(0, oldest))
  }
}
