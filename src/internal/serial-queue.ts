import { Fifo } from './fifo.js'
import { type MaybePromise, isPending } from './maybe-promise.js'
import type { ErrorHook } from './options.js'

/** Runs steps one at a time, in the order of the calls. If nothing is running, a step starts at once. */
export class SerialQueue {
  readonly #onError: ErrorHook
  #waiting = new Fifo<() => unknown>()
  #isRunning = false
  #isStopped = false

  /** `onError` gets whatever a step throws. The next step still runs, unless `onError` calls `stop`. */
  constructor(onError: ErrorHook) {
    this.#onError = onError
  }

  /** How many steps have not finished. */
  get length(): number {
    return this.#waiting.size + Number(this.#isRunning)
  }

  get isStopped(): boolean {
    return this.#isStopped
  }

  /** If the step returns a promise, the next one waits for it. */
  add(step: () => unknown): void {
    if (this.#isStopped) return
    this.#waiting.push(step)
    if (!this.#isRunning) this.#runWaiting()
  }

  /** For work that has already started, and may overlap with other work. Only its result waits for its turn. */
  addResult<T>(work: MaybePromise<T>, use: (result: T) => unknown): void {
    if (!isPending(work)) return this.add(() => use(work))
    // A failure is reported in its turn, and must not count as unhandled until then.
    work.then(undefined, () => {})
    this.add(() => work.then((result) => this.#isStopped || use(result)))
  }

  /** Like `add`, but the caller gets the step's result or error. Do not use it on a queue that may be stopped. */
  run<T>(step: () => MaybePromise<T>): Promise<T> {
    return new Promise((resolve, reject) =>
      this.add(async () => {
        try {
          resolve(await step())
        } catch (error) {
          reject(error)
        }
      }),
    )
  }

  /** Drops the steps that are waiting, and all later ones. An error of the running step is dropped too. */
  stop(): void {
    this.#isStopped = true
    this.#waiting = new Fifo()
  }

  readonly #runWaiting = (): void => {
    this.#isRunning = true
    for (let step = this.#waiting.shift(); step; step = this.#waiting.shift()) {
      try {
        const outcome = step()
        if (isPending(outcome)) return void outcome.then(this.#runWaiting, this.#failAndGoOn)
      } catch (error) {
        this.#fail(error)
      }
    }
    this.#isRunning = false
  }

  readonly #failAndGoOn = (error: unknown): void => {
    this.#fail(error)
    this.#runWaiting()
  }

  #fail(error: unknown): void {
    try {
      if (!this.#isStopped) this.#onError(error)
    } catch (hookError) {
      // A hook that throws must not leave the queue stuck.
      throwUncaught(hookError)
    }
  }
}

/** Raises an error of the user's own code as an uncaught exception, outside the code that called it. */
export function throwUncaught(error: unknown): void {
  queueMicrotask(() => {
    throw error
  })
}
