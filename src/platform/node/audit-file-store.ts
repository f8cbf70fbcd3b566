import { type Stats, existsSync, fstatSync } from 'node:fs'
import { type FileHandle, open, realpath, rename, stat, truncate } from 'node:fs/promises'
import type { KeyInput } from '../../crypto/key-formats.js'
import { KeyImporter } from '../../crypto/keys.js'
import type { Signer } from '../../crypto/provider.js'
import { SealwireError } from '../../errors.js'
import { encodeBase64Url } from '../../internal/base64.js'
import { requireInteger } from '../../internal/options.js'
import { type AuditHead, GENESIS, auditEntryHash, transientBytes } from '../../protocols/audit/chain.js'
import { needsVersion2, parseEntry, signedText } from '../../protocols/audit/entry.js'
import { type AuditHeader, headerLine } from '../../protocols/audit/header.js'
import type { AuditStore } from '../../protocols/audit/store.js'
import { auditLines } from './audit-lines.js'
import { MissingAuditFile } from './audit-parts.js'
import {
  hasRotatedFiles,
  lockPath,
  nextPath,
  partPath,
  prepareRotation,
  syncFolder,
  undoRotation,
} from './audit-rotation.js'
import { type Contents, scanFile } from './audit-scan.js'
import { tryLock } from './file-lock.js'
import { nodeCrypto } from './node-crypto.js'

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

function requireRegularFile(stats: Stats): void {
  if (!stats.isFile()) throw new Error('it is not a regular file')
}

const signerOf = (privateKey: KeyInput): Signer =>
  new KeyImporter(nodeCrypto).signer({ alg: 'ED25519', privateKey })

/** Throws unless this signer can go on from the file's end. It changes nothing. */
async function scanOwnFile(path: string, signer: Signer): Promise<Contents> {
  const contents = await scanFile(readChunks(path), path)
  const { header, last } = contents
  // Ed25519 is deterministic, so signing again tells whether this key wrote the entry.
  if (last && encodeBase64Url(await signer.sign(transientBytes(signedText(last)))) !== last.entrySignature)
    throw new SealwireError(
      'invalid_key',
      `The last entry of ${path} was edited or signed with another key: a new key needs a new file`,
    )
  if (!header && !last && (await hasRotatedFiles(path))) throw new MissingAuditFile(path)
  return contents
}

/** With O_SYNC a write is one trip through the thread pool, which goes on while this thread signs. */
const openToAppend = (path: string): Promise<FileHandle> => open(path, 'as+', 0o600)

/** A failed append is taken back, so a new log may use the same store after it. */
export class AuditFileStore implements AuditStore {
  readonly #path: string
  readonly #unlock: () => void
  readonly #rotateBytes: number
  #file: FileHandle
  #header: AuditHeader | undefined
  #inode = 0
  /** Of the entries that were acknowledged. A failed write may have left more in the file. */
  #size = 0
  #length = 0
  /** Hashed only when the head is wanted, which keeps that work out of `append`. */
  #lastLine = ''
  #needsRepair = false
  #isClosed = false

  private constructor(path: string, file: FileHandle, unlock: () => void, rotateBytes = Infinity) {
    this.#path = path
    this.#file = file
    this.#unlock = unlock
    this.#rotateBytes = rotateBytes
  }

  /** A file that it refuses, such as one with another key's entries, is unchanged. */
  static async open(name: string, privateKey: KeyInput, rotateBytes?: number): Promise<AuditFileStore> {
    if (rotateBytes !== undefined) requireInteger('rotateBytes', rotateBytes, { unit: 'bytes' })
    const signer = signerOf(privateKey)
    let file: FileHandle | undefined
    let store: AuditFileStore | undefined
    try {
      file = await openToAppend(name)
      requireRegularFile(await file.stat())
      const path = await realpath(name)
      const unlock = tryLock(lockPath(path))
      if (!unlock) throw new SealwireError('audit_locked', `${name} is already open for writing`)
      store = new AuditFileStore(path, file, unlock, rotateBytes)
      await store.#recover(signer)
      return store
    } catch (error) {
      await (store ?? file)?.close()
      throw storeError('open', name, error)
    }
  }

  /** Refuses a log that `open` would, but only reads it. So a writer may have it open. */
  static async check(name: string, privateKey: KeyInput): Promise<void> {
    try {
      if (existsSync(name)) {
        requireRegularFile(await stat(name))
        await scanOwnFile(await realpath(name), signerOf(privateKey))
      } else if (await hasRotatedFiles(name)) throw new MissingAuditFile(name)
    } catch (error) {
      throw storeError('open', name, error)
    }
  }

