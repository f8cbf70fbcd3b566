import { SealwireError } from '../../errors.js'
import { optionChecker } from '../../internal/option-names.js'
import { invalidArgument, requireInteger } from '../../internal/options.js'
import { AUDIT_EVENT_TYPES, type AuditEntry, type AuditEventType, isEventType, parseEntry } from './entry.js'
import { parseHeader } from './header.js'

/** Selects entries of a log. An entry must match every member that is given. */
export interface AuditQuery {
  type?: AuditEventType
  sender?: string
  /** Unix milliseconds, inclusive. */
  since?: number
  /** Keeps this many of the newest matches. */
  limit?: number
}

const checkQueryOptions = /* @__PURE__ */ optionChecker<AuditQuery>({
  type: ['event', 'eventType'],
  sender: ['senderId'],
  since: ['from', 'after', 'start'],
  limit: ['max', 'maxEntries', 'count', 'last'],
})

/** Gives the matching entries, oldest first. It holds no more than twice `limit` at a time, and verifies nothing. */
export async function queryLines(
  lines: Iterable<string> | AsyncIterable<string>,
  query: AuditQuery = {},
): Promise<AuditEntry[]> {
  checkQueryOptions(query)
  const { type, sender, since = 0, limit = Number.MAX_SAFE_INTEGER } = query
  if (type !== undefined && !isEventType(type))
    throw invalidArgument(`type must be one of ${AUDIT_EVENT_TYPES.join(', ')}`)
  requireInteger('since', since, { min: 0, unit: 'Unix milliseconds' })
  if (requireInteger('limit', limit, { min: 0 }) === 0) return []
  let matches: AuditEntry[] = []
  let number = 0
  for await (const line of lines) {
    number++
    if (line.trim() === '') continue
    const entry = parseEntry(line)
    if (!entry && parseHeader(line)) continue
    if (!entry) throw new SealwireError('audit_damaged', `Line ${number} of the audit log is not an entry`)
    if (entry.timestampMs < since || (type ?? entry.type) !== entry.type) continue
    if (sender !== undefined && sender !== entry.sender) continue
    if (matches.push(entry) > limit * 2) matches = matches.slice(-limit)
  }
  return matches.slice(-limit)
}
