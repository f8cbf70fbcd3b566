import { readFileSync, statSync } from 'node:fs'

const MAX_FILE_BYTES = 256 * 2 ** 20

function isJson(line: string): boolean {
  try {
    JSON.parse(line)
    return true
  } catch {
    return false
  }
}

export interface Call {
  lineNumber: number
  text: string
}

/** The lines of a JSON Lines file. Those that are not JSON go to `onBadLine`, and blank ones nowhere. */
export function readCalls(path: string, onBadLine: (lineNumber: number) => void): Call[] {
  if (statSync(path).size > MAX_FILE_BYTES)
    throw new Error('it is over 256 MiB: stream it with `sealwire sign`')
  return new TextDecoder('utf-8', { fatal: true })
    .decode(readFileSync(path))
    .split(/\r\n|\n|\r/)
    .map((line, index) => ({ lineNumber: index + 1, text: line.trim() }))
    .filter(({ lineNumber, text }) => text !== '' && (isJson(text) || onBadLine(lineNumber)))
}
