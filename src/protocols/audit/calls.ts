// Joins each call's entry with the later entry that holds its outcome.
import type { AuditEntry } from './entry.js'

/**
 * An entry as `queryAuditCalls` gives it. If it starts a call whose outcome was found, `outcome` is that call's
 * `call-ended` entry.
 */
export interface AuditRecord extends AuditEntry {
  outcome?: AuditEntry
}

/** Selects entries by who called, what they called and when. */
export interface AuditFilter {
  sender?: string
  /** What was called: the whole of an entry's `path`. */
  target?: string
  /** Unix milliseconds, inclusive. */
  since?: number
  /** Unix milliseconds, exclusive. */
  until?: number
}

/** Past this many calls that await their outcome, the oldest is given without one. */
const MAX_OPEN_CALLS = 10_000

export class CallJoiner {
  readonly #filter: AuditFilter
  readonly #open = new Map<string, AuditEntry>()

  constructor(filter: AuditFilter) {
    this.#filter = filter
  }

  /** Takes the log's next entry, and gives the record that it completes, if any. */
  push(entry: AuditEntry): AuditRecord | undefined {
    if (entry.type === 'call-ended') {
      const call = this.#take(entry.callId)
      return call && { ...call, outcome: entry }
    }
    if (!this.#matches(entry)) return undefined
    if (entry.type !== 'call-started') return entry
    this.#open.set(entry.id, entry)
    return this.#open.size > MAX_OPEN_CALLS ? this.#take(this.#open.keys().next().value) : undefined
  }

  /** The calls that have no outcome so far. */
  unfinished(): Iterable<AuditRecord> {
    return this.#open.values()
  }

  #matches(entry: AuditEntry): boolean {
    const { sender = entry.sender, target = entry.path, since = 0, until = Infinity } = this.#filter
    const isInTime = entry.timestampMs >= since && entry.timestampMs < until
    return isInTime && sender === entry.sender && target === entry.path
  }

  #take(id = ''): AuditEntry | undefined {
    const call = this.#open.get(id)
    this.#open.delete(id)
    return call
  }
}
