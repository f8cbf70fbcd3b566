import { KeyImporter, unknownAlgorithm } from '../crypto/keys.js'
import type { CryptoProvider } from '../crypto/provider.js'
import { requireProvider } from '../crypto/web-crypto.js'
import { MESSAGE_FIELDS, type MessageBody } from '../envelope/create.js'
import { type Encoded, type Format, checkFormat } from '../envelope/encode.js'
import { requireDictionary } from '../envelope/framing.js'
import type { ImportedSigningKey } from '../envelope/signature.js'
import type { Dictionary } from '../frame/dictionary.js'
import type { Bytes } from '../internal/bytes.js'
import { andThen } from '../internal/maybe-promise.js'
import { checkNoOptions, optionChecker } from '../internal/option-names.js'
import {
  type Clock,
  checkedClock,
  invalidArgument,
  isRecord,
  optionalFunction,
  requireId,
  requireTtl,
} from '../internal/options.js'
import type { Algorithm } from '../kernel/envelope-model.js'
import type { SigningKey, SigningKeySource } from '../keys/types.js'
import type { Check } from './checks.js'
import { type Encryption, optionalEncryption } from './encryption.js'
import { link } from './link.js'
import { type BatchOptions, type Message, MessageSigner, type SignerParts } from './signer.js'

/** What `createSender` takes. */
export interface SenderOptions<F extends Format = Format> {
  /** The name under which receivers know this sender's key. */
  id: string
  /** A key, or a keyring to take the current one from. */
  key: SigningKey | SigningKeySource
  /** How messages are written on the wire. Default `'binary'`. */
  format?: F
  /** How long a message stays acceptable. Default one minute, at most 24 hours. */
  ttlMs?: number
  /** Compresses the `frame` format and signed batches. Receivers need the same one. */
  dictionary?: Dictionary
  /** The provider of the cryptography. Default: WebCrypto. */
  crypto?: CryptoProvider
  /** Your own rule, on every transport. It gets each message unsigned. Unless it gives `true`, signing fails. */
  policy?: Check
  /** From `encryptTo` in `sealwire/encryption`. With it, nothing is sent in the clear. */
  encryption?: Encryption
  /** The clock, in Unix milliseconds. Default `Date.now`. */
  now?: Clock
}

/** Signs messages under one name. It comes from `createSender`. */
export interface Sender<F extends Format = Format> {
  readonly id: string
  /** Signs one message, and gives it in the sender's format. */
  sign(message: Message): Promise<Encoded<F>>
  /** Puts up to 10,000 messages in one frame, under one signature. */
  signBatch(messages: readonly MessageBody[], options?: BatchOptions): Promise<Bytes>
}

const checkOptions = /* @__PURE__ */ optionChecker<SenderOptions>({
  id: ['sender', 'agentId', 'selfAgentId'],
  key: ['keys', 'privateKey', 'secret', 'outboundSecret'],
  format: ['formats', 'wireFormat'],
  ttlMs: ['expiresIn', 'defaultTtlMs'],
  dictionary: [],
  crypto: ['cryptoProvider'],
  policy: ['check', 'policies'],
  encryption: ['encrypt', 'encryptTo'],
  now: ['clock'],
})
const checkBatchOptions = /* @__PURE__ */ optionChecker<BatchOptions>(MESSAGE_FIELDS)

export const isKeySource = (key: SenderOptions['key']): key is SigningKeySource =>
  isRecord(key) && 'signingKey' in key

export function keySelector(
  id: string,
  key: SenderOptions['key'],
  importer: KeyImporter,
): SignerParts['keyAt'] {
  const importKey = (found: SigningKey): ImportedSigningKey => ({
    signer: importer.signer(found),
    // Any other gets past only the importer that binding/keys.ts passes.
    alg: found.alg as Algorithm,
    keyId: requireId('key.keyId', found.keyId),
  })
  if (isKeySource(key)) return (nowMs) => andThen(key.signingKey(id, nowMs), importKey)
  const fixed = importKey(key)
  return () => fixed
}

/** Ignoring a misplaced recipient would send the batch to someone else, or to everyone. */
function refuseRecipient(): never {
  throw invalidArgument('A batch has one recipient: name it in signBatch(messages, { recipient })')
}

function checkBatch(messages: readonly Message[], options: BatchOptions): void {
  if (!Array.isArray(messages)) throw invalidArgument('messages must be an array')
  if (!isRecord(options)) refuseRecipient()
  checkBatchOptions(options)
  for (const message of messages as readonly (Message | undefined)[]) {
    if (message?.recipient !== undefined && message.recipient !== options.recipient) refuseRecipient()
    if (
      message?.messageId !== undefined ||
      (message?.ttlMs !== undefined && message.ttlMs !== options.ttlMs)
    ) {
      throw invalidArgument('Messages in a batch take their ids and ttlMs from the batch')
    }
  }
}

/**
 * Makes a sender, which signs messages with its key. It checks its options and key at once. It reads no clock and
 * draws no randomness, so you can call it at global scope.
 *
 * @example
 * ```ts
 * import { createSender } from 'sealwire'
 *
 * const sender = createSender({ id: 'planner', key: { alg: 'ED25519', keyId: 'k1', privateKey } })
 * const wire = await sender.sign({ recipient: 'worker', intent: 'TASK', content: 'summarise report 7' })
 * ```
 */
export function createSender<F extends Format = 'binary'>(options: SenderOptions<F>): Sender<F> {
  checkOptions(options)
  const id = requireId('id', options?.id)
  const { key, format = 'binary' as F, ttlMs, dictionary } = options
  checkFormat(format)
  if (dictionary !== undefined) requireDictionary(dictionary)
  const crypto = requireProvider(options.crypto)
  const signer = new MessageSigner({
    id,
    crypto,
    format,
    dictionary,
    now: checkedClock(options.now),
    ttlMs: ttlMs === undefined ? undefined : requireTtl(ttlMs),
    policy: optionalFunction('policy', options.policy),
    encryption: optionalEncryption(options.encryption, 'encrypt', 'encryptTo'),
    key: () => key,
    // An ES256 key is for RFC 9421, so it throws only when it is asked for an envelope.
    keyAt:
      (key as SigningKey)?.alg === 'ES256' ? unknownAlgorithm : keySelector(id, key, new KeyImporter(crypto)),
  })
  return link<Sender<F>>(
    {
      id,
      async sign(message, extra?: unknown) {
        checkNoOptions(extra)
        return signer.sign(message, format)
      },
      async signBatch(messages, batchOptions = {}) {
        checkBatch(messages, batchOptions)
        return signer.signBatch(messages, batchOptions)
      },
    },
    signer,
  )
}
