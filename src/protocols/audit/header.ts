// The first line of a version 2 file. It is not signed, so a verifier checks it against the chain.
import { parseJson } from '../../internal/json.js'
import { isRecord } from '../../internal/options.js'
import { type AuditHead, isHead } from './chain.js'

export const AUDIT_FILE_VERSION = 2

export interface AuditHeader {
  /** The file's place among the log's files, counting from 1. */
  part: number
  /** The head just before the file's first entry. */
  from: AuditHead
}

export const headerLine = ({ part, from: { length, hash } }: AuditHeader): string =>
  JSON.stringify({ sealwireAudit: AUDIT_FILE_VERSION, part, from: { length, hash } })

/** Like an entry, a header has only one spelling. */
export function parseHeader(line: string): AuditHeader | undefined {
  const text = line.trim()
  const value = parseJson(text)
  if (!isRecord(value)) return undefined
  const { part, from } = value
  if (typeof part !== 'number' || !Number.isSafeInteger(part) || part < 1 || !isHead(from)) return undefined
  return headerLine({ part, from }) === text ? { part, from } : undefined
}
