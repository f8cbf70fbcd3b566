import { createQueueConsumer, signQueueMessage } from 'sealwire/queue'
import { vi } from 'vitest'
import { party } from '../../support/parties.js'

export const MINUTE = 60_000
export const HOUR = 60 * MINUTE
export const DAY = 24 * HOUR

/** A producer and a consumer on one clock, which the test moves. The producer's is `aheadMs` ahead. */
export function setUp(options: object = {}, receiverOptions: object = {}, senderOptions: object = {}) {
  const clock = { ms: Date.now(), aheadMs: 0 }
  const { sender } = party('planner', 'worker', { now: () => clock.ms + clock.aheadMs, ...senderOptions })
  const { receiver } = party('worker', 'planner', {}, { now: () => clock.ms, ...receiverOptions })
  const [onMessage, onDeadLetter] = [vi.fn(), vi.fn()]
  const consume: any = createQueueConsumer(receiver, { onMessage, onDeadLetter, ...options })
  const sign = (fields: object = {}): Promise<any> =>
    signQueueMessage(sender, { recipient: 'worker', content: 'job é🙂', ...fields })
  return { clock, sender, receiver, onMessage, onDeadLetter, consume, sign }
}

export const deadLetter = (code: string) => ({ ack: true, status: 'dead_letter', rejection: { code } })

export const retry = (code: string) => ({ ack: false, status: 'retry', rejection: { code, retryable: true } })
