// Decides which refusals get an entry of their own, and counts the rest, so that a flood cannot fill the disk.
import { type AuditEvent, clip } from '../protocols/audit/entry.js'

export interface RefusedCall extends Pick<
  AuditEvent,
  'keyId' | 'method' | 'path' | 'grantChain' | 'grantId'
> {
  code: string
  /** Only for a caller whose signature was verified. */
  sender?: string
}

/** These three hold from one summary to the next. */
const MAX_ENTRIES_PER_SENDER = 20
const MAX_SENDERS = 100
const MAX_CODES = 16
/** With it, a summary's text is never so long that the log cuts it. */
const MAX_CODE_LENGTH = 40

interface Tally {
  entries: number
  counts: Map<string, number>
}

export class RefusalTally {
  /** Strangers are under `undefined`, and so are the senders past the limit. */
  readonly #tallies = new Map<string | undefined, Tally>()

  /** Gives the entry to write now, or counts the refusal for the summary. */
  add({ code, sender, ...call }: RefusedCall, mayWrite: boolean): AuditEvent | undefined {
    const name = this.#tallies.has(sender) || this.#tallies.size < MAX_SENDERS ? sender : undefined
    const tally = this.#tallies.get(name) ?? { entries: 0, counts: new Map<string, number>() }
    this.#tallies.set(name, tally)
    if (mayWrite && name !== undefined && tally.entries++ < MAX_ENTRIES_PER_SENDER)
      return {
        type: code === 'rate_limited' ? 'rate-limited' : 'sender-denied',
        sender,
        ...call,
        failReason: code,
      }
    const { counts } = tally
    const shortCode = clip(code, MAX_CODE_LENGTH)
    const reason = counts.has(shortCode) || counts.size < MAX_CODES ? shortCode : 'other'
    counts.set(reason, (counts.get(reason) ?? 0) + 1)
    return undefined
  }

  /** Gives one entry for each sender with counted refusals, and one for all strangers. Counting then starts anew. */
  summarise(): AuditEvent[] {
    const counted = [...this.#tallies].filter(([, { counts }]) => counts.size > 0)
    this.#tallies.clear()
    return counted.map(([sender, { counts }]) => ({
      type: sender === undefined ? 'verify-fail' : 'sender-denied',
      sender,
      failReason: [...counts].map(([code, count]) => `${code}: ${count}`).join(', '),
      count: [...counts.values()].reduce((sum, count) => sum + count),
    }))
  }
}
