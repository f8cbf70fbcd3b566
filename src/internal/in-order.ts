import { type MaybePromise, isPending } from './maybe-promise.js'

interface Slot<T> {
  result: { value: T } | undefined
  next: Slot<T> | undefined
}

/** Lets work overlap, and hands on its results in the order in which it was added. */
export class InOrder<T> {
  readonly #onResult: (value: T) => void
  readonly #onError: (error: unknown) => void
  #first: Slot<T> | undefined
  #last: Slot<T> | undefined

  /** Nothing that was added after failed work is handed on. */
  constructor(onResult: (value: T) => void, onError: (error: unknown) => void) {
    this.#onResult = onResult
    this.#onError = onError
  }

  add(work: MaybePromise<T>): void {
    if (!this.#first && !isPending(work)) return this.#onResult(work)
    const slot: Slot<T> = { result: undefined, next: undefined }
    if (this.#first) this.#last!.next = slot
    else this.#first = slot
    this.#last = slot
    Promise.resolve(work)
      .then((value) => {
        slot.result = { value }
        this.#handOn()
      })
      .catch(this.#onError)
  }

  #handOn(): void {
    while (this.#first?.result) {
      const { value } = this.#first.result
      // If using it fails, the emptied slot stays first and holds back the rest.
      this.#first.result = undefined
      this.#onResult(value)
      this.#first = this.#first.next
    }
    if (!this.#first) this.#last = undefined
  }
}
