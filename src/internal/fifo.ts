/** A queue whose `shift` takes constant time, which an array's does not once it is large. */
export class Fifo<T> {
  #arriving: T[] = []
  /** Newest first. */
  #leaving: T[] = []

  get size(): number {
    return this.#arriving.length + this.#leaving.length
  }

  push(item: T): void {
    this.#arriving.push(item)
  }

  shift(): T | undefined {
    if (this.#leaving.length === 0) {
      const empty = this.#leaving
      this.#leaving = this.#arriving.reverse()
      this.#arriving = empty
    }
    return this.#leaving.pop()
  }
}
