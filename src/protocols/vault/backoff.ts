const FIRST_CEILING_MS = 20
const LAST_CEILING_MS = 1000

export function pause(ms: number): Promise<void> {
  return new Promise((resume) => setTimeout(resume, ms))
}

/** Full jitter, so that writers who collided do not collide again. */
export function backoffMs(attempt: number): number {
  return Math.random() * Math.min(FIRST_CEILING_MS * 2 ** attempt, LAST_CEILING_MS)
}

/** `Retry-After` holds seconds or an HTTP date. */
export function retryAfterMs(headers: Headers, nowMs: number): number | undefined {
  const text = headers.get('retry-after') ?? ''
  const waitMs = /^\d+$/.test(text) ? Number(text) * 1000 : Date.parse(text) - nowMs
  return Number.isNaN(waitMs) ? undefined : Math.max(waitMs, 0)
}
