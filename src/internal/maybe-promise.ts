/** Hot paths return a value at once when they have it, and a promise only when they must wait. */
export type MaybePromise<T> = T | PromiseLike<T>

export function isPending<T>(value: MaybePromise<T>): value is PromiseLike<T> {
  return typeof value === 'object' && typeof (value as Partial<PromiseLike<T>> | null)?.then === 'function'
}

/** Continues in the same tick if the value is already there. */
export function andThen<T, U>(value: MaybePromise<T>, next: (value: T) => MaybePromise<U>): MaybePromise<U> {
  return isPending(value) ? value.then(next) : next(value)
}
