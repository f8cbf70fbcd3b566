// The worker of docs/queue.md. It needs `nats-server -js`, and planner.pub in the current folder.
import { AckPolicy, jetstream, jetstreamManager } from '@nats-io/jetstream'
import { connect } from '@nats-io/transport-node'
import { randomUUID } from 'node:crypto'
import { writeFile } from 'node:fs/promises'
import { createReceiver } from 'sealwire'
import { createSqliteReplayStore, loadVerificationKey } from 'sealwire/node'
import { createQueueConsumer } from 'sealwire/queue'

const receiver = createReceiver({
  id: 'worker',
  keys: [{ ...(await loadVerificationKey({ file: 'planner.pub' })), sender: 'planner' }],
  replayCache: createSqliteReplayStore('worker.db'), // remembers jobs across restarts
})
const consume = createQueueConsumer(receiver, {
  onMessage: (content, { header }) => console.log(`${header.sender}: ${content}`),
  async onDeadLetter({ rejection, unverifiedBody }) {
    await writeFile(`${randomUUID()}.dead`, unverifiedBody)
    console.warn(`refused: ${rejection.code}: ${rejection.message}`)
  },
})

const nats = await connect({ servers: process.env.NATS_URL ?? '127.0.0.1:4222' })
const manager = await jetstreamManager(nats)
await manager.streams.add({ name: 'jobs', subjects: ['jobs'] })
await manager.consumers.add('jobs', { durable_name: 'workers', ack_policy: AckPolicy.Explicit })
const jobs = await jetstream(nats).consumers.get('jobs', 'workers')
console.log('waiting for jobs')

for await (const message of await jobs.consume()) {
  const outcome = await consume(message.data)
  if (outcome.status === 'failed') console.error(outcome.error)
  if (outcome.status === 'retry') console.warn(`will retry: ${outcome.rejection.code}`)
  if (outcome.ack) message.ack()
  else message.nak(outcome.status === 'retry' ? outcome.retryAfterMs : 5000)
}
