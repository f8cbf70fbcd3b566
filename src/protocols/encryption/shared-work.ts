import { BoundedMap } from '../../internal/bounded-map.js'
import type { MaybePromise } from '../../internal/maybe-promise.js'

/** A cache of slow results. Callers share one that is under way, get a finished one at once, and retry a failed one. */
export class SharedWork<T> extends BoundedMap<string, MaybePromise<T>> {
  start(key: string, work: Promise<T>): Promise<T> {
    this.set(key, work)
    work.then(
      (result) => this.get(key) === work && this.set(key, result),
      () => this.get(key) === work && this.delete(key),
    )
    return work
  }
}
