// 7h3's chained audit entry: its fields, its signed text, and how it is parsed.
import { parseJson } from '../../internal/json.js'
import { describeValue, invalidArgument, isRecord } from '../../internal/options.js'

export const AUDIT_EVENT_TYPES = [
  'verify-ok',
  'verify-fail',
  'rate-limited',
  'sender-denied',
  'response-signed',
] as const
export type AuditEventType = (typeof AUDIT_EVENT_TYPES)[number]

/**
 * What to log. Text over 1,024 characters is cut rather than refused, or a peer could avoid being logged by
 * sending a long value.
 */
export interface AuditEvent {
  type: AuditEventType
  sender?: string
  path?: string
  method?: string
  envelopeId?: string
  failReason?: string
  upstream?: string
  responseStatus?: number
}

export interface AuditEntry extends AuditEvent {
  id: string
  timestampMs: number
  prevHash: string
  entrySignature: string
}

export type UnchainedEntry = Omit<AuditEntry, 'prevHash' | 'entrySignature'>

/** More than the longest entry that can be written, even with every character escaped. */
export const MAX_LINE_BYTES = 65_536
const MAX_TEXT_LENGTH = 1024

const TEXT_FIELDS = ['sender', 'path', 'method', 'envelopeId', 'failReason', 'upstream'] as const
const EVENT_FIELDS = ['type', ...TEXT_FIELDS, 'responseStatus']
/** In the order in which they are signed. */
const SIGNED_FIELDS = ['id', 'timestampMs', ...EVENT_FIELDS, 'prevHash']
const ENTRY_FIELDS = [...SIGNED_FIELDS, 'entrySignature']

export function clip(text: string, maxLength: number): string {
  return text.length > maxLength ? `${text.slice(0, maxLength).toWellFormed()}…` : text
}

export const isEventType = (type: unknown): boolean => AUDIT_EVENT_TYPES.includes(type as AuditEventType)

function eventProblem(event: unknown, fields: string[]): string | undefined {
  if (!isRecord(event) || !isEventType(event.type)) return `a type of ${AUDIT_EVENT_TYPES.join(', ')}`
  if (Object.keys(event).some((name) => !fields.includes(name))) return `no fields but ${fields.join(', ')}`
  const wrong = TEXT_FIELDS.find((name) => event[name] !== undefined && typeof event[name] !== 'string')
  if (wrong) return `text as its ${wrong}, got ${describeValue(event[wrong])}`
  return event.responseStatus === undefined || Number.isSafeInteger(event.responseStatus)
    ? undefined
    : `a whole number as its responseStatus, got ${describeValue(event.responseStatus)}`
}

/** Checks an event, and copies its fields in signing order. */
export function draftEntry(id: string, timestampMs: number, event: AuditEvent): UnchainedEntry {
  const problem = eventProblem(event, EVENT_FIELDS)
  if (problem) throw invalidArgument(`An audit event must have ${problem}`)
  const draft: UnchainedEntry = { id, timestampMs, type: event.type }
  for (const name of TEXT_FIELDS) {
    const text = event[name]
    if (text !== undefined) draft[name] = clip(text, MAX_TEXT_LENGTH)
  }
  if (event.responseStatus !== undefined) draft.responseStatus = event.responseStatus
  return draft
}

export const signedText = (entry: AuditEntry): string => JSON.stringify(entry, SIGNED_FIELDS)

export function isEntry(value: unknown): value is AuditEntry {
  if (eventProblem(value, ENTRY_FIELDS)) return false
  const { id, timestampMs, prevHash, entrySignature } = value as Record<string, unknown>
  return (
    typeof id === 'string' &&
    Number.isSafeInteger(timestampMs) &&
    typeof prevHash === 'string' &&
    typeof entrySignature === 'string'
  )
}

/**
 * Parses a line, but only if it is spelt exactly as `JSON.stringify` would. Otherwise a repeated key could show
 * other parsers text that was not signed.
 */
export function parseEntry(line: string): AuditEntry | undefined {
  if (line.length > MAX_LINE_BYTES) return undefined
  const text = line.trim()
  const value = parseJson(text)
  return isEntry(value) && JSON.stringify(value) === text ? value : undefined
}
