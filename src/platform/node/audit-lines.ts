// An audit file of version 1 holds nothing but 7h3's entries, one a line. A later one starts with its version.
import { SealwireError } from '../../errors.js'
import { type Line, LineSplitter } from '../../internal/lines.js'
import { decodeUtf8 } from '../../internal/utf8.js'
import { MAX_LINE_BYTES } from '../../protocols/audit/entry.js'
import { AUDIT_FILE_VERSION } from '../../protocols/audit/header.js'

const VERSION_LINE = /^\s*\{\s*"sealwireAudit"\s*:\s*(\d{1,9})/

/** A line that is too long or not UTF-8 becomes text that is no entry. */
export const lineText = (line: Line): string => (line && decodeUtf8(line)) ?? '\ufffd'

/** Gives a file's version, and refuses one that is later than this code knows. */
export function requireKnownVersion(firstLine: string, name: string): number {
  const version = Number(VERSION_LINE.exec(firstLine)?.[1] ?? 1)
  if (version <= AUDIT_FILE_VERSION) return version
  throw new SealwireError(
    'unsupported_store',
    `${name} is an audit log of version ${version}, and this Sealwire reads up to version ${AUDIT_FILE_VERSION}: upgrade Sealwire`,
  )
}

/**
 * Cuts the bytes of an audit file into lines, and throws if the file is of a later version. Errors call the file
 * `name`. `open` is called only once a line is wanted.
 */
export async function* auditLines(
  open: () => AsyncIterable<Uint8Array>,
  name: string,
): AsyncGenerator<string> {
  const splitter = new LineSplitter(MAX_LINE_BYTES)
  let isFirst = true
  function read(line: Line): string {
    const text = lineText(line)
    if (isFirst) requireKnownVersion(text, name)
    isFirst &&= text.trim() === ''
    return text
  }
  for await (const chunk of open()) for (const line of splitter.push(chunk)) yield read(line)
  yield* splitter.end().map(read)
}
