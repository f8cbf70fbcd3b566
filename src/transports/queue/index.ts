export type { RunningLease } from '../../binding/index.js'
export type { QueueBody } from './body.js'
export {
  type DeliveryOptions,
  type QueueConsumer,
  type QueueConsumerOptions,
  createQueueConsumer,
} from './consumer.js'
export { type QueueMessage, signQueueMessage } from './message.js'
export type { DeadLetter, QueueOutcome, RecoveryOutcome } from './outcome.js'
