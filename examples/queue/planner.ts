// The producer of docs/queue.md. It needs planner.key in the current folder. Start the worker first.
import { jetstream } from '@nats-io/jetstream'
import { connect } from '@nats-io/transport-node'
import { createSender } from 'sealwire'
import { loadSigningKey } from 'sealwire/node'
import { signQueueMessage } from 'sealwire/queue'

const sender = createSender({ id: 'planner', key: await loadSigningKey({ file: 'planner.key' }) })
const body = await signQueueMessage(sender, { recipient: 'worker', content: 'summarise report 7' })

const nats = await connect({ servers: process.env.NATS_URL ?? '127.0.0.1:4222' })
await jetstream(nats).publish('jobs', body)
await nats.close()
