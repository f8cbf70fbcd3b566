import { type MaybePromise, isPending } from '../../support/maybe-promise.js'

/** Lets work run side by side, and uses the results in the order in which they were added. */
export class InOrder {
  readonly #onError: (error: unknown) => void
  #last: Promise<void> | undefined

  constructor(onError: (error: unknown) => void) {
    this.#onError = onError
  }

  add<T>(result: MaybePromise<T>, use: (result: T) => void): void {
    if (!this.#last && !isPending(result)) return this.#run(use, result)
    const last: Promise<void> = Promise.all([result, this.#last]).then(([value]) => {
      this.#run(use, value)
      if (this.#last === last) this.#last = undefined
    }, this.#onError)
    this.#last = last
  }

  #run<T>(use: (result: T) => void, result: T): void {
    try {
      use(result)
    } catch (error) {
      this.#onError(error)
    }
  }
}
