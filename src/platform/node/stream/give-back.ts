// Frees the messages that a stream has accepted and its reader could not handle.
import type { Envelope, EnvelopeHeader } from '../../../kernel/envelope-model.js'
import type { PendingClaims } from './pending-claims.js'
import type { ResultStream, StreamResult } from './results.js'

type Result = StreamResult<Envelope>

/** The results of `verifyStream`, with a way to give back the messages that you could not handle. */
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
  /** The results of the latest list that stay used up if the stream ends now. */
  let kept: readonly Result[] = []
  let isFreed = (_: EnvelopeHeader): boolean => false

  async function* tracked(claims: PendingClaims): ResultStream<Envelope> {
    try {
      for await (const results of source) {
        kept = [...results]
        yield results
        kept = []
        await claims.keepAll()
      }
    } finally {
      isFreed = await claims.stop(headersOf(kept))
    }
  }

  const stream = claims ? tracked(claims) : source
  return Object.assign(stream, {
    async giveBack(results: readonly Result[]): Promise<Result[]> {
      const unhandled = new Set(results)
      kept = kept.filter((result) => !unhandled.has(result))
      await stream.return(undefined)
      return results.filter((result) => result.ok && !isFreed(result.value.header))
    },
  })
}
