// 7h3's receiving functions, over the same pipeline as `createReceiver`.
import type { KeyInput } from '../../crypto/key-formats.js'
import type { Wire } from '../../envelope/decode.js'
import { type MaybePromise, andThen } from '../../internal/maybe-promise.js'
import { optionChecker } from '../../internal/option-names.js'
import { requireId } from '../../internal/options.js'
import type { KeyResolver } from '../../keys/types.js'
import { PLAIN } from '../../messaging/checks.js'
import type { Pipeline } from '../../messaging/pipeline.js'
import { PIPELINE_OPTIONS, type PipelineOptions, createPipeline } from '../../messaging/receiver.js'
import type { Accepted, ReceiveResult, Rejection } from '../../messaging/result.js'
import { type Diagnostic, contentWarnings } from './codec.js'
import { sharedImporter } from './signing.js'

/** A receiver's options under 7h3's names, for `receiveEnvelope` and `receiveEnvelopeBatch`. */
export interface ReceiveEnvelopeOptions extends PipelineOptions {
  /** Your own id. Without it, a message for someone else cannot be told from one for you. */
  recipient?: string
  /** The time by which dates are judged, in Unix milliseconds. Default: now. */
  nowMs?: number
  /** Finds the key for a message. It is asked before `secretResolver`. */
  signatureResolver?: KeyResolver
  /** Finds the secret for an HS256 message. Both arguments are unverified. */
  secretResolver?: (keyId: string, sender: string) => MaybePromise<KeyInput | null | undefined>
}

/** A receiver's verdict, with 7h3's `diagnostics`. On a refusal, `envelope` is `null`. */
export type ReceiveEnvelopeResult = (Accepted | (Rejection & { envelope: null })) & {
  diagnostics: Diagnostic[]
}

const checkOptions = /* @__PURE__ */ optionChecker<ReceiveEnvelopeOptions>({
  ...PIPELINE_OPTIONS,
  recipient: ['id', 'agentId', 'selfAgentId'],
  nowMs: ['now'],
  signatureResolver: ['keys', 'keyRegistry'],
  secretResolver: [],
})

function pipelineFor(options: ReceiveEnvelopeOptions): Pipeline {
  checkOptions(options)
  const { recipient, nowMs, signatureResolver, secretResolver } = options ?? {}
  const keys: KeyResolver = (signature, sender) =>
    andThen(signatureResolver?.(signature, sender), (material) => {
      if (material || signature.alg !== 'HS256') return material
      return andThen(secretResolver?.(signature.keyId, sender), (secret) =>
        secret ? { alg: 'HS256', secret } : null,
      )
    })
  const id = recipient === undefined ? undefined : requireId('recipient', recipient)
  const now = nowMs === undefined ? undefined : (): number => nowMs
  return createPipeline({ ...options, id, keys, now }, sharedImporter)
}

function withDiagnostics(result: ReceiveResult): ReceiveEnvelopeResult {
  return result.ok
    ? { ok: true, envelope: result.envelope, diagnostics: contentWarnings(result.envelope.body.content) }
    : { ...result, envelope: null, diagnostics: [{ level: 'error', message: result.message }] }
}

/**
 * Verifies one message and uses it up, as a receiver does, but with 7h3's arguments. Always pass `recipient`: without
 * it, a message for anyone is accepted.
 */
export async function receiveEnvelope(
  wire: Wire,
  options: ReceiveEnvelopeOptions,
): Promise<ReceiveEnvelopeResult> {
  return andThen(pipelineFor(options).receive(wire, PLAIN), withDiagnostics)
}

/**
 * Verifies a signed batch, a JSON batch or one envelope, as `receiveEnvelope` does. It gives a result for each
 * message, or exactly one if the batch is refused.
 */
export async function receiveEnvelopeBatch(
  wire: Wire,
  options: ReceiveEnvelopeOptions,
): Promise<ReceiveEnvelopeResult[]> {
  return andThen(pipelineFor(options).receiveBatch(wire, PLAIN), (results) => results.map(withDiagnostics))
}
