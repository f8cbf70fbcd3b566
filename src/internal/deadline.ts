import { SealwireError } from '../errors.js'
import { requireInteger } from './options.js'

/** Timers fire at once if asked for more. */
export const MAX_TIMER_MS = 2 ** 31 - 1

export function requireDuration(name: string, value: unknown): number {
  return requireInteger(name, value, { max: MAX_TIMER_MS, unit: 'milliseconds' })
}

/** Rejects with `timeout` if `work` has not settled in time. The work itself goes on. */
export function withDeadline<T>(work: PromiseLike<T>, timeoutMs: number, what: string): Promise<T> {
  let timer: Timer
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

export type Timer = ReturnType<typeof setTimeout>

/** A timer that keeps no process alive, on the runtimes where one would. */
export function backgroundTimer(task: () => void, delayMs: number): Timer {
  const timer: unknown = setTimeout(task, delayMs)
  const { Deno } = globalThis as { Deno?: { unrefTimer(id: number): void } }
  if (typeof timer === 'number') Deno?.unrefTimer(timer)
  else (timer as { unref?(): void }).unref?.()
  return timer as Timer
}
