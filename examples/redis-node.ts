// One node of a fleet that shares a Redis: node --import tsx examples/redis-node.ts <url of your Redis>
import { Redis } from 'ioredis'
import { createReceiver, createSender, generateSecret } from 'sealwire'
import { withRevocationCheck } from 'sealwire/keys'
import { createRedisReplayStore, createRedisRevocationStore } from 'sealwire/redis'

const url = process.argv[2]
if (!url) throw new Error('Give the URL of a Redis, such as redis://127.0.0.1:6379')
const key = { alg: 'HS256', keyId: `demo-${Date.now()}`, secret: generateSecret() } as const

const redis = new Redis(url)
const replayCache = createRedisReplayStore(redis)
const revocations = createRedisRevocationStore(redis)
await replayCache.check() // throws if Redis is away, or set to evict keys

const worker = createReceiver({
  id: 'worker',
  keys: withRevocationCheck([{ sender: 'demo-planner', ...key }], revocations),
  replayCache,
})

async function show(wire: Uint8Array): Promise<void> {
  const result = await worker.receive(wire)
  console.log(result.ok ? 'accepted' : result.code)
}

const planner = createSender({ id: 'demo-planner', key })
const task = { recipient: 'worker', intent: 'TASK', content: 'summarise report 7' } as const
const wire = await planner.sign(task)
await show(wire)
await show(wire)
await revocations.revoke('demo-planner', key.keyId, { key, untilMs: Date.now() + 60_000 })
await show(await planner.sign(task))
await redis.quit()
