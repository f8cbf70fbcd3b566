import type { Wire } from '../envelope/decode.js'
import { type Encoded, type Format, checkFormat } from '../envelope/encode.js'
import { Fault } from '../internal/fault.js'
import { optionChecker } from '../internal/option-names.js'
import { invalidArgument, optionalFunction } from '../internal/options.js'
import type { Envelope } from '../kernel/envelope-model.js'
import { type BindingRules, type Check, RESERVED_PREFIX } from '../messaging/checks.js'
import { requireLease } from '../messaging/claim.js'
import { type Leased, leaseDecoded } from '../messaging/lease.js'
import type { Receiver } from '../messaging/receiver.js'
import type { ReceiveResult, Rejection } from '../messaging/result.js'
import type { Sender } from '../messaging/sender.js'
import { type Message, signAsEnvelope } from '../messaging/signer.js'
import { pipelineOf, signerOf } from './parties.js'
import {
  type RecordSigner,
  type RecordSignerOptions,
  type RecordVerifier,
  type RecordVerifierOptions,
  StreamSigner,
  StreamVerifier,
} from './record-stream.js'

/** What `defineBinding` takes. */
export interface BindingOptions {
  /** Your organisation and the transport, with a dot between them, such as `acme.mqtt`. Both sides must agree on it. */
  name: string
}

/** A message for a binding to sign. It needs a recipient, and has no `capability`, which the binding sets. */
export interface BoundMessage extends Omit<Message, 'capability'> {
  recipient: string
}

/** What a binding's `receive` takes. */
export interface ReceiveOptions {
  /**
   * Gets the verified envelope before the replay claim, and admits it by giving `true`. Anything else refuses it as
   * `binding_mismatch`, or with the `{ code, message }` that it gives. A refused message is not used up.
   */
  check?: Check | undefined
}

/** What a binding's `lease` takes. */
export interface LeaseOptions extends ReceiveOptions {
  /** How long other copies of the message are refused as `in_progress`, unless it is committed or released first. */
  leaseMs: number
}

/** The receiving half of a binding. Nothing that a peer sends makes it throw. */
export interface BindingReceiver {
  /** What its messages have as `body.capability`. It is `undefined` for `unbound`. */
  readonly capability: string | undefined
  /** Verifies a message and uses it up. */
  receive(receiver: Receiver, wire: Wire, options?: ReceiveOptions): Promise<ReceiveResult>
  /** Verifies a message and holds it for a handler. Call `run`, or else `commit` or `release` yourself. */
  lease(receiver: Receiver, wire: Wire, options: LeaseOptions): Promise<Leased | Rejection>
}

/** The signing half of a binding. */
export interface BindingSigner<M> {
  /** Gives the message in the sender's format. */
  sign<F extends Format>(sender: Sender<F>, message: M): Promise<Encoded<F>>
  /** Gives the message in the format that the transport needs. */
  sign<F extends Format>(sender: Sender, message: M, options: { format: F }): Promise<Encoded<F>>
  /** Gives the signed envelope as an object, for a transport that serialises it inside its own JSON. */
  signEnvelope(sender: Sender, message: M): Promise<Envelope>
}

/** Signs and receives the messages of one transport. Every other binding refuses them, and so does `receive`. */
export interface Binding extends BindingReceiver, BindingSigner<BoundMessage> {
  readonly capability: string
  /** Signs one direction of an ordered stream. */
  recordSigner(sender: Sender, options: RecordSignerOptions): RecordSigner
  /** Verifies one direction of an ordered stream. */
  recordVerifier(receiver: Receiver, options: RecordVerifierOptions): RecordVerifier
}

export const CHECK_NAMES = ['policy', 'verify', 'validate', 'filter']
const checkBindingOptions = /* @__PURE__ */ optionChecker<BindingOptions>({ name: ['capability', 'id'] })
const checkSignOptions = /* @__PURE__ */ optionChecker<{ format: Format }>({ format: ['wireFormat'] })
const checkReceiveOptions = /* @__PURE__ */ optionChecker<ReceiveOptions>({ check: CHECK_NAMES })
const checkLeaseOptions = /* @__PURE__ */ optionChecker<LeaseOptions>({
  check: CHECK_NAMES,
  leaseMs: ['ttlMs'],
})

function receiverFor(capability: string | undefined): BindingReceiver {
  const rulesFor = (options: ReceiveOptions | undefined): BindingRules => ({
    capability,
    check: optionalFunction('check', options?.check),
  })
  return {
    capability,
    async receive(receiver, wire, options) {
      checkReceiveOptions(options)
      if (options && 'leaseMs' in options)
        throw invalidArgument('receive() uses the message up: for leaseMs, call lease()')
      return await pipelineOf(receiver).receive(wire, rulesFor(options))
    },
    async lease(receiver, wire, options) {
      checkLeaseOptions(options)
      const pipeline = pipelineOf(receiver)
      const rules = rulesFor(options)
      const leaseMs = requireLease(options?.leaseMs)
      const decoded = pipeline.parts.decoder.decodeOne(wire)
      return decoded instanceof Fault
        ? pipeline.refuse(decoded)
        : leaseDecoded(pipeline, decoded, rules, leaseMs)
    },
  }
}

function halvesFor(capability: string | undefined): BindingReceiver & BindingSigner<Message> {
  return {
    ...receiverFor(capability),
    async sign<F extends Format>(sender: Sender, message: Message, options?: { format: F }) {
      checkSignOptions(options)
      const signer = signerOf(sender)
      const format = options?.format ?? (signer.parts.format as F)
      if (options) checkFormat(format)
      return signer.sign(message, format, capability)
    },
    signEnvelope: async (sender, message) => signAsEnvelope(signerOf(sender), message, capability),
  }
}

/** Signs and receives plain messages, which belong to no binding. 7h3's peers and `sender.sign` make those. */
export const unbound: BindingReceiver & BindingSigner<Message> = /* @__PURE__ */ halvesFor(undefined)

export function createBinding(name: string, recordName = name): Binding {
  const capability = RESERVED_PREFIX + name
  const recordCapability = RESERVED_PREFIX + recordName
  return {
    ...halvesFor(capability),
    capability,
    recordSigner: (sender, options) => new StreamSigner(sender, recordCapability, options),
    recordVerifier: (receiver, options) => new StreamVerifier(receiver, recordCapability, options),
  }
}

// The name of a built-in binding has no dot before its first colon, so none of these can be one.
const NAME = /^[\w-]+\.[\w-][\w.:/-]*$/
const MAX_NAME_LENGTH = 256

/**
 * Makes the binding for a transport of your own.
 *
 * @example
 * ```ts
 * import { defineBinding } from 'sealwire/binding'
 *
 * const mqtt = defineBinding({ name: 'acme.mqtt' })
 * const wire = await mqtt.sign(sender, { recipient: 'worker', intent: 'TASK', content: 'hello' })
 * const result = await mqtt.receive(receiver, wire)
 * ```
 */
export function defineBinding(options: BindingOptions): Binding {
  checkBindingOptions(options)
  const name: unknown = options?.name
  // Records get a capability of their own, so that one can never pass as a single message, or the reverse.
  if (typeof name === 'string' && name.length <= MAX_NAME_LENGTH && NAME.test(name))
    return createBinding(name, `${name}#record`)
  throw invalidArgument(
    `name must be like 'acme.mqtt': your organisation, a dot and the transport, in at most ${MAX_NAME_LENGTH} ` +
      'ASCII letters, digits or . _ - : /',
  )
}
