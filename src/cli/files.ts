// Small files, as people save them. No error repeats their content, which may be a secret.
import { createReadStream } from 'node:fs'
import { open, rm } from 'node:fs/promises'
import { getSystemErrorMap } from 'node:util'
import { invalidArgument } from '../internal/options.js'
import { readAtMost } from '../internal/read-stream.js'
import { decodeUtf8 } from '../internal/utf8.js'

const DEFAULT_MAX_FILE_BYTES = 1_048_576

export interface FileOptions {
  /** What errors call the file. Default: its path. */
  label?: string
  /** Default 1 MiB. */
  maxBytes?: number
}

/** The system's words for an error, such as "no such file or directory", without the path. */
export function systemReason(error: unknown): string {
  const { errno = 0, message } = error as NodeJS.ErrnoException
  return getSystemErrorMap().get(errno)?.[1] ?? message
}

/** Streams a file, or standard input for `-`. */
export async function* readChunks(path: string, label = path): AsyncGenerator<Uint8Array> {
  try {
    yield* path === '-' ? process.stdin : createReadStream(path)
  } catch (error) {
    throw invalidArgument(`Cannot read ${label}: ${systemReason(error)}`)
  }
}

export async function readFileBytes(path: string, options: FileOptions = {}): Promise<Uint8Array> {
  const { label = path, maxBytes = DEFAULT_MAX_FILE_BYTES } = options
  const bytes = await readAtMost(readChunks(path, label), maxBytes)
  if (bytes) return bytes
  throw invalidArgument(`${label} is larger than the limit of ${maxBytes} bytes`)
}

/** Gives UTF-8 text without its byte order mark, and with `\n` for every kind of line end. */
export async function readTextFile(path: string, options: FileOptions = {}): Promise<string> {
  const text = decodeUtf8(await readFileBytes(path, options))
  if (text === undefined || text.includes('\0'))
    throw invalidArgument(`${options.label ?? path} is not UTF-8 text: save it as UTF-8`)
  return text.replace(/^\ufeff/, '').replace(/\r\n?/g, '\n')
}

export function parseJson(text: string, label: string): unknown {
  try {
    return JSON.parse(text)
  } catch (error) {
    // The engine's own message quotes the text.
    const offset = /at position (\d+)/.exec((error as Error).message)?.[1]
    const place = offset ? ` at line ${text.slice(0, Number(offset)).split('\n').length}` : ''
    throw invalidArgument(`${label} is not valid JSON${place}`)
  }
}

export function requireVersion(label: string, found: number, supported: number): void {
  if (found === supported) return
  throw invalidArgument(
    `${label} has format version ${found}, and this Sealwire reads ${supported}: upgrade it`,
  )
}

export async function readJsonFile(path: string, options: FileOptions = {}): Promise<unknown> {
  return parseJson(await readTextFile(path, options), options.label ?? path)
}

/** Creates all of the files or none, for their owner alone to read. It never overwrites. */
export async function createFiles(contents: Record<string, string | Uint8Array>): Promise<void> {
  const created: string[] = []
  for (const [path, content] of Object.entries(contents)) {
    try {
      const file = await open(path, 'wx', 0o600)
      created.push(path)
      await file
        .writeFile(content)
        .then(() => file.sync())
        .finally(() => file.close())
    } catch (error) {
      await Promise.all(created.map((ours) => rm(ours)))
      throw invalidArgument(`Cannot create ${path}: ${systemReason(error)}`)
    }
  }
}
