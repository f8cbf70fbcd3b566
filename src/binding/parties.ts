// The only way from a user's sender or receiver to the signer or pipeline behind it.
import type { CryptoProvider } from '../crypto/provider.js'
import type { Format } from '../envelope/encode.js'
import type { Reason } from '../internal/fault.js'
import { type Clock, describeValue, invalidArgument, isRecord } from '../internal/options.js'
import { LINK, type Linked } from '../messaging/link.js'
import type { Pipeline } from '../messaging/pipeline.js'
import type { Receiver } from '../messaging/receiver.js'
import type { Rejection } from '../messaging/result.js'
import type { Sender } from '../messaging/sender.js'
import type { MessageSigner } from '../messaging/signer.js'

/** A binding cannot run a wrapper's methods. So it refuses the wrapper, and never goes around it. */
function unfit(role: string, factory: string, given: unknown): Error {
  if (!isRecord(given))
    return invalidArgument(`${role} must come from ${factory}(), got ${describeValue(given)}`)
  return invalidArgument(
    `${role} must come from ${factory}() unchanged, because a transport cannot call a wrapper's methods. ` +
      `To add a rule of your own, use ${factory}({ ..., policy: (envelope) => boolean })`,
  )
}

export function signerOf(sender: Sender): MessageSigner {
  const link = (sender as Linked<Sender, MessageSigner> | undefined)?.[LINK]
  if (link && 'sign' in link.original) {
    const { id, sign, signBatch } = link.original
    if (sender.id === id && sender.sign === sign && sender.signBatch === signBatch) return link.inner
  }
  throw unfit('sender', 'createSender', sender)
}

export function pipelineOf(receiver: Receiver): Pipeline {
  const link = (receiver as Linked<Receiver, Pipeline> | undefined)?.[LINK]
  if (link && 'receive' in link.original) {
    const { id, receive, receiveBatch } = link.original
    if (receiver.id === id && receiver.receive === receive && receiver.receiveBatch === receiveBatch)
      return link.inner
  }
  throw unfit('receiver', 'createReceiver', receiver)
}

/** The settings of a sender that a transport may need. */
export interface SenderSettings {
  readonly format: Format
  /** `undefined` unless the user set it. */
  readonly ttlMs: number | undefined
  readonly encrypts: boolean
  readonly crypto: CryptoProvider
  readonly now: Clock
}

/** The settings of a receiver that a transport may need. */
export interface ReceiverSettings {
  readonly maxBytes: number
  readonly crypto: CryptoProvider
  readonly now: Clock
}

/** Gives the settings of a sender. It throws on a wrapped sender, so call it when your transport is set up. */
export function senderSettings(sender: Sender): SenderSettings {
  const { format, ttlMs, encryption, crypto, now } = signerOf(sender).parts
  return { format, ttlMs, encrypts: encryption !== undefined, crypto, now }
}

/** Gives the settings of a receiver. It throws on a wrapped receiver, so call it when your transport is set up. */
export function receiverSettings(receiver: Receiver): ReceiverSettings {
  const { decoder, crypto, now } = pipelineOf(receiver).parts
  return { maxBytes: decoder.maxBytes, crypto, now }
}

/**
 * Throws if the sender encrypts, if the receiver requires encryption, or if either is wrapped. Call it when you set
 * up a transport whose content travels outside the envelope, where it cannot be encrypted.
 */
export function refuseEncryption(transport: string, parties: { sender?: Sender; receiver?: Receiver }): void {
  const isAsked =
    ('sender' in parties && senderSettings(parties.sender!).encrypts) ||
    ('receiver' in parties && pipelineOf(parties.receiver!).parts.rules.encryption?.isRequired)
  if (isAsked)
    throw invalidArgument(
      `${transport} carries content outside the envelope, where the encryption option cannot reach it. ` +
        'Use TLS, with a sender that does not encrypt and a receiver that does not require it',
    )
}

/**
 * Throws if only one direction would be encrypted, or if either party is wrapped. Call it when you set up a transport
 * that carries replies.
 */
export function refuseOneWayEncryption(
  transport: string,
  parties: { sender: Sender; receiver: Receiver },
): void {
  const { encrypts } = senderSettings(parties?.sender)
  const decryption = pipelineOf(parties.receiver).parts.rules.encryption
  if (encrypts && !decryption)
    throw invalidArgument(
      `Replies over ${transport} would come in the clear: give the receiver encryption: decryptWith([privateKey])`,
    )
  if (!encrypts && decryption && !decryption.allowsPlainReplies)
    throw invalidArgument(
      `Replies over ${transport} would go in the clear: give the sender encryption: encryptTo(keys). ` +
        'Until its peers can decrypt, use decryptWith(keys, { allowPlainReplies: true })',
    )
}

/** Refuses input that holds no envelope, such as a request without its header. The receiver's telemetry hears of it. */
export const refuse = (receiver: Receiver, reason: Reason): Rejection => pipelineOf(receiver).refuse(reason)
