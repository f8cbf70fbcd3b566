// Signed jobs on NATS JetStream. Start `nats-server -js`, then run: node --import tsx examples/queue.ts
import { AckPolicy, StorageType, jetstream, jetstreamManager } from '@nats-io/jetstream'
import { connect } from '@nats-io/transport-node'
import { createQueueConsumer, signQueueMessage } from 'sealwire/queue'
import { planner, worker } from './planner-and-worker.js'

const connection = await connect({ servers: process.env.NATS_URL ?? '127.0.0.1:4222' })
const manager = await jetstreamManager(connection)
await manager.streams.add({
  name: 'sealwire-example',
  subjects: ['sealwire.jobs'],
  storage: StorageType.Memory,
})
await manager.consumers.add('sealwire-example', { durable_name: 'workers', ack_policy: AckPolicy.Explicit })
const broker = jetstream(connection)
const messages = await (await broker.consumers.get('sealwire-example', 'workers')).fetch({ max_messages: 3 })

const body = await signQueueMessage(planner.sender, { recipient: 'worker', content: 'summarise report 7' })
await broker.publish('sealwire.jobs', body)
await broker.publish('sealwire.jobs', body)
await broker.publish('sealwire.jobs', 'not signed')

const consume = createQueueConsumer(worker.receiver, {
  onMessage: (content, { header }) => console.log(`${header.sender}: ${content}`),
  onDeadLetter: ({ rejection }) => console.log(`dead letter: ${rejection.code}`),
})
for await (const message of messages) {
  const outcome = await consume(message.data)
  if (outcome.status === 'failed') console.error(outcome.error)
  if (outcome.ack) message.ack()
  else message.nak(outcome.status === 'retry' ? outcome.retryAfterMs : 5000)
}

await manager.streams.delete('sealwire-example')
await connection.close()
