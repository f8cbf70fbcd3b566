import { KeyImporter } from '../crypto/keys.js'
import type { CryptoProvider } from '../crypto/provider.js'
import { requireProvider } from '../crypto/web-crypto.js'
import type { MessageBody } from '../envelope/create.js'
import { type Encoded, type Format, checkFormat } from '../envelope/encode.js'
import { requireDictionary } from '../envelope/framing.js'
import type { ImportedSigningKey } from '../envelope/signature.js'
import type { Dictionary } from '../frame/dictionary.js'
import type { Bytes } from '../internal/bytes.js'
import { andThen } from '../internal/maybe-promise.js'
import {
  type Clock,
  checkedClock,
  invalidArgument,
  isRecord,
  requireId,
  requireTtl,
} from '../internal/options.js'
import type { SigningKey, SigningKeySource } from '../keys/types.js'
import { type BatchOptions, type Message, SENDER_PORT, type SenderPort, isReserved } from './binding.js'
import { Outbox, type OutboxParts } from './outbox.js'

export interface SenderOptions<F extends Format = Format> {
  /** The name under which receivers know this sender's key. */
  id: string
  /** A key, or a keyring to take the current one from. */
  key: SigningKey | SigningKeySource
  /** Default `'binary'`. */
  format?: F
  /** How long a message stays acceptable. Default one minute, at most 24 hours. */
  ttlMs?: number
  /** Compresses the `frame` format and signed batches. Receivers need the same one. */
  dictionary?: Dictionary
  /** Default: WebCrypto. */
  crypto?: CryptoProvider
  now?: Clock
}

export interface Sender<F extends Format = Format> {
  readonly id: string
  sign(message: Message): Promise<Encoded<F>>
  /** Puts up to 10,000 messages in one frame, under one signature. */
  signBatch(messages: readonly MessageBody[], options?: BatchOptions): Promise<Bytes>
  readonly [SENDER_PORT]: SenderPort
}

function keySelector(id: string, key: SenderOptions['key'], importer: KeyImporter): OutboxParts['keyAt'] {
  const importKey = (found: SigningKey): ImportedSigningKey => ({
    signer: importer.signer(found),
    alg: found.alg,
    keyId: requireId('key.keyId', found.keyId),
  })
  if (isRecord(key) && 'signingKey' in key) {
    return (nowMs) => andThen((key as unknown as SigningKeySource).signingKey(id, nowMs), importKey)
  }
  const fixed = importKey(key as SigningKey)
  return () => fixed
}

export function refuseReserved(message: MessageBody | undefined): void {
  if (typeof message?.capability !== 'string' || !isReserved(message.capability)) return
  throw invalidArgument("Capabilities that start with 'sealwire:' are reserved for Sealwire's transports")
}

/** Ignoring a misplaced recipient would send the batch to someone else, or to everyone. */
function refuseRecipient(): never {
  throw invalidArgument('A batch has one recipient: name it in signBatch(messages, { recipient })')
}

function checkBatch(messages: readonly Message[], options: BatchOptions): void {
  if (!Array.isArray(messages)) throw invalidArgument('messages must be an array')
  if (!isRecord(options)) refuseRecipient()
  for (const message of messages as readonly (Message | undefined)[]) {
    refuseReserved(message)
    if (message?.recipient !== undefined && message.recipient !== options.recipient) refuseRecipient()
    if (
      message?.messageId !== undefined ||
      (message?.ttlMs !== undefined && message.ttlMs !== options.ttlMs)
    ) {
      throw invalidArgument('Messages in a batch take their ids and ttlMs from the batch')
    }
  }
}

/** Checks its options and key at once. It reads no clock and draws no randomness, so it can run at global scope. */
export function createSender<F extends Format = 'binary'>(options: SenderOptions<F>): Sender<F> {
  const id = requireId('id', options?.id)
  const { format = 'binary' as F, ttlMs, dictionary } = options
  checkFormat(format)
  if (dictionary !== undefined) requireDictionary(dictionary)
  const crypto = requireProvider(options.crypto)
  const outbox = new Outbox({
    id,
    crypto,
    format,
    dictionary,
    now: checkedClock(options.now),
    ttlMs: ttlMs === undefined ? undefined : requireTtl(ttlMs),
    keyAt: keySelector(id, options.key, new KeyImporter(crypto)),
  })
  return {
    id,
    async sign(message) {
      refuseReserved(message)
      return outbox.sign(message, format)
    },
    async signBatch(messages, batchOptions = {}) {
      checkBatch(messages, batchOptions)
      return outbox.signBatch(messages, batchOptions)
    },
    [SENDER_PORT]: outbox,
  }
}
