import type { Codec } from './library.js'

/** Runs the events of one call one after another, though some must wait for cryptography. */
export class Steps {
  readonly #onFailure: (error: unknown) => void
  #last = Promise.resolve()
  #isStopped = false

  constructor(onFailure: (error: unknown) => void) {
    this.#onFailure = onFailure
  }

  get isStopped(): boolean {
    return this.#isStopped
  }

  add(step: () => unknown): void {
    this.#last = this.#last.then(async () => {
      try {
        if (!this.#isStopped) await step()
      } catch (error) {
        if (this.#isStopped) return
        this.stop()
        this.#onFailure(error)
      }
    })
  }

  /** Encodes at once, as grpc-js would: the caller may change the message afterwards. */
  addEncoded(codec: Codec, message: unknown, step: (bytes: Uint8Array) => unknown): void {
    try {
      const bytes = codec.encode(message)
      this.add(() => step(bytes))
    } catch (error) {
      this.add(() => Promise.reject(error))
    }
  }

  /** Calls the user's code, unless the call is over. What that throws stays uncaught, as grpc-js leaves it. */
  tell(notify: () => void): void {
    try {
      if (!this.#isStopped) notify()
    } catch (error) {
      queueMicrotask(() => {
        throw error
      })
    }
  }

  stop(): void {
    this.#isStopped = true
  }
}
