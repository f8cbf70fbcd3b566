import { SealwireError } from '../errors.js'

/** Rejects with `timeout` if `work` has not settled in time. The work itself goes on. */
export function withDeadline<T>(work: PromiseLike<T>, timeoutMs: number, what: string): Promise<T> {
  let timer: ReturnType<typeof setTimeout>
  return new Promise<T>((resolve, reject) => {
    timer = setTimeout(
      () => reject(new SealwireError('timeout', `${what} took more than ${timeoutMs} ms`)),
      timeoutMs,
    )
    work.then(resolve, reject)
  }).finally(() => clearTimeout(timer))
}
