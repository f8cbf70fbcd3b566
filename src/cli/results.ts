// Prints the results of a stream, with one write for each chunk of input.
import type { ResultStream, StreamPosition, StreamResult } from '../platform/node/index.js'
import { clearProgress } from './progress.js'
import { printable, warn, writeLines, writeOut } from './terminal.js'

/** Turns a good result into a line, into bytes, or into `null` to write nothing. */
export type Formatter<T> = (value: T, position: StreamPosition) => string | Uint8Array | null

export interface Tally {
  good: number
  refused: number
}

type RefusedResult = Extract<StreamResult<unknown>, { ok: false }>

/** The library's advice ends with the name of its option. Here that is a flag. */
const messageOf = ({ message }: RefusedResult): string =>
  message
    .replace(/the (raw|id|queue) option$/, '--$1')
    .replace(/has no key for that$/, '$&: give --decrypt-key')

export function warnOfRefusal(result: RefusedResult): void {
  warn(`${result.unit} ${result.number}: ${messageOf(result)} (${result.code})`)
}

function refusalAsJson(result: RefusedResult): string {
  const { unit, number, code } = result
  return printable(JSON.stringify({ ok: false, [unit]: number, code, message: messageOf(result) }))
}

/**
 * Refusals go to standard error. With `asJson` they go to standard output, in order with the rest. If the output
 * fails, `onUnprinted` gets the results whose lines were not written whole.
 */
export async function printResults<T>(
  stream: ResultStream<T>,
  format: Formatter<T>,
  asJson = false,
  onUnprinted?: (results: StreamResult<T>[]) => Promise<void>,
): Promise<Tally> {
  const tally = { good: 0, refused: 0 }
  for await (const results of stream) {
    const lines: string[] = []
    const sources: StreamResult<T>[] = []
    const frames: Uint8Array[] = []
    for (const result of results) {
      let output: ReturnType<Formatter<T>> = null
      if (result.ok) {
        tally.good++
        output = format(result.value, result)
      } else {
        tally.refused++
        clearProgress()
        if (asJson) output = refusalAsJson(result)
        else warnOfRefusal(result)
      }
      if (typeof output === 'string') {
        lines.push(output)
        sources.push(result)
      } else if (output) frames.push(output)
    }
    if (frames.length > 0) await writeOut(Buffer.concat(frames))
    if (lines.length === 0) continue
    if (process.stdout.isTTY) clearProgress()
    if (onUnprinted) await writeLines(lines, (written) => onUnprinted(sources.slice(written)))
    else await writeOut(`${lines.join('\n')}\n`)
  }
  return tally
}
