import { setTimeout as sleep } from 'node:timers/promises'
import { inspect } from 'node:util'
import { describe, expect, onTestFinished, test, vi } from 'vitest'
import { Shutdown } from '../../src/gateway/shutdown.js'
import { type OpenStore, openReplayStore } from '../../src/gateway/stores.js'
import { coded } from '../platform/fixtures.js'
import { HOST, startRedis, startReplica } from '../platform/redis-server.js'
import { dated, stopAfterTest } from '../platform/redis/nodes.js'
import { startRelay } from '../platform/redis/relay.js'
import { findProgram } from '../support/programs.js'

const RATE = { limit: 2, windowMs: 60_000 }
const soon = (check: () => unknown) => vi.waitFor(check, { timeout: 8000, interval: 20 })

async function open(port?: number, login = '', query = '') {
  const shutdown = new Shutdown(undefined, () => {})
  onTestFinished(() => shutdown.closeAll())
  const errors: any[] = []
  const location = port ? { redisUrl: `redis://${login}${HOST}:${port}${query}` } : 'memory'
  const opened = await openReplayStore(location, shutdown, (error) => errors.push(error))
  const claim = (entry = dated()) => opened.store.claim(entry, Date.now())
  const accepted = dated()
  expect([opened.isReady(), await claim(accepted)]).toEqual([true, 'claimed'])
  return {
    ...opened,
    shutdown,
    errors,
    /** Readiness must change before any call is made. */
    async refuses() {
      await soon(() => expect(opened.isReady()).toBe(false))
      for (let round = 0; round < 3; round++, await sleep(300)) {
        expect(await Promise.all([claim(), claim(), claim(accepted)])).not.toContain('claimed')
        expect(opened.isReady()).toBe(false)
      }
    },
    async recovers() {
      await soon(() => expect(opened.isReady()).toBe(true))
      expect(await claim()).toBe('claimed')
      expect(await claim(accepted)).toMatch(/replayed|uncertain/)
      expect(await opened.rateLimiter('calls', RATE).consume('alice')).toEqual({ allowed: true })
    },
    heardOnce(...causes: unknown[]) {
      expect(errors).toEqual(expect.arrayContaining(causes))
      const messages = errors.map(({ message }) => message)
      expect(messages).toEqual([...new Set(messages)])
    },
  }
}

async function expectSharedRates(one: OpenStore, other: OpenStore) {
  const allows = async (store: OpenStore, scope: string, key: string, rate = RATE) =>
    (await store.rateLimiter(scope, { ...rate }).consume(key)).allowed
  expect([await allows(one, 'a', 'b|c'), await allows(other, 'a', 'b|c')]).toEqual([true, true])
  expect(await allows(one, 'a', 'b|c')).toBe(false)
  expect([await allows(one, 'z', 'b|c'), await allows(one, 'a|b', 'c')]).toEqual([true, true])
  expect(await allows(one, 'a', 'b|c', { ...RATE, limit: 3 })).toBe(true)
  expect(await allows(one, 'a', 'b|c', { ...RATE, windowMs: 1000 })).toBe(true)
}

test('in memory, a scope keeps its counts until its rate changes', async () => {
  const node = await open()
  await expectSharedRates(node, node)
})

describe.skipIf(!findProgram('redis-server'))('on Redis', () => {
  test.each(['is demoted', 'stays a master'])('the address moves, and the old master %s', async (fate) => {
    const old = stopAfterTest(await startRedis())
    const next = stopAfterTest(await startReplica(old))
    const address = await startRelay(old.port)
    onTestFinished(address.stop)
    const node = await open(address.port)
    await next.admin.replicaof('NO', 'ONE')
    if (fate === 'is demoted') await old.admin.replicaof(HOST, next.port)
    await node.refuses()
    address.target = next.port
    await node.recovers()
    node.heardOnce(
      coded(fate === 'is demoted' ? 'store_not_master' : 'store_not_replicated'),
      coded('store_lost_data'),
    )
    expect(await next.admin.keys('*rate*')).toHaveLength(1)
  })

  test.each(['allowed', 'denied'])('it is a replica for a while, with INFO %s', async (info) => {
    const [server, other] = [stopAfterTest(await startRedis()), stopAfterTest(await startRedis())]
    if (info === 'denied') await server.admin.acl('SETUSER', 'default', '-info')
    const node = await open(server.port, '', info === 'denied' ? '?trustWithoutInfo=true' : '')
    await server.admin.replicaof(HOST, other.port)
    await node.refuses()
    await server.admin.replicaof('NO', 'ONE')
    await node.recovers()
    node.heardOnce(coded('store_not_master'))
  })

  test('it restarts', async () => {
    const server = stopAfterTest(await startRedis())
    const node = await open(server.port)
    await server.kill()
    await node.refuses()
    await server.start()
    await node.recovers()
    node.heardOnce(coded('store_unavailable', 'ECONNREFUSED'), coded('store_lost_data'))
  })

  test('a cause that comes back later is told again, and nothing is told after shutdown', async () => {
    const server = stopAfterTest(await startRedis())
    const node = await open(server.port)
    await server.admin.config('SET', 'maxmemory', 1)
    await node.refuses()
    await server.admin.config('SET', 'maxmemory', 0)
    await node.recovers()
    await sleep(2500)
    await server.admin.config('SET', 'maxmemory', 1)
    await soon(() => expect(node.isReady()).toBe(false))
    await node.shutdown.closeAll()
    await sleep(700)
    expect(node.errors).toEqual([coded('store_full'), coded('store_full')])
  })

  test('a password that is no longer right is told, but not shown', async () => {
    const server = stopAfterTest(await startRedis())
    await server.admin.acl('SETUSER', 'gateway', 'on', '>hunter2', '~*', '+@all')
    const node = await open(server.port, 'gateway:hunter2@')
    await server.admin.acl('DELUSER', 'gateway')
    await soon(() => node.heardOnce(coded('store_unavailable', 'WRONGPASS')))
    expect(inspect(node.errors, { depth: null })).not.toContain('hunter2')
  })

  test('gateways share rates, with no more rights than the replay store needs', async () => {
    const server = stopAfterTest(await startRedis())
    const rights = ['~aip:replay:*', '+eval', '+set', '+get', '+del', '+time', '+info']
    await server.admin.acl('SETUSER', 'gateway', 'on', '>secret', ...rights)
    const login = 'gateway:secret@'
    await expectSharedRates(await open(server.port, login), await open(server.port, login))
  })
})
