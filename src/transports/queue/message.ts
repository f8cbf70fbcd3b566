import type { Encoded, Format } from '../../envelope/encode.js'
import { invalidArgument, requireId } from '../../internal/options.js'
import type { Intent } from '../../kernel/envelope-model.js'
import { type Message, type ReservedCapability, senderPort } from '../../messaging/binding.js'
import type { Sender } from '../../messaging/sender.js'

export interface QueueMessage extends Pick<Message, 'content' | 'correlationId' | 'messageId'> {
  /** The id of the consumers' receiver. */
  recipient: string
  /** Ties the message to consumers that name the same topic, so that it cannot be moved to another queue. */
  topic?: string
  /** Default `'TASK'`. */
  intent?: Intent
  /** Default: the sender's `ttlMs` if it was given one, or else an hour. */
  ttlMs?: number
}

const QUEUE_TTL_MS = 3_600_000
const MAX_TOPIC_LENGTH = 1000

export function queueCapability(topic: string | undefined): ReservedCapability {
  if (topic === undefined) return 'sealwire:queue'
  if (requireId('topic', topic).length <= MAX_TOPIC_LENGTH) return `sealwire:queue:${topic}`
  throw invalidArgument(`topic may have at most ${MAX_TOPIC_LENGTH} characters`)
}

/** Gives the body to publish, in the sender's format. Publishing the same body again is safe. */
export async function signQueueMessage<F extends Format>(
  sender: Sender<F>,
  message: QueueMessage,
): Promise<Encoded<F>> {
  const port = senderPort(sender)
  const recipient = requireId('recipient', message?.recipient)
  const { content, correlationId, messageId, intent = 'TASK', ttlMs = port.ttlMs ?? QUEUE_TTL_MS } = message
  const capability = queueCapability(message.topic)
  return port.sign(
    { intent, content, capability, correlationId, messageId, recipient, ttlMs },
    port.format as F,
  )
}
