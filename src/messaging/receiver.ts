import { KeyImporter } from '../crypto/keys.js'
import type { CryptoProvider } from '../crypto/provider.js'
import { requireProvider } from '../crypto/web-crypto.js'
import { type DecodeOptions, type Wire, WireDecoder } from '../envelope/decode.js'
import { type Clock, checkedClock, requireId } from '../internal/options.js'
import type { KeyResolver, TrustedKey } from '../keys/types.js'
import type { ReplayStore } from '../replay/store.js'
import { admissionRules } from './admission.js'
import { type Binding, RECEIVER_PORT, type ReceiverPort } from './binding.js'
import { requireReplayStore } from './claim.js'
import { createKeyLookup } from './key-lookup.js'
import { Pipeline } from './pipeline.js'
import type { ReceiveResult } from './result.js'
import { type Telemetry, checkTelemetry } from './telemetry.js'

export interface PipelineOptions extends DecodeOptions {
  /** It has no default: the right store depends on the deployment, and a wrong guess lets replays through. */
  replayCache: ReplayStore
  /** Default: WebCrypto. */
  crypto?: CryptoProvider
  telemetry?: Telemetry
  /** How far ahead a sender's clock may be. Default 30 seconds, at most 15 minutes. */
  maxClockSkewMs?: number
  /** The longest life that a message may claim, and so stay in the store. Default and most: 24 hours. */
  maxTtlMs?: number
}

export interface ReceiverOptions extends PipelineOptions {
  /** The name that senders put in `recipient`. */
  id: string
  keys: readonly TrustedKey[] | KeyResolver
  now?: Clock
}

export interface Receiver {
  readonly id: string
  /** Takes one message in any format. Nothing that a peer sends makes it throw. */
  receive(wire: Wire): Promise<ReceiveResult>
  /** Gives a result for each message of a signed or JSON batch, or exactly one if the batch is refused. */
  receiveBatch(wire: Wire): Promise<ReceiveResult[]>
  readonly [RECEIVER_PORT]: ReceiverPort
}

export const PLAIN: Binding = { capability: undefined }

export function createPipeline(
  options: PipelineOptions & Pick<ReceiverOptions, 'keys' | 'now'> & { id: string | undefined },
  importerFor: (provider: CryptoProvider) => KeyImporter,
): Pipeline {
  const { telemetry } = options
  checkTelemetry(telemetry)
  const crypto = requireProvider(options.crypto)
  return new Pipeline({
    crypto,
    now: checkedClock(options.now),
    decoder: new WireDecoder(options),
    rules: admissionRules(options.id, options),
    findKey: createKeyLookup(options.keys, importerFor(crypto)),
    store: requireReplayStore(options.replayCache),
    telemetry,
  })
}

/** Checks its options and keys at once. It reads no clock and draws no randomness, so it can run at global scope. */
export function createReceiver(options: ReceiverOptions): Receiver {
  const id = requireId('id', options?.id)
  const pipeline = createPipeline(options, (provider) => new KeyImporter(provider))
  return {
    id,
    receive: async (wire) => pipeline.receive(wire, PLAIN),
    receiveBatch: async (wire) => pipeline.receiveBatch(wire, PLAIN),
    [RECEIVER_PORT]: pipeline,
  }
}
