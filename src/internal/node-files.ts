// Reads and writes files. No error quotes a file's content, which may be a secret.
import { createReadStream } from 'node:fs'
import { open, rm } from 'node:fs/promises'
import { getSystemErrorMap } from 'node:util'
import { invalidArgument, isRecord } from './options.js'
import { readAtMost } from './read-stream.js'
import { decodeUtf8 } from './utf8.js'

const DEFAULT_MAX_FILE_BYTES = 1_048_576

export interface FileOptions {
  /** What errors call the file. Default: its path. */
  label?: string
  /** Default 1 MiB. */
  maxBytes?: number
  /** Read in place of the file. */
  chunks?: AsyncIterable<Uint8Array> | undefined
}

export interface JsonFileOptions extends FileOptions {
  /** Refuses a file whose `field` holds another version number than `supported`. */
  version?: { field: string; supported: number }
}

/** The system's words for an error, such as "no such file or directory", without the path. */
export function systemReason(error: unknown): string {
  const { errno = 0, message } = error as NodeJS.ErrnoException
  return getSystemErrorMap().get(errno)?.[1] ?? message
}

/** Streams a file, or standard input for `-`. Errors call it `label`. */
export async function* readFileChunks(path: string, label = path): AsyncGenerator<Uint8Array> {
  try {
    yield* path === '-' ? process.stdin : createReadStream(path)
  } catch (error) {
    throw invalidArgument(`Cannot read ${label}: ${systemReason(error)}`)
  }
}

/** Reads a whole file, or standard input for `-`, and refuses one over `maxBytes`. */
export async function readFileBytes(path: string, options: FileOptions): Promise<Uint8Array> {
  const { label = path, maxBytes = DEFAULT_MAX_FILE_BYTES } = options
  const bytes = await readAtMost(options.chunks ?? readFileChunks(path, label), maxBytes)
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

/** Throws with the line of the mistake, where the engine gives its position. */
export function parseJsonFileText(text: string, label: string): unknown {
  try {
    return JSON.parse(text)
  } catch (error) {
    // The engine's own message is not passed on, because it quotes the text.
    const offset = /at position (\d+)/.exec((error as Error).message)?.[1]
    const place = offset ? ` at line ${text.slice(0, Number(offset)).split('\n').length}` : ''
    throw invalidArgument(`${label} is not valid JSON${place}`)
  }
}

/** Call it before checking the rest, which a later version may have changed. */
export function refuseOtherVersion(json: unknown, label: string, field: string, supported: number): void {
  const found = isRecord(json) ? json[field] : undefined
  if (typeof found !== 'number' || found === supported) return
  throw invalidArgument(
    `${label} has format version ${found}, and this Sealwire reads ${supported}: upgrade it`,
  )
}

/** Reads a file as `readTextFile` does, and parses it. */
export async function readJsonFile(path: string, options: JsonFileOptions = {}): Promise<unknown> {
  const { label = path, version } = options
  const json = parseJsonFileText(await readTextFile(path, options), label)
  if (version) refuseOtherVersion(json, label, version.field, version.supported)
  return json
}

export const jsonFileText = (value: object): string => `${JSON.stringify(value, undefined, 2)}\n`

/** Creates all of the files or none, for their owner alone to read. It never overwrites. */
export async function createFiles(contents: Record<string, string>): Promise<void> {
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
