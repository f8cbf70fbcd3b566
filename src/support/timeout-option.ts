import { requireInteger } from './options.js'

/** Checks how long a call to a store or a host may take. */
export const requireTimeout = (timeoutMs: unknown): number =>
  requireInteger('timeoutMs', timeoutMs, { max: 30_000, unit: 'milliseconds' })
