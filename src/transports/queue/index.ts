export {
  type DeadLetter,
  type QueueBody,
  type QueueConsumer,
  type QueueConsumerOptions,
  type QueueOutcome,
  createQueueConsumer,
} from './consumer.js'
export { type QueueMessage, signQueueMessage } from './message.js'
