import { SealwireError } from '../errors.js'
import { requireInteger } from './options.js'

/** Timers fire at once if asked for more. */
export const MAX_TIMER_MS = 2 ** 31 - 1

export function requireDuration(name: string, value: unknown): number {
  return requireInteger(name, value, { max: MAX_TIMER_MS, unit: 'milliseconds' })
}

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

/** Checks how long a call to a store or a host may take. */
export const requireTimeout = (timeoutMs: unknown): number =>
  requireInteger('timeoutMs', timeoutMs, { max: 30_000, unit: 'milliseconds' })

export const sleep = (ms: number): Promise<void> => new Promise((resolve) => setTimeout(resolve, ms))