  get head(): AuditHead {
    const last = parseEntry(this.#lastLine)
    return last ? { length: this.#length, hash: auditEntryHash(last) } : this.#start.from
  }

  async append(lines: readonly string[]): Promise<void> {
    try {
      if (this.#needsRepair) await this.#repair()
      const { size, nlink } = fstatSync(this.#file.fd)
      if (size !== this.#size || nlink === 0) throw this.#changedError()
      const text = `${lines.join('\n')}\n`
      const bytes = Buffer.from(text)
      const isFull = this.#hasEntries && size + bytes.length > this.#rotateBytes
      const rotates = isFull || (!this.#header && needsVersion2(text))
      // The log is still written if its file was moved aside, but it must not rotate another file.
      if (rotates) await this.#requireOwnFile()
      this.#needsRepair = true
      await (rotates ? this.#rotate(bytes) : this.#file.appendFile(bytes))
      this.#needsRepair = false
      this.#size += bytes.length
      this.#length += lines.length
      this.#lastLine = lines.at(-1)!
    } catch (error) {
      // If this fails too, the next append tries it again.
      if (this.#needsRepair) await this.#repair().catch(() => {})
      throw storeError('write to', this.#path, error)
    }
  }

  lines(): AsyncIterable<string> {
    return this.#linesUpTo(this.#start.part, { inode: this.#inode, size: this.#size })
  }

  close(): Promise<void> {
    this.#isClosed = true
    return this.#file.close().finally(this.#unlock)
  }

  /** Where the current file stands in the log. */
  get #start(): AuditHeader {
    return this.#header ?? { part: 1, from: GENESIS }
  }

  get #hasEntries(): boolean {
    return this.#length > this.#start.from.length
  }

  async *#linesUpTo(lastPart: number, written: { inode: number; size: number }): AsyncGenerator<string> {
    for (let part = 1; part <= lastPart && written.size > 0; part++) {
      const path = part === this.#start.part ? this.#path : partPath(this.#path, part)
      yield* auditLines(() => readChunks(path, part === lastPart ? written : undefined), path)
    }
  }

  async #recover(signer: Signer): Promise<void> {
    const path = this.#path
    const { header, length, last, tornBytes, lacksLineFeed } = await scanOwnFile(path, signer)
    const { ino, size } = await stat(path)
    this.#header = header
    this.#inode = ino
    this.#size = size - tornBytes
    this.#length = this.#start.from.length + length
    this.#lastLine = last ? JSON.stringify(last) : ''
    await this.#repair()
    if (!lacksLineFeed) return
    await this.#file.appendFile('\n')
    this.#size++
  }

  /** Removes what a crash or a failure has left of a write or a rotation. */
  async #repair(): Promise<void> {
    // By path, because Windows cannot shorten a file through a handle that appends.
    if ((await this.#requireOwnFile()) > this.#size) await truncate(this.#path, this.#size)
    await undoRotation(this.#path, this.#start.part)
    await this.#reopen()
    this.#needsRepair = false
  }

  /** Starts a version 2 file with these entries. The current file is kept as it is, unless it has no entry. */
  async #rotate(entries: Buffer): Promise<void> {
    const { part } = this.#start
    const header = { part: this.#hasEntries ? part + 1 : part, from: this.head }
    const firstLine = `${headerLine(header)}\n`
    const inode = await prepareRotation(this.#path, firstLine + entries, this.#hasEntries ? part : undefined)
    // Windows cannot replace a file that is open.
    await this.#file.close()
    await rename(nextPath(this.#path), this.#path)
    this.#header = header
    this.#inode = inode
    this.#size = firstLine.length
    await this.#reopen()
  }

  async #reopen(): Promise<void> {
    await this.#file.close()
    this.#file = await openToAppend(this.#path)
    await syncFolder(this.#path)
  }

  /** Gives the size of the file at the log's path, if that is still the file that this store has written. */
  async #requireOwnFile(): Promise<number> {
    const { ino, size } = await stat(this.#path)
    // Once the lock is given up, the file may be another writer's.
    if (this.#isClosed || ino !== this.#inode || size < this.#size) throw this.#changedError()
    return size
  }

  #changedError(): SealwireError {
    return new SealwireError(
      'audit_damaged',
      `Something else has changed or removed ${this.#path}: undo that, or restart`,
    )
  }
}
