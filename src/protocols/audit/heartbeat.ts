// On Workers, timers and I/O belong to the request that began them. When it ends they are dropped, and their promises
// never settle. A timer that has stopped ticking is the only sign of that.

const BEAT_MS = 200
const SILENCE_MS = 2000

const isOnWorkers = (): boolean =>
  (globalThis as { navigator?: { userAgent?: string } }).navigator?.userAgent === 'Cloudflare-Workers'

/** Tells whether the request that made it is still running. On other runtimes it starts no timer and never stops. */
export class Heartbeat {
  #beatAtMs = 0
  #foundSilentAtMs = 0
  readonly #timer: ReturnType<typeof setInterval> | undefined

  /** On Workers, calls `check` now and at each beat until `waiting` settles. */
  static poll<T>(waiting: Promise<T>, check: () => void): Promise<T> {
    if (!isOnWorkers()) return waiting
    check()
    const timer = setInterval(check, BEAT_MS)
    return waiting.finally(() => clearInterval(timer))
  }

  constructor() {
    if (!isOnWorkers()) return
    this.#beatAtMs = Date.now()
    this.#timer = setInterval(() => (this.#beatAtMs = Date.now()), BEAT_MS)
  }

  get isSilent(): boolean {
    return this.#timer !== undefined && Date.now() - this.#beatAtMs > SILENCE_MS
  }

  /** True once it has been found silent twice, some beats apart. After a busy spell, a timer is only late. */
  hasStopped(): boolean {
    if (!this.isSilent) return false
    if (this.#foundSilentAtMs < this.#beatAtMs) this.#foundSilentAtMs = Date.now()
    return Date.now() - this.#foundSilentAtMs >= 2 * BEAT_MS
  }

  end(): void {
    if (this.#timer !== undefined) clearInterval(this.#timer)
  }
}
