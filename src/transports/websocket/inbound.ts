// Hands verified messages to the user's handler, one at a time.
import { Fifo } from '../../internal/fifo.js'
import { isPending } from '../../internal/maybe-promise.js'
import type { Delivery } from './reader.js'

export interface InboundParts {
  handle(delivery: Delivery): unknown
  onHandled(delivery: Delivery): void
  onError(error: unknown): void
}

export class Inbound {
  readonly #parts: InboundParts
  readonly #waiting = new Fifo<Delivery | (() => void)>()
  #isBusy = false
  #hasFailed = false

  constructor(parts: InboundParts) {
    this.#parts = parts
  }

  /** A function is called in its turn, even after the handler has failed. */
  add(item: Delivery | (() => void)): void {
    this.#waiting.push(item)
    if (!this.#isBusy) void this.#run()
  }

  async #run(): Promise<void> {
    const { handle, onHandled, onError } = this.#parts
    this.#isBusy = true
    for (let item = this.#waiting.shift(); item; item = this.#waiting.shift()) {
      if (typeof item === 'function') item()
      else if (!this.#hasFailed) {
        try {
          const handling = handle(item)
          if (isPending(handling)) await handling
          onHandled(item)
        } catch (error) {
          this.#hasFailed = true
          onError(error)
        }
      }
    }
    this.#isBusy = false
  }
}
