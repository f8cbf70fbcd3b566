// Reads a log from its oldest file to its newest.
import { existsSync } from 'node:fs'
import { realpath } from 'node:fs/promises'
import { SealwireError } from '../../errors.js'
import { parseHeader } from '../../protocols/audit/header.js'
import { auditLines } from './audit-lines.js'
import { hasRotatedFiles, partPath } from './audit-rotation.js'

export type FileReader = (path: string) => AsyncIterable<Uint8Array>

export class MissingAuditFile extends SealwireError {
  readonly file: string

  constructor(file: string) {
    super(
      'audit_damaged',
      `${file}, a file of a rotated audit log, is missing or empty: put it back, or move the log's other files away`,
    )
    this.file = file
  }
}

/** Reads up to the first line that is not blank, and counts the blank ones. It leaves `lines` open. */
async function firstLine(lines: AsyncIterator<string>): Promise<{ text?: string; blanks: number }> {
  for (let blanks = 0; ; blanks++) {
    const { done, value } = await lines.next()
    if (done) return { blanks }
    if (value.trim() !== '') return { text: value, blanks }
  }
}

export class AuditParts {
  readonly #path: string
  readonly #read: FileReader
  /** The files reached so far, each with the number of lines before it. */
  readonly #starts: { file: string; linesBefore: number }[] = []

  constructor(path: string, read: FileReader) {
    this.#path = path
    this.#read = read
  }

  /** The lines of the files that hold the entries after the first `fromLength`. */
  async *lines(fromLength = 0): AsyncGenerator<string> {
    // The newest file stays open, so that a rotation during the reading changes nothing.
    const newest = this.#linesOf(this.#path)
    try {
      const { text, blanks } = await firstLine(newest)
      let linesBefore = 0
      for (const file of await this.#earlierFiles(text, fromLength)) {
        this.#starts.push({ file, linesBefore })
        for await (const line of this.#linesOf(file)) {
          linesBefore++
          yield line
        }
      }
      if (linesBefore > 0) this.#starts.push({ file: this.#path, linesBefore })
      for (let count = 0; count < blanks; count++) yield ''
      if (text !== undefined) yield text
      yield* newest
    } finally {
      await newest.return(undefined)
    }
  }

  /** Where one of those lines came from. It names the file only if there are several. */
  locate(line: number): { file?: string; line: number } {
    const start = this.#starts.findLast(({ linesBefore }) => linesBefore < line)
    return start ? { file: start.file, line: line - start.linesBefore } : { line }
  }

  #linesOf(file: string): AsyncGenerator<string> {
    return auditLines(() => this.#read(file), file)
  }

  async #earlierFiles(newestLine: string | undefined, fromLength: number): Promise<string[]> {
    // The writer follows links too. A pipe has no real path.
    const path = await realpath(this.#path).catch(() => this.#path)
    if (newestLine === undefined && (await hasRotatedFiles(path))) throw new MissingAuditFile(this.#path)
    const files: string[] = []
    let header = parseHeader(newestLine ?? '')
    for (let part = (header?.part ?? 1) - 1; part > 0 && header && header.from.length > fromLength; part--) {
      const file = partPath(path, part)
      const lines = this.#linesOf(file)
      const first = existsSync(file) && (await firstLine(lines).finally(() => lines.return(undefined))).text
      if (!first) throw new MissingAuditFile(file)
      files.push(file)
      header = parseHeader(first)
    }
    return files.reverse()
  }
}
