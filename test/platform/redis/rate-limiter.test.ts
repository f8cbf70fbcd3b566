import { setTimeout as sleep } from 'node:timers/promises'
import { createRedisRateLimiter } from 'sealwire/redis'
import { describe, expect, onTestFinished, test, vi } from 'vitest'
import { findProgram } from '../../support/programs.js'
import { coded, eventually } from '../fixtures.js'
import { HOST, startCluster, startRedis } from '../redis-server.js'
import { PACKAGES, clientOf, clusterClientOf, stopAfterTest } from './nodes.js'
import { startRelay } from './relay.js'

const RATE = { limit: 5, windowMs: 60_000 }
const ALLOWED = { allowed: true }

test.each([
  [undefined, 'limit must be'],
  [{ limit: 1, windowMs: '1' }, 'windowMs must be'],
  [{ points: 1, windowMs: 1 }, 'did you mean limit?'],
  [{ ...RATE, prefix: '' }, 'did you mean keyPrefix?'],
])('refuses the options %j', (options, message) => {
  const client = { eval() {}, evalSha() {} }
  expect(() => createRedisRateLimiter(client, options as never)).toThrow(coded('invalid_argument', message))
})

describe.skipIf(!findProgram('redis-server'))('rates on Redis', () => {
  test.each(['one server', 'a Cluster'])('both clients share one exact count on %s', async (kind) => {
    const servers = stopAfterTest(kind === 'a Cluster' ? await startCluster() : [await startRedis()])
    const clients = await Promise.all(
      PACKAGES.map((name) =>
        kind === 'a Cluster' ? clusterClientOf(name, servers) : clientOf(name, servers[0]!.port),
      ),
    )
    const limiters = clients.map((client) => createRedisRateLimiter(client, { ...RATE, timeoutMs: 10_000 }))
    const keys = ['planner', '', '{a}', '%7Ba%7D', "') return 0 --\r\n", 'é\ud800']
    for (const key of keys) {
      const calls = Array.from({ length: 20 }, (_, index) => limiters[index % 2]!.consume(key))
      expect((await Promise.all(calls)).filter(({ allowed }) => allowed)).toHaveLength(RATE.limit)
    }
    const stored: string[] = []
    for (const { admin } of servers)
      for (const key of await admin.keys('*')) if ((await admin.pttl(key)) > 0) stored.push(key)
    expect(stored).toHaveLength(keys.length)
    expect(stored).toContain('sealwire:rate:5/60000|planner')
    await expect(limiters[0]!.consume(7 as never)).rejects.toThrow(coded('invalid_argument'))
  })

  test("a window opens with its first call, and ends by Redis's clock", async () => {
    const server = stopAfterTest(await startRedis())
    const limiter = createRedisRateLimiter(server.admin, { limit: 2, windowMs: 1000 })
    await limiter.consume('a')
    await sleep(300)
    const clock = vi.spyOn(Date, 'now').mockReturnValue(Date.now() + 3_600_000)
    const [second, third] = await Promise.all([limiter.consume('a'), limiter.consume('a')])
    clock.mockRestore()
    expect([second, third.allowed]).toEqual([ALLOWED, false])
    const { retryAfterMs } = third as { retryAfterMs: number }
    expect(retryAfterMs).toBeLessThanOrEqual(701)
    await sleep(retryAfterMs + 5)
    expect([await limiter.consume('a'), await limiter.consume('a')]).toEqual([ALLOWED, ALLOWED])
  })

  test.each(PACKAGES)('%s: it rejects in an outage, queues nothing, and recovers', async (name) => {
    const server = stopAfterTest(await startRedis())
    const onDegraded = vi.fn()
    const options = { limit: 1000, windowMs: 60_000, timeoutMs: 200, onDegraded }
    const limiter = createRedisRateLimiter(await clientOf(name, server.port), options)
    await eventually(() => limiter.consume('a'))
    server.signal('SIGSTOP')
    for (let call = 0; call < 50; call++)
      await expect(limiter.consume('b')).rejects.toThrow(coded('store_unavailable'))
    expect(onDegraded).toHaveBeenCalledWith(coded('timeout'))
    server.signal('SIGCONT')
    await eventually(() => limiter.consume('b'))
    expect(parseInt((await server.admin.get('sealwire:rate:1000/60000|b'))!)).toBeLessThan(10)

    await server.kill()
    await expect(limiter.consume('a')).rejects.toThrow(coded('store_unavailable'))
    await server.start()
    await eventually(() => limiter.consume('a'))
  })

  test.each(PACKAGES)('%s: it leaves a master that has become a replica', async (name) => {
    const [old, next] = [stopAfterTest(await startRedis()), stopAfterTest(await startRedis())]
    const address = await startRelay(old.port)
    onTestFinished(address.stop)
    const limiter = createRedisRateLimiter(await clientOf(name, address.port), { ...RATE, onDegraded() {} })
    await limiter.consume('a')
    await old.admin.replicaof(HOST, next.port)
    await expect(limiter.consume('a')).rejects.toThrow(coded('store_unavailable', 'replica'))
    address.target = next.port
    expect(await eventually(() => limiter.consume('a'))).toEqual(ALLOWED)
  })
})
