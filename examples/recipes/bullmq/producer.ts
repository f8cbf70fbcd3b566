import { Queue } from 'bullmq'
import { createSender } from 'sealwire'
import { loadSigningKey } from 'sealwire/node'
import { signQueueMessage } from 'sealwire/queue'

const key = await loadSigningKey({ file: 'planner.key' })
const planner = createSender({ id: 'planner', key, format: 'json' })
const queue = new Queue('reports', { connection: { host: '127.0.0.1', port: 6379 } })
const body = await signQueueMessage(planner, { recipient: 'worker', content: 'report 7' })
await queue.add('job', body, { attempts: 5, backoff: { type: 'exponential', delay: 1000 } })
await queue.close()
