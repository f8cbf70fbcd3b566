import { Worker } from 'bullmq'
import { Redis } from 'ioredis'
import { createReceiver } from 'sealwire'
import { loadVerificationKey } from 'sealwire/node'
import { createQueueConsumer } from 'sealwire/queue'
import { createRedisReplayStore } from 'sealwire/redis'
import { processor } from './processor.js'

const connection = { host: '127.0.0.1', port: 6379 }
const redis = new Redis(connection)
const replayCache = createRedisReplayStore(redis)
await replayCache.check() // throws if Redis is away, or set to evict keys
const keys = [{ ...(await loadVerificationKey({ file: 'planner.pub' })), sender: 'planner' }]
const consume = createQueueConsumer(createReceiver({ id: 'worker', keys, replayCache }), {
  onMessage: (content, { header }) => console.log(`${header.sender} asks for ${content}`),
  onDeadLetter: ({ rejection }) => console.log(`refused: ${rejection.code}`),
})
const worker = new Worker('reports', processor(consume), { connection })
worker.on('ready', () => console.log('ready'))
worker.on('failed', (job, error) => console.error(`job ${job?.id} failed: ${error.message}`))
process.once('SIGTERM', () => worker.close().then(() => redis.quit()))
