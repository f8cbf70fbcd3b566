import { BoundedMap } from './bounded-map.js'
import { withDeadline } from './deadline.js'
import type { MaybePromise } from './maybe-promise.js'
import { type Clock, requireInteger } from './options.js'

export interface ReadCacheOptions<T> {
  /** Names the source in a timeout. */
  what: string
  read(key: string): Promise<T>
  /** Counted from the start of a read. */
  cacheMs: number
  /** How long a failure is repeated before the source is asked again. */
  failureMs: number
  timeoutMs: number
  now: Clock
}

interface Reading<T> {
  startedAtMs: number
  promise: Promise<T>
  failedAtMs?: number
}

interface Slot<T> {
  /** From the latest read that succeeded. A failed refresh does not take it away before its time. */
  value: T | undefined
  readAtMs: number
  reading: Reading<T> | undefined
}

const KEYS_CACHED = 10_000

/** An age below zero means that the clock was set back. */
export const isWithin = (ageMs: number, limitMs: number): boolean => ageMs >= 0 && ageMs < limitMs

/** Caches remote reads for `cacheMs`. An older value is never used, even if the source cannot be read. */
export class ReadCache<T extends object> {
  readonly #options: ReadCacheOptions<T>
  readonly #slots = new BoundedMap<string, Slot<T>>(KEYS_CACHED)

  constructor(options: ReadCacheOptions<T>) {
    requireInteger('cacheMs', options.cacheMs, { min: 0, max: 3_600_000, unit: 'milliseconds' })
    this.#options = options
  }

  get(key: string, maxAgeMs = Infinity): MaybePromise<T> {
    const { cacheMs, failureMs, timeoutMs, what, now } = this.#options
    const nowMs = now()
    const limitMs = Math.min(cacheMs, maxAgeMs)
    let slot = this.#slots.get(key)
    if (slot?.value && isWithin(nowMs - slot.readAtMs, limitMs)) return slot.value
    if (!slot) this.#slots.set(key, (slot = { value: undefined, readAtMs: 0, reading: undefined }))

    const { reading } = slot
    const isCurrent =
      reading &&
      (reading.failedAtMs === undefined
        ? isWithin(nowMs - reading.startedAtMs, Math.min(limitMs, timeoutMs))
        : isWithin(nowMs - reading.failedAtMs, failureMs))
    // Each caller gets its own deadline. On Workers, a shared read never settles if the request that began it is
    // cancelled.
    return withDeadline(isCurrent ? reading.promise : this.#start(key, slot, nowMs), timeoutMs, what)
  }

  forget(key: string): void {
    this.#slots.delete(key)
  }

  #start(key: string, slot: Slot<T>, startedAtMs: number): Promise<T> {
    const { read, now } = this.#options
    const reading: Reading<T> = { startedAtMs, promise: read(key) }
    slot.reading = reading
    reading.promise.then(
      (value) => {
        if (slot.reading !== reading) return
        slot.value = value
        slot.readAtMs = startedAtMs
      },
      () => (reading.failedAtMs = now()),
    )
    return reading.promise
  }
}
