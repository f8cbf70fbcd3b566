import { KeyImporter } from '../crypto/keys.js'
import type { CryptoProvider } from '../crypto/provider.js'
import { requireProvider } from '../crypto/web-crypto.js'
import { DECODE_OPTIONS, type DecodeOptions, type Wire, WireDecoder } from '../envelope/decode.js'
import { type OptionNames, checkNoOptions, optionChecker } from '../internal/option-names.js'
import { type Clock, checkedClock, optionalFunction, requireId } from '../internal/options.js'
import type { KeyResolver, TrustedKey } from '../keys/types.js'
import type { ReplayStore } from '../replay/store.js'
import { admissionRules } from './admission.js'
import { type BindingRules, type Check, PLAIN } from './checks.js'
import { requireReplayStore } from './claim.js'
import type { Decryption } from './encryption.js'
import { createKeyLookup } from './key-lookup.js'
import { link } from './link.js'
import { Pipeline } from './pipeline.js'
import type { ReceiveResult } from './result.js'
import type { Telemetry } from './telemetry.js'

export interface PipelineOptions extends DecodeOptions {
  /**
   * The store that remembers accepted messages. It has no default: the right store depends on the deployment, and a
   * wrong guess lets replays through.
   */
  replayCache: ReplayStore
  /** The provider of the cryptography. Default: WebCrypto. */
  crypto?: CryptoProvider
  /**
   * Your own rule, on every transport. It gets each verified message before the replay claim, and admits it by
   * giving `true`. Anything else refuses it as `policy_denied`.
   */
  policy?: Check
  /** From `decryptWith` in `sealwire/encryption`. Without it, encrypted messages are refused. */
  encryption?: Decryption
  /** Hears of each message that is decoded, accepted or refused. */
  telemetry?: Telemetry
  /** How far ahead a sender's clock may be. Default 30 seconds, at most 15 minutes. */
  maxClockSkewMs?: number
  /** The longest life that a message may claim, and so stay in the store. Default and most: 24 hours. */
  maxTtlMs?: number
}

/** What `createReceiver` takes. */
export interface ReceiverOptions extends PipelineOptions {
  /** The name that senders put in `recipient`. */
  id: string
  /** The keys of the senders to trust, or a function that finds one. */
  keys: readonly TrustedKey[] | KeyResolver
  /** The clock, in Unix milliseconds. Default `Date.now`. */
  now?: Clock
}

/** Verifies messages, and accepts each one once. It comes from `createReceiver`. */
export interface Receiver {
  readonly id: string
  /** Verifies one message in any format, and uses it up. Nothing that a peer sends makes it throw. */
  receive(wire: Wire): Promise<ReceiveResult>
  /** Gives a result for each message of a signed or JSON batch, or exactly one if the batch is refused. */
  receiveBatch(wire: Wire): Promise<ReceiveResult[]>
}

export const PIPELINE_OPTIONS: OptionNames<PipelineOptions> = {
  ...DECODE_OPTIONS,
  replayCache: ['replayStore', 'store'],
  crypto: ['cryptoProvider'],
  policy: ['check', 'authorize', 'policies'],
  encryption: ['decrypt', 'decryption', 'decryptWith'],
  telemetry: ['onTelemetry'],
  maxClockSkewMs: ['clockSkewMs', 'clockSkew', 'maxSkewMs', 'clockTolerance'],
  maxTtlMs: ['maxAgeMs', 'maxAge'],
}

const checkOptions = /* @__PURE__ */ optionChecker<ReceiverOptions>({
  ...PIPELINE_OPTIONS,
  id: ['recipient', 'agentId', 'selfAgentId'],
  keys: ['key', 'keyRegistry', 'signatureResolver', 'secretResolver'],
  now: ['clock'],
})

/** Unlike a binding's `receive`, a receiver's takes no `check`. */
function plainRules(extra: unknown): BindingRules {
  checkNoOptions(extra)
  return PLAIN
}

export function createPipeline(
  options: PipelineOptions & Pick<ReceiverOptions, 'keys' | 'now'> & { id: string | undefined },
  importerFor: (provider: CryptoProvider) => KeyImporter,
): Pipeline {
  const crypto = requireProvider(options.crypto)
  const keys = Array.isArray(options.keys) ? [...options.keys] : options.keys
  return new Pipeline({
    crypto,
    now: checkedClock(options.now),
    decoder: new WireDecoder(options),
    rules: admissionRules(options.id, options),
    findKey: createKeyLookup(keys, importerFor(crypto)),
    keys: () => keys,
    store: requireReplayStore(options.replayCache),
    policy: optionalFunction('policy', options.policy),
    telemetry: optionalFunction('telemetry', options.telemetry),
  })
}

/**
 * Makes a receiver, which accepts a message only if a trusted sender signed it, it has not expired, and it is not a
 * replay. It checks its options and keys at once. It reads no clock and draws no randomness, so you can call it at
 * global scope.
 *
 * @example
 * ```ts
 * import { createMemoryReplayStore, createReceiver } from 'sealwire'
 *
 * const receiver = createReceiver({
 *   id: 'worker',
 *   keys: [{ sender: 'planner', alg: 'ED25519', keyId: 'k1', publicKey }],
 *   replayCache: createMemoryReplayStore(),
 * })
 * const result = await receiver.receive(wire)
 * console.log(result.ok ? result.envelope.body.content : result.code)
 * ```
 */
export function createReceiver(options: ReceiverOptions): Receiver {
  checkOptions(options)
  const id = requireId('id', options?.id)
  const pipeline = createPipeline(options, (provider) => new KeyImporter(provider))
  return link<Receiver>(
    {
      id,
      receive: async (wire, extra?: unknown) => pipeline.receive(wire, plainRules(extra)),
      receiveBatch: async (wire, extra?: unknown) => pipeline.receiveBatch(wire, plainRules(extra)),
    },
    pipeline,
  )
}
