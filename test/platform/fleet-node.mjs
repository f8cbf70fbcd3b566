// One node of a fleet, on the built package: it is sent messages, and reports its verdict on each.
import { createReceiver } from 'sealwire'
import { createSqliteReplayStore, nodeCrypto } from 'sealwire/node'
import { createRedisReplayStore } from 'sealwire/redis'

const { path, port, secret } = JSON.parse(process.argv[2])
const replayCache = path
  ? createSqliteReplayStore(path, { timeoutMs: 30_000 })
  : createRedisReplayStore(new (await import('ioredis')).Redis(port, '127.0.0.1'), { timeoutMs: 30_000 })
const keys = [{ sender: 'planner', alg: 'HS256', keyId: 'k1', secret }]
const receiver = createReceiver({ id: 'worker', keys, replayCache, crypto: nodeCrypto })

process.on('disconnect', () => process.exit())
process.on('message', async (wires) => {
  for (let start = 0; start < wires.length; start += 64) {
    const results = await Promise.all(wires.slice(start, start + 64).map((wire) => receiver.receive(wire)))
    process.send(results.map((result) => (result.ok ? 'accepted' : result.code)))
  }
})
process.send([])
