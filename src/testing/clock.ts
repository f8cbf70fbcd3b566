import { requireInteger } from '../internal/options.js'

/** A clock that stands still until a test moves it. */
export interface TestClock {
  /** Unix milliseconds. Pass it as any `now` option. */
  readonly now: () => number
  /** Moves the clock by this many milliseconds. A negative number moves it back. */
  advance(ms: number): void
  set(nowMs: number): void
}

const requireTime = (name: string, timeMs: number): number =>
  requireInteger(name, timeMs, { min: 0, unit: 'Unix milliseconds' })

/**
 * Makes a clock that stands still until a test moves it. It starts at the real time by default, so that stores and
 * peers with a clock of their own agree with it.
 */
export function createTestClock(startMs: number = Date.now()): TestClock {
  let currentMs = requireTime('startMs', startMs)
  return {
    now: () => currentMs,
    advance(ms) {
      const range = { min: -currentMs, max: Number.MAX_SAFE_INTEGER - currentMs, unit: 'milliseconds' }
      currentMs += requireInteger('ms', ms, range)
    },
    set(nowMs) {
      currentMs = requireTime('nowMs', nowMs)
    },
  }
}
