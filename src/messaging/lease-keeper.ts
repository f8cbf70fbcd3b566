// Renews a lease while its handler runs, and tells the handler if it is lost.
import { SealwireError } from '../errors.js'
import { type Timer, backgroundTimer } from '../internal/deadline.js'
import type { Clock } from '../internal/options.js'
import type { Lease, ReplayEntry, ReplayStore } from '../replay/store.js'

/** What a running handler can know of its lease. */
export interface RunningLease {
  /** Whether the store cannot rule out that the message was handled before. Check your own records, if so. */
  readonly mayBeRepeat: boolean
  /** Aborts when the lease is lost. From then on, another handler may get the same message. */
  readonly signal: AbortSignal
}

/** A lease that a store has granted. */
export interface Grant {
  store: ReplayStore
  entry: ReplayEntry
  /** Each renewal replaces it. */
  lease: Lease
  leaseMs: number
  now: Clock
}

/** With three, one renewal can fail and the next is still in time. */
const RENEWALS_PER_LEASE = 3

export class LeaseKeeper implements RunningLease {
  readonly mayBeRepeat: boolean
  readonly #grant: Grant
  readonly #limitMs: number
  #controller: AbortController | undefined
  #timer: Timer | undefined
  #isRenewing = false
  #isStopped = false

  constructor(grant: Grant, mayBeRepeat: boolean, maxLeaseMs: number) {
    this.mayBeRepeat = mayBeRepeat
    this.#grant = grant
    this.#limitMs = grant.lease.untilMs - grant.leaseMs + maxLeaseMs
  }

  /** Made on first use, because it costs more than the rest of a lease. */
  get signal(): AbortSignal {
    return (this.#controller ??= new AbortController()).signal
  }

  /** Keeps the lease until `work` settles. */
  async keepDuring<T>(work: PromiseLike<T>): Promise<T> {
    const done = Promise.resolve(work)
    const stop = (): void => this.#stop()
    done.then(stop, stop)
    // An async handler that has already finished stops us during this pause, and so needs no timer.
    await undefined
    if (!this.#isStopped) this.#tick(false)
    return await done
  }

  #tick(isTimerDue: boolean): void {
    const { lease, leaseMs, now } = this.#grant
    let nowMs: number
    try {
      nowMs = now()
    } catch {
      return this.#lose('The clock failed, so the lease cannot be renewed')
    }
    const leftMs = lease.untilMs - nowMs
    if (leftMs <= 0)
      return this.#lose(nowMs < this.#limitMs ? 'The lease lapsed' : 'The handler outlasted maxLeaseMs')
    const intervalMs = Math.ceil(leaseMs / RENEWALS_PER_LEASE)
    this.#timer = backgroundTimer(() => this.#tick(true), Math.min(intervalMs, leftMs))
    // A slow claim, or a handler that blocked before it first waited, has used up part of the lease already.
    if (isTimerDue || leftMs <= leaseMs - intervalMs) void this.#renew(nowMs)
  }

  async #renew(nowMs: number): Promise<void> {
    const { store, entry, lease, leaseMs } = this.#grant
    const longer = { token: lease.token, untilMs: Math.min(nowMs + leaseMs, this.#limitMs) }
    if (!store.renew || this.#isRenewing || longer.untilMs <= lease.untilMs) return
    this.#isRenewing = true
    try {
      if (await store.renew(entry, nowMs, longer)) this.#grant.lease = longer
      else this.#lose('The replay store no longer holds the lease')
    } catch {
      // The store cannot tell. The lease holds until it lapses, and the next tick asks again.
    } finally {
      this.#isRenewing = false
    }
  }

  #lose(reason: string): void {
    if (this.#isStopped) return
    this.#stop()
    this.#controller ??= new AbortController()
    this.#controller.abort(new SealwireError('timeout', reason))
  }

  #stop(): void {
    this.#isStopped = true
    if (this.#timer !== undefined) clearTimeout(this.#timer)
  }
}
