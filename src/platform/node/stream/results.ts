// The loop behind every stream. It awaits once for each chunk of input: a promise for each record would cost
// a large share of the time that signing it takes.
import { type ErrorCode, SealwireError } from '../../../errors.js'
import { Fault } from '../../../internal/fault.js'
import { type MaybePromise, isPending } from '../../../internal/maybe-promise.js'
import { invalidArgument } from '../../../internal/options.js'
import { type InputKind, type InputRecord, type Unit, readRecords } from './records.js'

/** Where in the input a result comes from, such as line 7. The messages of a batch share one position. */
export interface StreamPosition {
  /** `input` when the whole input is one message. */
  unit: Unit
  /** Counted from 1. Blank lines count too. */
  number: number
}

/** What became of one message of a stream. */
export type StreamResult<T> = StreamPosition &
  ({ ok: true; value: T } | { ok: false; code: ErrorCode; message: string })

/** Results in the order of the input, as one list for each chunk that was read. */
export type ResultStream<T> = AsyncGenerator<StreamResult<T>[]>

export const accepted = <T>({ unit, number }: StreamPosition, value: T): StreamResult<T> => ({
  ok: true,
  unit,
  number,
  value,
})

export const refused = (
  { unit, number }: StreamPosition,
  { code, message }: { code: ErrorCode; message: string },
): StreamResult<never> => ({ ok: false, unit, number, code, message })

/** A `SealwireError` that it throws refuses this record alone. */
type RecordHandler<T> = (record: Uint8Array, position: StreamPosition) => MaybePromise<StreamResult<T>[]>

function resultsOf<T>(
  record: InputRecord,
  position: StreamPosition,
  handle: RecordHandler<T>,
): MaybePromise<StreamResult<T>[]> {
  if (record === undefined) return []
  if (record instanceof Fault) return [refused(position, record)]
  try {
    const results = handle(record, position)
    return isPending(results) ? results.then(undefined, (error) => refusalFor(error, position)) : results
  } catch (error) {
    return refusalFor(error, position)
  }
}

function refusalFor(error: unknown, position: StreamPosition): StreamResult<never>[] {
  if (error instanceof SealwireError) return [refused(position, error)]
  throw error
}

/** Cuts the input into records, and gives each to `handle`. Nothing is read until a result is asked for. */
export function mapRecords<T>(
  input: AsyncIterable<Uint8Array>,
  kind: InputKind,
  maxBytes: number,
  handle: RecordHandler<T>,
): ResultStream<T> {
  if (typeof input?.[Symbol.asyncIterator] !== 'function')
    throw invalidArgument('input must be a stream of bytes, such as createReadStream(path)')
  return (async function* () {
    let first = 1
    for await (const { unit, records } of readRecords(input, kind, maxBytes)) {
      const started = records.map((record, index) =>
        resultsOf(record, { unit, number: first + index }, handle),
      )
      const lists = started.some(isPending) ? await Promise.all(started) : (started as StreamResult<T>[][])
      // A plain loop, because `flat()` is slow in V8.
      const results: StreamResult<T>[] = []
      for (const list of lists) for (const result of list) results.push(result)
      if (results.length > 0) yield results
      first += records.length
    }
  })()
}
