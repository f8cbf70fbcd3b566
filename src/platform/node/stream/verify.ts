import type { DecodeOptions } from '../../../envelope/decode.js'
import { encodeJson } from '../../../envelope/json-formats.js'
import { andThen } from '../../../internal/maybe-promise.js'
import { optionChecker } from '../../../internal/option-names.js'
import { type Clock, requireId, requireInteger } from '../../../internal/options.js'
import type { Envelope } from '../../../kernel/envelope-model.js'
import type { TrustedKey } from '../../../keys/types.js'
import type { ReplayStore } from '../../../replay/store.js'
import { createRecordVerifier } from './messaging.js'
import { type ResultStream, accepted, mapRecords, refused, requireMaxBytes } from './results.js'

export interface VerifyStreamOptions extends DecodeOptions {
  /** The recipient. Without it, only messages that name no recipient pass. */
  id?: string
  keys: readonly TrustedKey[]
  /** As for a receiver. With `atMs`, give a new memory store: a shared one has forgotten what has expired. */
  replayCache: ReplayStore
  /** Judges a stored stream at this time in Unix milliseconds. `'any'` skips the checks of time. Default: now. */
  atMs?: number | 'any'
}

const checkOptions = /* @__PURE__ */ optionChecker<VerifyStreamOptions>({
  id: ['recipient'],
  keys: [],
  replayCache: ['replayStore', 'store'],
  atMs: ['now', 'nowMs'],
  maxBytes: [],
  dictionary: [],
  formats: [],
})

function clockAt(atMs: VerifyStreamOptions['atMs']): Clock {
  if (atMs === undefined) return Date.now
  // With the clock at zero nothing has expired, and the store forgets nothing.
  const nowMs = atMs === 'any' ? 0 : requireInteger('atMs', atMs, { unit: 'milliseconds' })
  return () => nowMs
}

/**
 * Verifies JSON Lines, frames, or one envelope in any format. A signed batch gives a result for each message.
 * A bad message is refused, and the rest go on.
 *
 * @example
 * for await (const results of verifyStream(process.stdin, { id: 'worker', keys, replayCache }))
 *   for (const result of results) console.log(result.ok ? result.value.body.content : result.code)
 */
export function verifyStream(
  input: AsyncIterable<Uint8Array>,
  options: VerifyStreamOptions,
): ResultStream<Envelope> {
  checkOptions(options)
  const maxBytes = requireMaxBytes(options?.maxBytes)
  const verify = createRecordVerifier({
    ...options,
    id: options?.id === undefined ? undefined : requireId('id', options.id),
    now: clockAt(options?.atMs),
    ignoresSkew: options?.atMs === 'any',
  })
  return mapRecords(input, 'wire', maxBytes, (record, position) =>
    andThen(verify(record), (results) =>
      results.map((result) => (result.ok ? accepted(position, result.envelope) : refused(position, result))),
    ),
  )
}

/** Writes an envelope from `verifyStream` as JSON. It is faster than `encodeEnvelope`, which checks it again. */
export const verifiedEnvelopeToJson = (envelope: Envelope): string => encodeJson(envelope, 'json')
