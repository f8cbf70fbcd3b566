// Finds where the chain in an audit file ends, so that a writer can go on from there.
import { SealwireError } from '../../errors.js'
import { OPEN_BRACE } from '../../internal/json-text.js'
import { type Line, LineSplitter } from '../../internal/lines.js'
import { type AuditEntry, MAX_LINE_BYTES, parseEntry } from '../../protocols/audit/entry.js'
import { type AuditHeader, parseHeader } from '../../protocols/audit/header.js'
import { lineText, requireKnownVersion } from './audit-lines.js'

const ENTRY_START = '{"id":"audit-'

export interface Contents {
  /** A version 1 file has none. */
  header: AuditHeader | undefined
  length: number
  last: AuditEntry | undefined
  /** Bytes of a write that was cut short, at the end of the file. */
  tornBytes: number
  lacksLineFeed: boolean
}

/** A crash leaves the start of an entry, and a power cut may leave zeros after it. */
function isTorn(tail: Uint8Array): boolean {
  const written = tail.subarray(0, tail.findLastIndex((byte) => byte !== 0) + 1)
  const start = String.fromCharCode(...written.subarray(0, ENTRY_START.length))
  return ENTRY_START.startsWith(start) && !parseEntry(lineText(tail))
}

/** Counts the entries, and reads only the last. */
export async function scanFile(chunks: AsyncIterable<Uint8Array>, path: string): Promise<Contents> {
  const splitter = new LineSplitter(MAX_LINE_BYTES)
  let header: AuditHeader | undefined
  let length = 0
  let lastLine: Line
  function count(line: Line): void {
    if (line?.[0] !== OPEN_BRACE && lineText(line).trim() === '') return
    if (length === 0 && !header && requireKnownVersion(lineText(line), path) > 1) {
      header = parseHeader(lineText(line))
      if (header) return
      throw new SealwireError('audit_damaged', `${path} has a damaged first line, and is left as it is`)
    }
    length++
    lastLine = line
  }
  for await (const chunk of chunks) splitter.push(chunk).forEach(count)
  const unended = splitter.end()
  const [tail] = unended
  const tornBytes = tail && isTorn(tail) ? tail.length : 0
  if (tornBytes === 0) unended.forEach(count)
  const last = parseEntry(lineText(lastLine))
  if (length > 0 && !last)
    throw new SealwireError('audit_damaged', `${path} does not end with an audit entry, and is left as it is`)
  return { header, length, last, tornBytes, lacksLineFeed: unended.length > 0 && tornBytes === 0 }
}
