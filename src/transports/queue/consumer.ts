import {
  type Envelope,
  type Leased,
  type Receiver,
  type Rejection,
  receiverSettings,
  unbound,
} from '../../binding/index.js'
import { type BytesLike, requireBytes, viewBytes } from '../../internal/bytes.js'
import { parseJson } from '../../internal/json.js'
import { MAX_TTL_MS } from '../../internal/limits.js'
import { optionChecker } from '../../internal/option-names.js'
import { invalidArgument, isRecord, requireFunction, requireInteger } from '../../internal/options.js'
import { exceedsUtf8Length } from '../../internal/utf8.js'
import { bindingOf } from './message.js'

export type QueueBody = string | BytesLike

/** A message that will never be accepted. It has no envelope: even one that is only `expired` may be forged. */
export interface DeadLetter {
  rejection: Rejection
  unverifiedBody: QueueBody
}

export interface QueueConsumerOptions<Context = void> {
  /** Gets the signed content. If it throws, the message can be delivered again. */
  onMessage(content: string, envelope: Envelope, context: Context): unknown
  /** Should keep or report the body, which is acknowledged once this has succeeded. */
  onDeadLetter(letter: DeadLetter, context: Context): unknown
  /** Must equal the `topic` with which the messages were signed. */
  topic?: string
  /** How long a handler has the message to itself. Default one minute. */
  leaseMs?: number
  /** Also takes 7h3's queue messages, which are tied to no transport or topic. Default `false`. */
  acceptUnbound?: boolean
}

/** Acknowledge the message if `ack` is true. Otherwise have the broker deliver it again. */
export type QueueOutcome =
  | { ack: true; status: 'handled' | 'duplicate' }
  | { ack: true; status: 'dead_letter'; rejection: Rejection }
  /** The handler succeeded, but the store could not record that. */
  | { ack: true; status: 'uncommitted'; error: unknown }
  | { ack: false; status: 'retry'; rejection: Rejection }
  /** `onMessage` or `onDeadLetter` threw. */
  | { ack: false; status: 'failed'; error: unknown }

/** `context` is passed on to the hooks: the broker's own message, for instance. */
export type QueueConsumer<Context = void> = (body: QueueBody, context: Context) => Promise<QueueOutcome>

const DEFAULT_LEASE_MS = 60_000

const checkOptions = /* @__PURE__ */ optionChecker<QueueConsumerOptions>({
  onMessage: ['handler'],
  onDeadLetter: [],
  topic: ['queue', 'subject'],
  leaseMs: ['visibilityTimeout'],
  acceptUnbound: ['allowUnbound'],
})

/** The envelope in 7h3's `{ envelope, payload }`. The payload beside it is not signed, so it is never read. */
function unwrap7h3(body: QueueBody, maxBytes: number): Envelope | undefined {
  const json = typeof body === 'string' ? body : viewBytes(body)!
  if (typeof json === 'string' ? exceedsUtf8Length(json, maxBytes) : json.length > maxBytes) return undefined
  const wrapper = parseJson(json)
  return isRecord(wrapper) && isRecord(wrapper.envelope)
    ? (wrapper.envelope as unknown as Envelope)
    : undefined
}

/** Handles each message at least once, and never again once a handler's success is recorded. */
export function createQueueConsumer<Context = void>(
  receiver: Receiver,
  options: QueueConsumerOptions<Context>,
): QueueConsumer<Context> {
  checkOptions(options)
  const { maxBytes } = receiverSettings(receiver)
  requireFunction('onMessage', options?.onMessage)
  const { onMessage, onDeadLetter, leaseMs = DEFAULT_LEASE_MS, acceptUnbound = false } = options
  if (typeof onDeadLetter !== 'function')
    throw invalidArgument('onDeadLetter must be a function: without it, expired messages would vanish')
  if (typeof acceptUnbound !== 'boolean') throw invalidArgument('acceptUnbound must be true or false')
  requireInteger('leaseMs', leaseMs, { max: MAX_TTL_MS, unit: 'milliseconds' })
  const binding = bindingOf(options.topic)
  const terms = { leaseMs }

  async function handle({ envelope, commit, release }: Leased, context: Context): Promise<QueueOutcome> {
    try {
      await onMessage(envelope.body.content, envelope, context)
    } catch (error) {
      await release()
      return { ack: false, status: 'failed', error }
    }
    try {
      await commit()
      return { ack: true, status: 'handled' }
    } catch (error) {
      return { ack: true, status: 'uncommitted', error }
    }
  }

  async function refuse(letter: DeadLetter, context: Context): Promise<QueueOutcome> {
    const { rejection } = letter
    if (rejection.retryable) return { ack: false, status: 'retry', rejection }
    if (rejection.code === 'replayed') return { ack: true, status: 'duplicate' }
    try {
      await onDeadLetter(letter, context)
      return { ack: true, status: 'dead_letter', rejection }
    } catch (error) {
      return { ack: false, status: 'failed', error }
    }
  }

  return async (body, context) => {
    // Dead-lettering a broker's message object, passed by mistake, would drain the whole queue.
    if (typeof body !== 'string') requireBytes('body, unless it is a string,', body)
    const plain = acceptUnbound ? unwrap7h3(body, maxBytes) : undefined
    const result = await (plain
      ? unbound.lease(receiver, plain, terms)
      : binding.lease(receiver, body, terms))
    return await (result.ok
      ? handle(result, context)
      : refuse({ rejection: result, unverifiedBody: body }, context))
  }
}
