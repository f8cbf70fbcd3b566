import { queueBinding } from '../../binding/built-in.js'
import {
  type Binding,
  type BoundMessage,
  type Encoded,
  type Format,
  type Intent,
  type Sender,
  type SignJobOptions,
  senderSettings,
  signJob,
} from '../../binding/index.js'
import { BoundedMap } from '../../internal/bounded-map.js'
import { checkNoOptions, optionChecker } from '../../internal/option-names.js'
import { invalidArgument, requireId } from '../../internal/options.js'

/** A job for `signQueueMessage` to sign. */
export interface QueueMessage
  extends Pick<BoundMessage, 'content' | 'correlationId' | 'messageId'>, SignJobOptions {
  /** The id of the consumers' receiver. */
  recipient: string
  /** Ties the message to consumers that name the same topic, so that it cannot be moved to another queue. */
  topic?: string
  /** Default `'TASK'`. */
  intent?: Intent
  /** How long the job stays acceptable. Default: the sender's `ttlMs` if it was given one, or else an hour. */
  ttlMs?: number
}

const QUEUE_TTL_MS = 3_600_000
const MAX_TOPIC_LENGTH = 1000

const checkFields = /* @__PURE__ */ optionChecker<QueueMessage>({
  content: ['payload', 'body', 'message', 'context'],
  recipient: ['to'],
  topic: ['queue', 'subject'],
  intent: [],
  ttlMs: ['expiresIn'],
  correlationId: [],
  messageId: [],
  notBefore: ['delay', 'delayMs', 'delaySeconds', 'runAt', 'dueAt', 'nbf'],
  maxBytes: ['maxPayload', 'max_payload', 'sizeLimit'],
})

const TOPICS_REMEMBERED = 1000
const bindings = /* @__PURE__ */ new BoundedMap<string | undefined, Binding>(TOPICS_REMEMBERED)

/** Each topic has a binding of its own. */
export function bindingOf(topic: string | undefined): Binding {
  let binding = bindings.get(topic)
  if (binding) return binding
  if (topic !== undefined && requireId('topic', topic).length > MAX_TOPIC_LENGTH)
    throw invalidArgument(`topic may have at most ${MAX_TOPIC_LENGTH} characters`)
  bindings.set(topic, (binding = queueBinding(topic)))
  return binding
}

/**
 * Signs a job, and gives the body to publish, in the sender's format. Publishing the same body again is safe.
 *
 * @example
 * ```ts
 * import { signQueueMessage } from 'sealwire/queue'
 *
 * const body = await signQueueMessage(sender, { recipient: 'worker', topic: 'reports', content: 'report 7' })
 * ```
 */
export function signQueueMessage<F extends Format>(
  sender: Sender<F>,
  message: QueueMessage,
): Promise<Encoded<F>>
export async function signQueueMessage<F extends Format>(
  sender: Sender<F>,
  message: QueueMessage,
  extra?: unknown,
): Promise<Encoded<F>> {
  checkNoOptions(extra)
  checkFields(message)
  const recipient = requireId('recipient', message?.recipient)
  const { content, correlationId, messageId, notBefore, maxBytes, intent = 'TASK' } = message
  const { ttlMs = senderSettings(sender).ttlMs ?? QUEUE_TTL_MS } = message
  const job = { intent, content, correlationId, messageId, recipient, ttlMs }
  return await signJob(bindingOf(message.topic), sender, job, { notBefore, maxBytes })
}
