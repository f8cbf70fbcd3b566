// What transports build on. Users never see it: only bindings may sign or accept a reserved capability.
import type { CryptoProvider } from '../crypto/provider.js'
import type { MessageBody } from '../envelope/create.js'
import type { Encoded, Format } from '../envelope/encode.js'
import type { Bytes } from '../internal/bytes.js'
import type { Fault } from '../internal/fault.js'
import type { MaybePromise } from '../internal/maybe-promise.js'
import { type Clock, invalidArgument } from '../internal/options.js'
import type { Envelope } from '../kernel/envelope-model.js'
import type { Accepted, ReceiveResult, Rejection } from './result.js'

const RESERVED_PREFIX = 'sealwire:'

/** Each binding signs under its own, so that content chosen for one can never pass as another's. */
export type ReservedCapability = `${typeof RESERVED_PREFIX}${string}`

export const isReserved = (capability: string | undefined): boolean =>
  capability !== undefined && capability.startsWith(RESERVED_PREFIX)

export interface Message extends MessageBody {
  /** Without one, the message is a broadcast that any receiver holding the key accepts. */
  recipient?: string
  /** Overrides the sender's `ttlMs`. */
  ttlMs?: number
  /** Defaults to a random id. Choose it when you need to match a reply. */
  messageId?: string
}

export interface BatchOptions {
  recipient?: string
  ttlMs?: number
}

export interface Binding {
  /** Required of every message, along with a recipient. `undefined` takes plain messages, from 7h3 peers. */
  readonly capability: ReservedCapability | undefined
  /**
   * Runs on verified envelopes, before the replay claim, so that a refusal here uses up nothing. A batch's
   * messages are checked in order, and one fault refuses them all.
   */
  check?(envelope: Envelope): MaybePromise<Fault | undefined>
  /**
   * Set only if `check` admits each message at one place of one stream, whose id cannot come again. That refuses
   * every replay, so the store is left for the messages that need it.
   */
  readonly isSequenced?: boolean
}

/** An accepted message whose replay claim lapses unless it is committed. */
export interface Leased extends Accepted {
  /** Rejects if the store cannot record it. */
  commit(): Promise<void>
  /** Lets the message be delivered again. Never rejects: the lease lapses anyway. */
  release(): Promise<void>
}

/** These may throw, or return a promise, wherever the public methods reject. */
export interface SenderPort {
  readonly crypto: CryptoProvider
  readonly now: Clock
  readonly format: Format
  /** The sender's `ttlMs`, if its user set one. */
  readonly ttlMs: number | undefined
  sign<F extends Format>(message: Message, format: F): MaybePromise<Encoded<F>>
  /** For a transport that serialises the envelope itself. */
  signEnvelope(message: Message): MaybePromise<Envelope>
  signBatch(messages: readonly MessageBody[], options: BatchOptions): MaybePromise<Bytes>
}

export interface ReceiverPort {
  readonly crypto: CryptoProvider
  readonly now: Clock
  readonly maxBytes: number
  receive(wire: unknown, binding: Binding): MaybePromise<ReceiveResult>
  /** Takes a batch or a single envelope. */
  receiveBatch(wire: unknown, binding: Binding): MaybePromise<ReceiveResult[]>
  lease(wire: unknown, binding: Binding, leaseMs: number): MaybePromise<Leased | Rejection>
  /** Refuses input that never became an envelope, such as a missing header, and tells telemetry. */
  refuse(fault: Fault): Rejection
}

export const SENDER_PORT: unique symbol = Symbol.for('sealwire.sender')
export const RECEIVER_PORT: unique symbol = Symbol.for('sealwire.receiver')

export function senderPort(sender: { readonly [SENDER_PORT]: SenderPort }): SenderPort {
  if (sender?.[SENDER_PORT]) return sender[SENDER_PORT]
  throw invalidArgument('sender must come from createSender()')
}

export function receiverPort(receiver: { readonly [RECEIVER_PORT]: ReceiverPort }): ReceiverPort {
  if (receiver?.[RECEIVER_PORT]) return receiver[RECEIVER_PORT]
  throw invalidArgument('receiver must come from createReceiver()')
}
