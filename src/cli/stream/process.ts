// The loop of every streaming command. It awaits once for each chunk of input, not once for each record.
import { SealwireError } from '../../errors.js'
import { Fault } from '../../internal/fault.js'
import { DEFAULT_MAX_BYTES, LARGEST_MESSAGE_BYTES } from '../../internal/limits.js'
import { type MaybePromise, isPending } from '../../internal/maybe-promise.js'
import { integerOption } from '../command.js'
import { printable, warn, writeOut } from '../terminal.js'
import { clearProgress, readWithProgress } from './progress.js'
import { type InputKind, type InputRecord, type Unit, readRecords } from './records.js'

export interface Refusal {
  code: string
  message: string
}

/** A line or bytes to write, a refusal, or `null` for a success that writes nothing. */
export type Outcome = string | Uint8Array | Refusal | null

export interface StreamJob {
  path: string | undefined
  kind: InputKind
  maxBytes: number
  /** For the line of progress, such as `signing`. */
  verb: string
  /** Sends refusals to standard output as JSON, in order with the rest. */
  json?: boolean
  /** A `SealwireError` that it throws refuses this record alone. */
  handle(record: Uint8Array, number: number, unit: Unit): MaybePromise<Outcome[]>
}

export interface Tally {
  good: number
  refused: number
}

export const MAX_BYTES_OPTION = {
  'max-bytes': { value: 'N', default: String(DEFAULT_MAX_BYTES), help: 'The largest message' },
} as const

export const maxBytesOf = (options: { 'max-bytes': string }): number =>
  integerOption('max-bytes', options['max-bytes'], 1, LARGEST_MESSAGE_BYTES)

function outcomesOf(
  job: StreamJob,
  record: InputRecord,
  number: number,
  unit: Unit,
): MaybePromise<Outcome[]> {
  if (record === undefined) return []
  if (record instanceof Fault) return [record]
  try {
    return job.handle(record, number, unit)
  } catch (error) {
    if (error instanceof SealwireError) return [error]
    throw error
  }
}

async function emit(
  job: StreamJob,
  group: Outcome[][],
  first: number,
  unit: Unit,
  tally: Tally,
): Promise<void> {
  const lines: string[] = []
  const frames: Uint8Array[] = []
  group.forEach((outcomes, index) => {
    for (const outcome of outcomes) {
      if (typeof outcome === 'string') lines.push(outcome)
      else if (outcome instanceof Uint8Array) frames.push(outcome)
      else if (outcome) {
        const { code, message } = outcome
        clearProgress()
        if (job.json)
          lines.push(printable(JSON.stringify({ ok: false, [unit]: first + index, code, message })))
        else warn(`${unit} ${first + index}: ${message} (${code})`)
        tally.refused++
        continue
      }
      tally.good++
    }
  })
  if (frames.length > 0) await writeOut(Buffer.concat(frames))
  if (lines.length === 0) return
  if (process.stdout.isTTY) clearProgress()
  await writeOut(`${lines.join('\n')}\n`)
}

export async function processRecords(job: StreamJob): Promise<Tally> {
  const tally = { good: 0, refused: 0 }
  let first = 1
  const chunks = readWithProgress(job.path ?? '-', job.verb)
  for await (const { unit, records } of readRecords(chunks, job.kind, job.maxBytes)) {
    const started = records.map((record, index) => outcomesOf(job, record, first + index, unit))
    const group = started.some(isPending) ? await Promise.all(started) : (started as Outcome[][])
    await emit(job, group, first, unit, tally)
    first += records.length
  }
  return tally
}
