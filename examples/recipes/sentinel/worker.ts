import express from 'express'
import { Redis } from 'ioredis'
import { createReceiver } from 'sealwire'
import { loadVerificationKey } from 'sealwire/node'
import { createRedisReplayStore } from 'sealwire/redis'

const sentinels = [26379, 26380, 26381].map((port) => ({ host: '127.0.0.1', port }))
const replayCache = createRedisReplayStore(new Redis({ name: 'sealwire', sentinels }))
await replayCache.check() // throws if Redis is away, or set to evict keys
const keys = [{ ...(await loadVerificationKey({ file: 'planner.pub' })), sender: 'planner' }]
const receiver = createReceiver({ id: 'worker', keys, replayCache })

const app = express().post('/', express.raw({ type: '*/*' }), async (request, response) => {
  const result = await receiver.receive(request.body)
  if (result.ok) response.send(`accepted: ${result.envelope.body.content}\n`)
  else if (result.retryable) response.status(503).end()
  else response.status(401).send(`${result.code}\n`)
})
app.listen(3000, '127.0.0.1', (error) => console.log(error ?? 'listening'))
