import { KeyImporter } from '../../../crypto/keys.js'
import { encodeJson } from '../../../envelope/json-formats.js'
import { Fault } from '../../../internal/fault.js'
import { andThen } from '../../../internal/maybe-promise.js'
import { optionChecker } from '../../../internal/option-names.js'
import { type Clock, requireId, requireInteger, requireMaxBytes } from '../../../internal/options.js'
import type { Envelope } from '../../../kernel/envelope-model.js'
import type { TrustedKey } from '../../../keys/types.js'
import { type BindingRules, PLAIN } from '../../../messaging/checks.js'
import { requireReplayStore } from '../../../messaging/claim.js'
import { PIPELINE_OPTIONS, type PipelineOptions, createPipeline } from '../../../messaging/receiver.js'
import type { Rejection } from '../../../messaging/result.js'
import type { ReplayStore } from '../../../replay/store.js'
import { nodeCrypto } from '../node-crypto.js'
import { type VerifiedStream, withGiveBack } from './give-back.js'
import { PendingClaims } from './pending-claims.js'
import { anyQueue, apartFromConsumers } from './queue-jobs.js'
import { accepted, mapRecords, refused } from './results.js'

/** What `verifyStream` takes. */
export interface VerifyStreamOptions extends PipelineOptions {
  /** The recipient. Without it, only messages that name no recipient pass. */
  id?: string
  keys: readonly TrustedKey[]
  /** As for a receiver. With `atMs`, give a new memory store: a shared one has forgotten what has expired. */
  replayCache: ReplayStore
  /** Judges a stored stream at this time in Unix milliseconds. `'any'` skips the checks of time. Default: now. */
  atMs?: number | 'any'
  /** Reads a queue's jobs of any topic, such as dead letters, in place of plain messages. Consumers can still take them. */
  queue?: boolean
  /** Whether the stream's `giveBack` can free messages. Default true. With a store that ends with the stream, `false` is faster. */
  giveBack?: boolean
}

const checkOptions = /* @__PURE__ */ optionChecker<VerifyStreamOptions>({
  ...PIPELINE_OPTIONS,
  id: ['recipient'],
  keys: [],
  atMs: ['now', 'nowMs'],
  queue: ['deadLetter', 'deadLetters'],
  giveBack: [],
})

const UNADDRESSED_ONLY: BindingRules = {
  ...PLAIN,
  check: ({ header }) =>
    header.recipient === undefined ||
    new Fault('wrong_recipient', 'The message has a recipient: say who you are with the id option'),
}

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
 * ```ts
 * import { verifyStream } from 'sealwire/node'
 *
 * for await (const results of verifyStream(process.stdin, { id: 'worker', keys, replayCache }))
 *   for (const result of results) console.log(result.ok ? result.value.body.content : result.code)
 * ```
 */
export function verifyStream(input: AsyncIterable<Uint8Array>, options: VerifyStreamOptions): VerifiedStream {
  checkOptions(options)
  const maxBytes = requireMaxBytes(options?.maxBytes)
  const id = options?.id === undefined ? undefined : requireId('id', options.id)
  const now = clockAt(options?.atMs)
  const given = requireReplayStore(options?.replayCache)
  const { queue = false, giveBack = typeof given.release === 'function' } = options
  const store = queue ? apartFromConsumers(given) : given
  const claims = giveBack ? new PendingClaims(store, now) : undefined
  // Not a receiver, which needs an id and would make a promise for each record.
  const pipeline = createPipeline(
    { crypto: nodeCrypto, ...options, id, now, replayCache: claims ?? store },
    (provider) => new KeyImporter(provider),
  )
  if (options.atMs === 'any') pipeline.parts.rules.maxClockSkewMs = Infinity
  const rules = { ...(id === undefined ? UNADDRESSED_ONLY : PLAIN), ...(queue && anyQueue()) }

  function explain(reason: Rejection): Pick<Rejection, 'code' | 'message'> {
    if (reason.code !== 'wrong_capability') return reason
    const message = queue
      ? "The message is not a queue's job, as required by the queue option"
      : `${reason.message}. If it is a queue's job, read it with the queue option`
    return { code: reason.code, message }
  }

  const results = mapRecords(input, 'wire', maxBytes, (record, position) =>
    andThen(pipeline.receiveBatch(record, rules), (results) =>
      results.map((result) =>
        result.ok ? accepted(position, result.envelope) : refused(position, explain(result)),
      ),
    ),
  )
  return withGiveBack(results, claims)
}

/** Writes an envelope from `verifyStream` as JSON. It is faster than `encodeEnvelope`, which checks it again. */
export function verifiedEnvelopeToJson(envelope: Envelope): string {
  const json = encodeJson(envelope, 'json')
  return envelope.encrypted ? `${json.slice(0, -1)},"encrypted":"${envelope.encrypted}"}` : json
}
