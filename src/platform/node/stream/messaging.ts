// All that the streams use of messaging's internals. A public sender or receiver makes a promise for each
// message; these answer at once whenever they can.
import { KeyImporter } from '../../../crypto/keys.js'
import { type DecodeOptions, WireDecoder } from '../../../envelope/decode.js'
import { Fault } from '../../../internal/fault.js'
import type { MaybePromise } from '../../../internal/maybe-promise.js'
import type { Clock } from '../../../internal/options.js'
import type { TrustedKey } from '../../../keys/types.js'
import { admissionRules } from '../../../messaging/admission.js'
import { type Binding, type Message, senderPort } from '../../../messaging/binding.js'
import { requireReplayStore } from '../../../messaging/claim.js'
import { createKeyLookup } from '../../../messaging/key-lookup.js'
import { Pipeline } from '../../../messaging/pipeline.js'
import { PLAIN } from '../../../messaging/receiver.js'
import type { ReceiveResult } from '../../../messaging/result.js'
import { type SenderOptions, createSender, refuseReserved } from '../../../messaging/sender.js'
import type { ReplayStore } from '../../../replay/store.js'
import { nodeCrypto } from '../node-crypto.js'

export type { Message }

export function createRecordSigner(
  options: Pick<SenderOptions, 'id' | 'key' | 'ttlMs' | 'dictionary'>,
  format: 'json' | 'compact' | 'frame',
): (message: Message) => MaybePromise<string | Uint8Array> {
  const sender = senderPort(createSender({ ...options, crypto: nodeCrypto }))
  return (message) => {
    refuseReserved(message)
    return sender.sign(message, format)
  }
}

interface RecordVerifierOptions extends DecodeOptions {
  /** Without one, only messages that name no recipient pass. */
  id: string | undefined
  keys: readonly TrustedKey[]
  replayCache: ReplayStore
  now: Clock
  /** Accepts a timestamp however far ahead of `now` it is. */
  ignoresSkew: boolean
}

const UNADDRESSED_ONLY: Binding = {
  capability: undefined,
  check: ({ header }) =>
    header.recipient === undefined
      ? undefined
      : new Fault('wrong_recipient', 'The message has a recipient: say who you are with the id option'),
}

export function createRecordVerifier(
  options: RecordVerifierOptions,
): (record: Uint8Array) => MaybePromise<ReceiveResult[]> {
  const rules = admissionRules(options.id, {})
  if (options.ignoresSkew) rules.maxClockSkewMs = Infinity
  const pipeline = new Pipeline({
    crypto: nodeCrypto,
    now: options.now,
    decoder: new WireDecoder(options),
    rules,
    findKey: createKeyLookup(options.keys, new KeyImporter(nodeCrypto)),
    store: requireReplayStore(options.replayCache),
    telemetry: undefined,
  })
  const binding = options.id === undefined ? UNADDRESSED_ONLY : PLAIN
  return (record) => pipeline.receiveBatch(record, binding)
}
