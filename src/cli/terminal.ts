import { writeSync } from 'node:fs'
import { escapeUnit } from '../internal/json.js'

// Control characters, line separators, lone surrogates and the marks that reverse the direction of text.
const UNPRINTABLE = /[\p{Cc}\p{Cs}\p{Bidi_Control}\u2028\u2029]/gu

/** Spells whatever a terminal would act on as `\uXXXX`, which also keeps JSON text valid and equal in value. */
export function printable(text: string): string {
  return text.replace(UNPRINTABLE, escapeUnit)
}

/** Writes one line to standard output. */
export function print(line: string): void {
  process.stdout.write(`${printable(line)}\n`)
}

/** Writes one line to standard error, and carries on if that is closed. */
export function warn(line: string): void {
  console.error(printable(line))
}

/** Gives `path` back. If that means the keyboard, it says so first, or the command would seem to hang. */
export function prompted(path: string, what = 'the input'): string {
  if (path === '-' && process.stdin.isTTY) warn(`Type ${what}, then Enter and Ctrl-D`)
  return path
}

/** For a command that speaks MCP on its standard input. */
export function warnIfRunByHand(): void {
  if (process.stdin.isTTY)
    warn('Waiting for MCP messages: an MCP client should run this command. Ctrl-D ends it')
}

/** Prints a result: as one line of JSON under `--json`, else as lines for people. */
export function report(asJson: boolean, result: unknown, ...lines: string[]): void {
  for (const line of asJson ? [JSON.stringify(result)] : lines) print(line)
}

/** Escapes text if standard output is a terminal. A file or a program gets it unchanged. */
export const forTerminal = (text: string): string => (process.stdout.isTTY ? printable(text) : text)

/** Resolves once standard output has taken the data, so that a slow reader slows the writer. */
export function writeOut(data: string | Uint8Array): Promise<void> {
  return new Promise((resolve, reject) => {
    process.stdout.write(data, (error) => (error ? reject(error) : resolve()))
  })
}

/** How many of these lines lie within the first bytes of their text. A line counts even without its line end. */
function linesWithin(lines: readonly string[], bytes: number): number {
  let end = -1
  const first = lines.findIndex((line) => (end += Buffer.byteLength(line) + 1) > bytes)
  return bytes === 0 ? 0 : first === -1 ? lines.length : first
}

/** Writes as much as standard output takes at once, which is nothing if it is a full pipe. */
function writeSome(bytes: Uint8Array): number {
  try {
    return writeSync(process.stdout.fd, bytes)
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === 'EAGAIN') return 0
    throw error
  }
}

/** As `writeOut`, but before it rejects it tells `onFailure` how many lines were written. A stream would not say. */
export async function writeLines(
  lines: readonly string[],
  onFailure: (written: number) => Promise<void>,
): Promise<void> {
  const text = Buffer.from(`${lines.join('\n')}\n`)
  let offset = 0
  try {
    // A terminal needs the stream, which converts the text on Windows.
    if (process.stdout.isTTY) return await writeOut(text)
    while (offset < text.length) {
      const count = writeSome(text.subarray(offset))
      // The stream can wait for room, and a single byte is written whole or not at all.
      if (count === 0) await writeOut(text.subarray(offset, offset + 1))
      offset += count || 1
    }
  } catch (error) {
    await onFailure(linesWithin(lines, offset))
    const { code } = error as NodeJS.ErrnoException
    throw Object.assign(new Error(`Cannot write the output (${code})`, { cause: error }), { code })
  }
}
