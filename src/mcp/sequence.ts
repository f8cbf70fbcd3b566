import { type MaybePromise, isPending } from '../internal/maybe-promise.js'

/** Runs steps one after another. A step runs at once, with no promise made, unless an earlier one is still waiting. */
export class Sequence {
  #last: Promise<unknown> | undefined
  #length = 0

  /** How many steps have not finished. */
  get length(): number {
    return this.#length
  }

  /** A step that fails does not hold up the next. */
  run<T>(step: () => MaybePromise<T>): MaybePromise<T> {
    const outcome = this.#last ? this.#last.then(step) : step()
    if (!isPending(outcome)) return outcome
    const finish = (): void => {
      if (--this.#length === 0) this.#last = undefined
    }
    this.#length++
    this.#last = Promise.resolve(outcome).then(finish, finish)
    return outcome
  }
}
