/** Runs a task for any number of callers, one run at a time. */
export class SharedTask<T> {
  readonly #task: () => Promise<T>
  #running: Promise<T> | undefined
  #next: Promise<T> | undefined

  constructor(task: () => Promise<T>) {
    this.#task = task
  }

  /** Joins the run that is under way, or starts one. */
  join(): Promise<T> {
    return (this.#running ??= this.#task().finally(() => (this.#running = undefined)))
  }

  /** Joins a run that starts after this call, and so sees everything that happened before it. */
  joinNext(): Promise<T> {
    if (!this.#running) return this.join()
    const start = (): Promise<T> => {
      this.#next = undefined
      return this.join()
    }
    return (this.#next ??= this.#running.then(start, start))
  }
}
