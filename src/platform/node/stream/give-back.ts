// Frees the messages that a stream has accepted and its reader never got.
import type { Envelope, EnvelopeHeader } from '../../../kernel/envelope-model.js'
import type { PendingClaims } from './pending-claims.js'
import type { ResultStream, StreamResult } from './results.js'

type Result = StreamResult<Envelope>

export interface VerifiedStream extends ResultStream<Envelope> {
  /**
   * Ends the stream, and lets these results of the latest list be accepted again. Call it when you have read them
   * and cannot handle them. Gives those that stay used up: a signed batch is one claim, so it is freed whole or not at all.
   */
  giveBack(results: readonly Result[]): Promise<Result[]>
}

const headersOf = (results: readonly Result[]): EnvelopeHeader[] =>
  results.flatMap((result) => (result.ok ? [result.value.header] : []))

/** Without `claims`, nothing can be given back. */
export function withGiveBack(
  source: ResultStream<Envelope>,
  claims: PendingClaims | undefined,
): VerifiedStream {
  let latest: Result[] = []
  /** What the reader has taken out of the latest list. A `break` does not say how far it got. */
  let taken: unknown[] = []
  let isFreed = (_: EnvelopeHeader): boolean => false

  const noteTaken: ProxyHandler<Result[]> = {
    get(list, key) {
      const value: unknown = Reflect.get(list, key)
      if (typeof value === 'object') taken.push(value)
      return value
    },
  }

  async function* watched(claims: PendingClaims): ResultStream<Envelope> {
    try {
      for await (const results of source) {
        latest = results
        yield new Proxy(results, noteTaken)
        latest = []
        taken = []
        await claims.keepAll()
      }
    } finally {
      const delivered = new Set(taken as Result[])
      // What is freed must not be read from the list afterwards.
      latest.length = 0
      for (const result of delivered) latest.push(result)
      isFreed = await claims.stop(headersOf(latest))
    }
  }

  const stream = claims ? watched(claims) : source
  return Object.assign(stream, {
    async giveBack(results: readonly Result[]): Promise<Result[]> {
      const unhandled = new Set<unknown>(results)
      taken = taken.filter((result) => !unhandled.has(result))
      await stream.return(undefined)
      return [...(unhandled as Set<Result>)].filter((result) => result.ok && !isFreed(result.value.header))
    },
  })
}
