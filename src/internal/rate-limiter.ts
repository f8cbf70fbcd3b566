import { BoundedMap } from './bounded-map.js'
import { optionChecker } from './option-names.js'
import { type Clock, checkedClock, requireInteger } from './options.js'

/** How many calls a rate limiter allows, and in what time. */
export interface RateLimiterOptions {
  /** How many calls a key may make in one window, which opens with its first call. */
  limit: number
  windowMs: number
  /** How many keys are counted, and how many more are held blocked. Default 10,000. */
  maxKeys?: number
  /** The clock, in Unix milliseconds. Default `Date.now`. */
  now?: Clock
}

/** Whether a call may go ahead, and if not, how long to wait. */
export type RateDecision = { allowed: true } | { allowed: false; retryAfterMs: number }

/** Limits the calls of each key in this process. It comes from `createRateLimiter`. */
export interface RateLimiter {
  /** Counts one call for `key`, unless it is refused. */
  consume(key: string): RateDecision
}

const checkLimiterOptions = /* @__PURE__ */ optionChecker<RateLimiterOptions>({
  limit: ['requests', 'maxRequests', 'max', 'points'],
  windowMs: ['intervalMs', 'durationMs', 'duration'],
  maxKeys: ['maxEntries', 'capacity'],
  now: ['clock'],
})

const ALLOWED: RateDecision = { allowed: true }

/**
 * Makes a rate limiter that counts each key's calls in bounded memory. A flood of new keys can reset another key's
 * count, but cannot unblock it. When `maxKeys` keys are blocked, every call is refused until one block ends.
 */
export function createRateLimiter(options: RateLimiterOptions): RateLimiter {
  checkLimiterOptions(options)
  const limit = requireInteger('limit', options?.limit)
  const windowMs = requireInteger('windowMs', options.windowMs, { unit: 'milliseconds' })
  const maxKeys = requireInteger('maxKeys', options.maxKeys ?? 10_000)
  const now = checkedClock(options.now)
  const windows = new BoundedMap<string, { calls: number; endsAtMs: number }>(maxKeys)
  const blockedUntil = new Map<string, number>()

  /** The time at which another key can be blocked. It drops the blocks that have ended. */
  function roomAt(nowMs: number): number {
    if (blockedUntil.size < maxKeys) return nowMs
    for (const [key, untilMs] of blockedUntil) {
      if (untilMs > nowMs) return blockedUntil.size < maxKeys ? nowMs : untilMs
      blockedUntil.delete(key)
    }
    return nowMs
  }

  return {
    consume(key) {
      const nowMs = now()
      const retryAfterMs = Math.max(blockedUntil.get(key) ?? 0, roomAt(nowMs)) - nowMs
      if (retryAfterMs > 0) return { allowed: false, retryAfterMs }

      let window = windows.get(key)
      if (!window || window.endsAtMs <= nowMs) {
        window = { calls: 0, endsAtMs: nowMs + windowMs }
        blockedUntil.delete(key)
        windows.delete(key)
        windows.set(key, window)
      }
      if (++window.calls === limit) {
        windows.delete(key)
        blockedUntil.set(key, window.endsAtMs)
      }
      return ALLOWED
    },
  }
}
