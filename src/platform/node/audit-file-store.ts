import { fstatSync } from 'node:fs'
import { type FileHandle, open, realpath, truncate } from 'node:fs/promises'
import { dirname } from 'node:path'
import { SealwireError } from '../../errors.js'
import { type Line, LineSplitter } from '../../internal/lines.js'
import { type AuditHead, GENESIS, auditEntryHash } from '../../protocols/audit/chain.js'
import { type AuditEntry, MAX_LINE_BYTES, parseEntry } from '../../protocols/audit/entry.js'
import type { AuditStore } from '../../protocols/audit/store.js'
import { auditLines, lineText, refuseLaterVersion } from './audit-lines.js'
import { tryLock } from './file-lock.js'

const ENTRY_START = '{"id":"audit-'
const OPEN_BRACE = 0x7b

function storeError(action: string, path: string, cause: unknown): SealwireError {
  if (cause instanceof SealwireError) return cause
  return new SealwireError('store_unavailable', `Cannot ${action} ${path}: ${(cause as Error).message}`, {
    cause,
  })
}

/** The bytes of a file, or of the part of it that a log has written, if that is still the file at `path`. */
export async function* readChunks(
  path: string,
  written?: { inode: number; size: number },
): AsyncGenerator<Uint8Array> {
  let file: FileHandle | undefined
  try {
    file = await open(path)
    if (written && (await file.stat()).ino !== written.inode)
      throw new SealwireError('audit_damaged', `Another file has taken the place of ${path}`)
    yield* file.createReadStream({ end: written && written.size - 1, autoClose: false })
  } catch (error) {
    throw storeError('read', path, error)
  } finally {
    await file?.close()
  }
}

interface Contents {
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
async function scanFile(path: string): Promise<Contents> {
  const splitter = new LineSplitter(MAX_LINE_BYTES)
  let length = 0
  let lastLine: Line
  function count(line: Line): void {
    if (line?.[0] !== OPEN_BRACE && lineText(line).trim() === '') return
    if (length++ === 0) refuseLaterVersion(lineText(line), path)
    lastLine = line
  }
  for await (const chunk of readChunks(path)) splitter.push(chunk).forEach(count)
  const unended = splitter.end()
  const [tail] = unended
  const tornBytes = tail && isTorn(tail) ? tail.length : 0
  if (tornBytes === 0) unended.forEach(count)
  const last = parseEntry(lineText(lastLine))
  if (length > 0 && !last)
    throw new SealwireError('audit_damaged', `${path} does not end with an audit entry, and is left as it is`)
  return { length, last, tornBytes, lacksLineFeed: unended.length > 0 && tornBytes === 0 }
}

/** A new file's name is safe from a power cut only once its folder is. Windows cannot sync a folder. */
async function syncFolder(path: string): Promise<void> {
  if (process.platform === 'win32') return
  const folder = await open(dirname(path))
  await folder.sync().finally(() => folder.close())
}

export class AuditFileStore implements AuditStore {
  head: AuditHead = GENESIS
  readonly #path: string
  readonly #file: FileHandle
  readonly #unlock: () => void
  #inode = 0
  #size = 0

  private constructor(path: string, file: FileHandle, unlock: () => void) {
    this.#path = path
    this.#file = file
    this.#unlock = unlock
  }

  /** `checkLast` may refuse the file, which is then unchanged. */
  static async open(name: string, checkLast: (entry: AuditEntry) => Promise<void>): Promise<AuditFileStore> {
    let file: FileHandle | undefined
    let unlock: (() => void) | undefined
    try {
      // With O_SYNC a write is one trip through the thread pool, which goes on while this thread signs.
      file = await open(name, 'as+', 0o600)
      if (!(await file.stat()).isFile()) throw new Error('it is not a regular file')
      const path = await realpath(name)
      unlock = tryLock(`${path}.lock`)
      if (!unlock) throw new SealwireError('audit_locked', `${name} is already open for writing`)
      const store = new AuditFileStore(path, file, unlock)
      await store.#recover(checkLast)
      return store
    } catch (error) {
      unlock?.()
      await file?.close()
      throw storeError('open', name, error)
    }
  }

  async append(lines: readonly string[]): Promise<void> {
    const { size, nlink } = fstatSync(this.#file.fd)
    if (size !== this.#size || nlink === 0)
      throw new SealwireError('audit_damaged', `Something else has changed or removed ${this.#path}`)
    await this.#write(`${lines.join('\n')}\n`)
  }

  lines(): Iterable<string> | AsyncIterable<string> {
    const written = { inode: this.#inode, size: this.#size }
    return written.size === 0 ? [] : auditLines(() => readChunks(this.#path, written), this.#path)
  }

  close(): Promise<void> {
    return this.#file.close().finally(this.#unlock)
  }

  async #recover(checkLast: (entry: AuditEntry) => Promise<void>): Promise<void> {
    const { length, last, tornBytes, lacksLineFeed } = await scanFile(this.#path)
    if (last) {
      await checkLast(last)
      this.head = { length, hash: auditEntryHash(last) }
    }
    const { ino, size } = await this.#file.stat()
    this.#inode = ino
    this.#size = size - tornBytes
    // By path, because Windows cannot shorten a file through a handle that appends.
    if (tornBytes > 0) await truncate(this.#path, this.#size)
    if (lacksLineFeed) await this.#write('\n')
    await syncFolder(this.#path)
  }

  async #write(text: string): Promise<void> {
    const bytes = Buffer.from(text)
    try {
      await this.#file.appendFile(bytes)
    } catch (error) {
      throw storeError('write to', this.#path, error)
    }
    this.#size += bytes.length
  }
}
