// 7h3's chained audit entry and what version 2 adds to it: its fields, its signed text, and how it is parsed.
import type { Grant } from '../../internal/grant.js'
import { parseJson } from '../../internal/json.js'
import { describeValue, invalidArgument, isRecord } from '../../internal/options.js'

const VERSION_2_TYPES = ['call-started', 'call-ended', 'log-resumed'] as const
export const AUDIT_EVENT_TYPES = [
  'verify-ok',
  'verify-fail',
  'rate-limited',
  'sender-denied',
  'response-signed',
  ...VERSION_2_TYPES,
] as const
/**
 * What kind of event an audit entry records.
 *
 * @useDeclaredType
 */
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
  /** The key that the sender signed with. This field and those below need version 2 of the file. */
  keyId?: string
  /** In a `call-ended` entry, the `id` of its `call-started` entry. */
  callId?: string
  isError?: boolean
  /** How many refusals the entry stands for. */
  count?: number
  /** For whom the sender acted: a grant's root and then its subjects, with commas between them. */
  grantChain?: string
  grantId?: string
}

/** An event as a log holds it: dated, signed, and chained to the entry before it. */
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

const FIELD_KINDS = {
  sender: 'text',
  path: 'text',
  method: 'text',
  envelopeId: 'text',
  failReason: 'text',
  upstream: 'text',
  responseStatus: 'a whole number',
  keyId: 'text',
  callId: 'text',
  isError: 'true or false',
  count: 'a whole number',
  grantChain: 'text',
  grantId: 'text',
} as const
type OptionalField = keyof typeof FIELD_KINDS

const OPTIONAL_FIELDS = Object.keys(FIELD_KINDS) as OptionalField[]
const VERSION_2_FIELDS = OPTIONAL_FIELDS.slice(OPTIONAL_FIELDS.indexOf('keyId'))
const EVENT_FIELDS = ['type', ...OPTIONAL_FIELDS]
/** In the order in which they are signed. */
const SIGNED_FIELDS = ['id', 'timestampMs', ...EVENT_FIELDS, 'prevHash']
const ENTRY_FIELDS = [...SIGNED_FIELDS, 'entrySignature']

// Quotes inside a value are escaped, so no value can match.
const VERSION_2_MEMBER = new RegExp(
  `,"(?:(?:${VERSION_2_FIELDS.join('|')})":|type":"(?:${VERSION_2_TYPES.join('|')})")`,
)

/** Whether any of these lines has a type or a field that version 1 lacks. */
export const needsVersion2 = (lines: string): boolean => VERSION_2_MEMBER.test(lines)

export function clip(text: string, maxLength: number): string {
  return text.length > maxLength ? `${text.slice(0, maxLength).toWellFormed()}…` : text
}

export function grantFields(
  grant: Grant | undefined,
): Pick<AuditEvent, 'grantChain' | 'grantId'> | undefined {
  if (!grant) return undefined
  const names = [grant.root, ...grant.subjects].map((name) => name.replace(/[%,]/g, encodeURIComponent))
  return { grantChain: names.join(','), grantId: grant.id }
}

export const isEventType = (type: unknown): boolean => AUDIT_EVENT_TYPES.includes(type as AuditEventType)

function kindOf(value: unknown): string | undefined {
  if (typeof value === 'string') return 'text'
  if (typeof value === 'boolean') return 'true or false'
  return Number.isSafeInteger(value) ? 'a whole number' : undefined
}

function eventProblem(event: unknown, fields: string[]): string | undefined {
  if (!isRecord(event) || !isEventType(event.type)) return `a type of ${AUDIT_EVENT_TYPES.join(', ')}`
  if (Object.keys(event).some((name) => !fields.includes(name))) return `no fields but ${fields.join(', ')}`
  const wrong = OPTIONAL_FIELDS.find(
    (name) => event[name] !== undefined && kindOf(event[name]) !== FIELD_KINDS[name],
  )
  return wrong && `${FIELD_KINDS[wrong]} as its ${wrong}, got ${describeValue(event[wrong])}`
}

/** Checks an event, and copies its fields in signing order. */
export function draftEntry(id: string, timestampMs: number, event: AuditEvent): UnchainedEntry {
  const problem = eventProblem(event, EVENT_FIELDS)
  if (problem) throw invalidArgument(`An audit event must have ${problem}`)
  const draft: UnchainedEntry & Record<string, unknown> = { id, timestampMs, type: event.type }
  for (const name of OPTIONAL_FIELDS) {
    const value = event[name]
    if (value !== undefined)
      draft[name as string] = typeof value === 'string' ? clip(value, MAX_TEXT_LENGTH) : value
  }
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
