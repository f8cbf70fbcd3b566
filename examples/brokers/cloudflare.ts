// Signed jobs on Cloudflare Queues. In the Worker's `queue(batch, env)`, call `settle` for each of `batch.messages`.
import type { QueueConsumer } from 'sealwire/queue'

// In your own project, `wrangler types` writes these two.
export interface Message {
  body: unknown
  attempts: number
  ack(): void
  retry(options: { delaySeconds: number }): void
}

export interface Queue {
  send(body: unknown, options?: { contentType: 'v8'; delaySeconds: number }): Promise<unknown>
}

/** At most the consumer's `max_retries`, which is 3 by default on Cloudflare and 2 in local development. */
const MAX_RETRIES = 2
const MAX_DELAY_SECONDS = 12 * 3600

export async function settle(consume: QueueConsumer, message: Message, queue: Queue): Promise<void> {
  const outcome = await consume(message.body, undefined, { lastAttempt: message.attempts > MAX_RETRIES })
  if (outcome.status === 'failed') return message.retry({ delaySeconds: message.attempts })
  if (outcome.status === 'retry') {
    // A new copy has all its attempts, and a new retention period. 'v8' keeps a body of any form as it is.
    const delaySeconds = Math.min(Math.ceil(outcome.retryAfterMs / 1000), MAX_DELAY_SECONDS)
    await queue.send(message.body, { contentType: 'v8', delaySeconds })
  }
  message.ack()
}
