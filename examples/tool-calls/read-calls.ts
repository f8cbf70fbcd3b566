import { readFileSync, statSync } from 'node:fs'

const MAX_FILE_BYTES = 256 * 2 ** 20
/** A receiver's default `maxBytes`. */
const MAX_LINE_BYTES = 2 ** 20

function problemOf(line: string): string | undefined {
  if (Buffer.byteLength(line) > MAX_LINE_BYTES) return 'is over 1 MiB'
  try {
    JSON.parse(line)
    return undefined
  } catch {
    return 'is not JSON'
  }
}

export interface Call {
  lineNumber: number
  text: string
}

/** The lines of a JSON Lines file. Those that cannot be sent go to `onBadLine`, and blank ones nowhere. */
export function readCalls(path: string, onBadLine: (lineNumber: number, problem: string) => void): Call[] {
  if (statSync(path).size > MAX_FILE_BYTES)
    throw new Error('it is over 256 MiB: stream it with `sealwire sign`')
  return new TextDecoder('utf-8', { fatal: true })
    .decode(readFileSync(path))
    .split(/\r\n|\n|\r/)
    .map((line, index) => ({ lineNumber: index + 1, text: line.trim() }))
    .filter(({ lineNumber, text }) => {
      if (text === '') return false
      const problem = problemOf(text)
      if (problem) onBadLine(lineNumber, problem)
      return !problem
    })
}
