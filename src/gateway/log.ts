import type { RejectionCode } from '../errors.js'
import { createRateLimiter } from '../internal/rate-limiter.js'
import type { LogEntry } from './types.js'

/** For each kind of entry, so that a flood of one kind neither fills the disk nor hides the others. */
const RATE = { limit: 20, windowMs: 10_000 }
/** A stranger chooses the name that it claims. */
const MAX_SENDER_LENGTH = 128

const CHECK_CLOCKS = 'Check the clocks of both machines'
const FIXES: Partial<Record<string, string>> = {
  missing_signature: "Sign the request, for instance with 'sealwire proxy' beside the client",
  unknown_key: 'If it should be a caller, list its public key under the id and keyId that it signs with',
  bad_signature:
    "Check that the listed key is the sender's, and for RFC 9421 that origin is the URL that it calls",
  wrong_recipient: "Check that the sender calls this server's id, or for RFC 9421 its origin",
  clock_skew: CHECK_CLOCKS,
  expired: CHECK_CLOCKS,
  replayed: 'Sign each request anew, retries included',
} satisfies Partial<Record<RejectionCode, string>>

/** Dates a server's log entries, and limits how many there are. */
export class Log {
  readonly #write: (entry: LogEntry) => void
  readonly #limiter = createRateLimiter(RATE)
  readonly #skipped = new Map<string, number>()

  constructor(write: (entry: LogEntry) => void) {
    this.#write = write
  }

  add(entry: Omit<LogEntry, 'time' | 'skipped'>): void {
    const kind = `${entry.event} ${entry.code}`
    const skipped = this.#skipped.get(kind)
    if (!this.#limiter.consume(kind).allowed) return void this.#skipped.set(kind, (skipped ?? 0) + 1)
    this.#skipped.delete(kind)
    this.#write({ time: new Date().toISOString(), ...entry, ...(skipped && { skipped }) })
  }

  /** Names the cause and, where it is known, the fix. */
  refusal(code: string, reason: string, sender: string | undefined, fix = FIXES[code]): void {
    const message = fix ? `${reason}. ${fix}` : reason
    this.add({ level: 'warn', event: 'refused', code, sender: sender?.slice(0, MAX_SENDER_LENGTH), message })
  }

  readonly error = (error: unknown): void =>
    this.add({ level: 'error', event: 'error', message: (error as Error).message })
}
