import { sleep } from '../../internal/deadline.js'
import { isUnanswered } from './http.js'

export const MAX_ATTEMPTS = 4
const FIRST_CEILING_MS = 20
const LAST_CEILING_MS = 1000

/**
 * A random wait, whose ceiling doubles with each attempt. It is random so that writers who collided do not collide
 * again.
 */
export function backoffMs(attempt: number): number {
  return Math.random() * Math.min(FIRST_CEILING_MS * 2 ** attempt, LAST_CEILING_MS)
}

/** `Retry-After` holds seconds or an HTTP date. */
export function retryAfterMs(headers: Headers, nowMs: number): number | undefined {
  const text = headers.get('retry-after') ?? ''
  const waitMs = /^\d+$/.test(text) ? Number(text) * 1000 : Date.parse(text) - nowMs
  return Number.isNaN(waitMs) ? undefined : Math.max(waitMs, 0)
}

/**
 * Sends a request again after a timeout or a failed connection, up to `MAX_ATTEMPTS` in all. Use it only for
 * requests that are safe to repeat.
 */
export async function retryUnanswered<T>(request: () => Promise<T>): Promise<T> {
  for (let attempt = 1; ; attempt++) {
    try {
      return await request()
    } catch (error) {
      if (!isUnanswered(error) || attempt === MAX_ATTEMPTS) throw error
      await sleep(backoffMs(attempt))
    }
  }
}
