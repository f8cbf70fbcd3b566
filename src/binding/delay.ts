// A delayed job is dated at its due time. Its signing time is in its nonce, which is signed and which every release
// takes as opaque text. A new field would be refused by older consumers.
import { Fault } from '../internal/fault.js'
import { invalidArgument, requireInteger } from '../internal/options.js'
import type { EnvelopeHeader } from '../kernel/envelope-model.js'

export const MAX_DELAY_MS = 30 * 86_400_000
const MARKER = ';signed='
const TIME = /^(0|[1-9]\d{0,15})$/

/** Takes a header that is dated now, and dates it at `notBefore` unless that has passed. */
export function delayHeader(header: EnvelopeHeader, notBefore: number | Date): EnvelopeHeader {
  const nowMs = header.timestampMs
  const given = notBefore instanceof Date ? notBefore.getTime() : notBefore
  const dueMs = requireInteger('notBefore', given, { min: 0, unit: 'Unix milliseconds' })
  if (dueMs > nowMs + MAX_DELAY_MS) throw invalidArgument('notBefore may be at most 30 days ahead')
  // Seconds, or a length of time, would lie in 1970, and the job would run at once.
  if (dueMs * 500 < nowMs)
    throw invalidArgument('notBefore must be a Date or Unix milliseconds, such as Date.now() + 60_000')
  return { ...header, timestampMs: Math.max(dueMs, nowMs), nonce: header.nonce + MARKER + nowMs }
}

/** When a delayed job says that it was signed. Gives `undefined` for a job that is not delayed. */
export function readSigningTime({ nonce, timestampMs }: EnvelopeHeader): number | Fault | undefined {
  const at = typeof nonce === 'string' ? nonce.indexOf(MARKER) : -1
  if (at < 0) return undefined
  const text = nonce.slice(at + MARKER.length)
  const delayMs = TIME.test(text) ? timestampMs - Number(text) : NaN
  return delayMs >= 0 && delayMs <= MAX_DELAY_MS
    ? Number(text)
    : new Fault('invalid_envelope', 'A delayed job must be signed within the 30 days before it is due')
}
