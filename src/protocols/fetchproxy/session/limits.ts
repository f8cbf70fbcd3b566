import type { InnerRequest, Op } from '../inner-frames.js'

const DEFAULT_WAITS_MS: Partial<Record<Op, number>> = {
  capture_request_header: 30_000,
  capture_redirect: 30_000,
  download: 120_000,
}

/** How long the extension may wait for an event in the browser. Zero for the operations that wait for none. */
export function waitMsOf({ op, init }: InnerRequest): number {
  const byDefault = DEFAULT_WAITS_MS[op]
  return byDefault ? ((init as { timeoutMs?: number }).timeoutMs ?? byDefault) : 0
}

/** Below the 1,024 frames that a peer opens at once, which leaves room for pings. */
export const MAX_REQUESTS_IN_FLIGHT = 1000

/** Keys, cookies, pointers or names in one request. */
export const MAX_KEYS = 1024

/** In UTF-16 units. */
export const MAX_REQUEST_BODY = 1024 * 1024
export const MAX_RESPONSE_BODY = 5 * 1024 * 1024
export const MAX_ERROR_LENGTH = 4096
