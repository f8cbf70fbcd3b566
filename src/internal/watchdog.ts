import { type Timer, backgroundTimer } from './deadline.js'

export interface WatchdogParts {
  intervalMs: number
  /** How many whole intervals may pass without a `reset`. */
  intervals: number
  /** The same before the first `reset`, if that differs. */
  firstIntervals?: number
  /** Called after each interval but the last. */
  onInterval?(): void
  onExpiry(): void
}

/**
 * Expires when nothing has reset it for a while. It counts its own timers and reads no clock. So a paused event loop
 * or a throttled timer costs one interval, and what arrived meanwhile is read before the next.
 */
export class Watchdog {
  readonly #parts: WatchdogParts
  #timer: Timer | undefined
  #intervalsLeft: number

  constructor(parts: WatchdogParts) {
    this.#parts = parts
    this.#intervalsLeft = parts.firstIntervals ?? parts.intervals
  }

  start(): this {
    this.#timer = backgroundTimer(() => {
      if (this.#intervalsLeft-- === 0) return this.#parts.onExpiry()
      this.start()
      this.#parts.onInterval?.()
    }, this.#parts.intervalMs)
    return this
  }

  reset(): void {
    this.#intervalsLeft = this.#parts.intervals
  }

  stop(): void {
    clearTimeout(this.#timer)
  }
}
