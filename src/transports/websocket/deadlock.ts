// When both windows are full and both handlers await `send`, each side waits for the other. Resolving sends while
// their messages are still in the backlog ends that. But a slow peer looks the same, and should be waited for. So
// sends are released in steps, each after twice as long a standstill as the one before.
import { type Timer, backgroundTimer } from '../../internal/deadline.js'
import type { Backlog } from './backlog.js'

/** How many steps fill the backlog. */
const STEPS = 16
/** The least wait if the current handler has sent nothing. It is probably slow, but may await an earlier send. */
const UNLIKELY_WAIT_MS = 1000

export class DeadlockBreaker {
  readonly #backlog: Backlog
  readonly #stallMs: number
  readonly #isPeerBlocked: () => boolean
  #timer: Timer | undefined
  #waitMs = Infinity

  /** A standstill of about `stallMs` overflows the backlog, which ends the channel. */
  constructor(backlog: Backlog, stallMs: number, isPeerBlocked: () => boolean) {
    this.#backlog = backlog
    this.#stallMs = stallMs
    this.#isPeerBlocked = isPeerBlocked
  }

  /** Call it when either window may have filled. */
  check(): void {
    if (!this.#areBothBlocked()) return
    const { releasedBytes, freeBytes, hasRecent } = this.#backlog
    const stepBytes = (releasedBytes + freeBytes) / STEPS
    const waitMs = Math.max(
      this.#stallMs / 2 ** (freeBytes / stepBytes || 0),
      hasRecent ? 0 : UNLIKELY_WAIT_MS,
    )
    if (waitMs >= this.#waitMs) return
    this.stop()
    this.#waitMs = waitMs
    this.#timer = backgroundTimer(() => {
      if (this.#areBothBlocked()) this.#backlog.release(stepBytes)
      this.restart()
    }, waitMs)
  }

  /** Call it when either side has handled a message. */
  restart(): void {
    this.stop()
    this.check()
  }

  stop(): void {
    if (this.#waitMs === Infinity) return
    clearTimeout(this.#timer)
    this.#waitMs = Infinity
  }

  #areBothBlocked(): boolean {
    return this.#backlog.hasUnresolved && this.#isPeerBlocked()
  }
}
