import { Cluster } from 'ioredis'
import { execFile } from 'node:child_process'
import { randomUUID } from 'node:crypto'
import { promisify } from 'node:util'
import { createClient, createCluster } from 'redis'
import { withRevocationCheck } from 'sealwire/keys'
import { createRedisReplayStore, createRedisRevocationStore } from 'sealwire/redis'
import { afterAll, beforeAll, describe, expect, onTestFinished, test, vi } from 'vitest'
import { SECRET, party } from '../support/parties.js'
import { ROOT, findProgram } from '../support/programs.js'
import { replayContract, revocationContract } from './contract.js'
import { coded, eventually, newEntry, newLease, tally } from './fixtures.js'
import { expectFourProcessesToAgree, signMany } from './fleet.js'
import { HOST, type RedisServer, connect, startCluster, startRedis } from './redis-server.js'

// Stores go on watching after their test, and would tell the console of what later tests do.
const PATIENT = { timeoutMs: 30_000, onDegraded() {} }
const keyOf = (entry: any) => `aip:replay:${entry.sender}|${entry.messageId}|${entry.nonce}`

describe.skipIf(!findProgram('redis-server'))('Redis', () => {
  let server: RedisServer
  let cluster: RedisServer[]
  const clients: Record<string, any> = {}
  const open = (options = {}) => createRedisReplayStore(clients.ioredis, { ...PATIENT, ...options })

  beforeAll(async () => {
    server = await startRedis()
    cluster = await startCluster()
    const url = (port: number) => `redis://${HOST}:${port}`
    clients.ioredis = connect(server.port)
    clients['ioredis with auto-pipelining'] = connect(server.port, { enableAutoPipelining: true, db: 1 })
    clients.redis = await createClient({ url: url(server.port), database: 2 }).connect()
    clients['ioredis Cluster'] = new Cluster([{ host: HOST, port: cluster[0]!.port }])
    clients['redis Cluster'] = await createCluster({ rootNodes: [{ url: url(cluster[0]!.port) }] }).connect()
  })

  afterAll(async () => {
    for (const client of Object.values(clients)) await (client.destroy ?? client.disconnect).call(client)
    await Promise.all([server, ...cluster].map((node) => node.stop()))
  })

  async function setPolicy(node: RedisServer, policy: string) {
    await node.admin.config('SET', 'maxmemory-policy', policy)
    onTestFinished(async () => void (await node.admin.config('SET', 'maxmemory-policy', 'noeviction')))
  }

  describe.each(['ioredis', 'ioredis with auto-pipelining', 'redis', 'ioredis Cluster', 'redis Cluster'])(
    '%s',
    (name) => {
      replayContract(() => createRedisReplayStore(clients[name], PATIENT))
      revocationContract(() => createRedisRevocationStore(clients[name], PATIENT))

      test('refuses to rely on a master that evicts, in either mode, until that is put right', async () => {
        const node = name.includes('Cluster') ? cluster[2]! : server
        await setPolicy(node, 'volatile-lru')
        const [entry, onDegraded] = [newEntry(), vi.fn()]
        const stores = (['reject', 'local'] as const).map((onOutage) =>
          createRedisReplayStore(clients[name], { ...PATIENT, onOutage, onDegraded }),
        )
        for (const store of stores) expect(await store.claim(entry, Date.now())).toBe('unavailable')
        await expect(stores[0]!.check()).rejects.toEqual(coded('store_evicts', 'noeviction'))
        expect(onDegraded).toHaveBeenCalledWith(coded('store_evicts', 'volatile-lru'))
        await node.admin.config('SET', 'maxmemory-policy', 'noeviction')
        expect(await stores[0]!.claim(entry, Date.now())).toBe('claimed')
      })
    },
  )

  describe("onOutage: 'local'", () => replayContract(() => open({ onOutage: 'local' })))

  test('four processes given the same 20,000 messages accept 20,000 in all', () =>
    expectFourProcessesToAgree({ port: server.port }))

  test("braces in ids cannot steer a sender's keys to one master", async () => {
    const store = createRedisReplayStore(clients['ioredis Cluster'], PATIENT)
    await Promise.all(
      Array.from({ length: 90 }, () => store.claim(newEntry({ sender: '{steer}' }), Date.now())),
    )
    for (const node of cluster) expect(await node.admin.keys('*steer*')).not.toEqual([])
  })

  test.each(['ioredis Cluster', 'redis Cluster'])(
    '%s names its script by hash, and sends it again to a master that has lost it',
    async (name) => {
      const store = createRedisReplayStore(clients[name], PATIENT)
      const claimMany = () =>
        Promise.all(Array.from({ length: 60 }, () => store.claim(newEntry(), Date.now())))
      await claimMany()
      for (const node of cluster) await node.admin.script('FLUSH')
      expect(tally(await claimMany())).toEqual({ claimed: 60 })
      for (const node of cluster) await node.admin.config('RESETSTAT')
      expect(tally(await claimMany())).toEqual({ claimed: 60 })
      const reports = await Promise.all(cluster.map((node) => node.admin.info('commandstats')))
      const calls = [...reports.join().matchAll(/cmdstat_evalsha:calls=(\d+),.*failed_calls=0/g)]
      expect(calls.reduce((sum, [, count]) => sum + Number(count), 0)).toBeGreaterThanOrEqual(60)
    },
  )

  test("shares 7h3's keys, both ways", async () => {
    const [ours, theirs] = [newEntry({ sender: 'a|b@é' }), newEntry()]
    await open().claim(ours, Date.now())
    expect(
      await server.admin.set(`aip:replay:a%7Cb%40%C3%A9|${ours.messageId}|n`, '1', 'PX', 1000, 'NX'),
    ).toBe(null)
    await server.admin.set(keyOf(theirs), '1', 'PX', 600_000, 'NX')
    expect(await open().claim(theirs, Date.now())).toBe('replayed')
  })

  test('keys outlive their messages, however fast the clock of the node that wrote them', async () => {
    for (const [lifeMs, aheadMs] of [
      [0, 0],
      [7 * 86_400_000, 0],
      [3_600_000, 3_000_000],
    ] as const) {
      const [entry, leased, lease] = [newEntry({ expiresAtMs: Date.now() + lifeMs }), newEntry(), newLease()]
      leased.expiresAtMs = entry.expiresAtMs
      await open().claim(entry, Date.now() + aheadMs)
      await open().commit(leased, Date.now() + aheadMs, lease)
      for (const key of [entry, leased].map(keyOf)) {
        const graceMs = Number(await server.admin.pexpiretime(key)) - entry.expiresAtMs
        expect(graceMs).toBeGreaterThanOrEqual(60_000)
        expect(graceMs).toBeLessThan(120_000)
      }
    }
  })

  test('claims of one turn, a JSON batch and reserveMany each travel in a few scripts', async () => {
    const client = connect(server.port)
    onTestFinished(() => client.disconnect())
    const store = createRedisReplayStore(client, PATIENT)
    const { receiver } = party('worker', 'planner', {}, { replayCache: store })
    const wires = await signMany(100)
    const reservations = ['a', 'b|c|d', 'a', '%|%|%'].map((key) => ({
      key,
      expiresAtMs: Date.now() + 60_000,
    }))
    const send = vi.spyOn(client, 'eval')
    await Promise.all(Array.from({ length: 1000 }, () => store.claim(newEntry(), Date.now())))
    expect((await receiver.receiveBatch(`[${wires.join()}]`)).filter(({ ok }) => ok)).toHaveLength(100)
    expect(await store.reserveMany(reservations, Date.now())).toEqual([true, true, false, true])
    expect(send.mock.calls.filter(([, keyCount]) => Number(keyCount) > 1).length).toBeLessThan(30)
    expect(await store.reserve('a', Date.now() + 1000)).toBe(false)
    expect(await store.claim(newEntry({ sender: 'b', messageId: 'c', nonce: 'd' }), Date.now())).toBe(
      'replayed',
    )
  })

  test("bounds each sender's share, which comes back as keys expire", async () => {
    const [store, now] = [open({ senderCapacity: 1 }), Date.now()]
    const statuses = []
    for (const sender of ['a', 'a', 'b']) statuses.push(await store.claim(newEntry({ sender }), now))
    expect(statuses).toEqual(['claimed', 'full', 'claimed'])
    expect(await store.claim(newEntry({ sender: 'a', expiresAtMs: now + 800_000 }), now + 700_000)).toBe(
      'claimed',
    )
  })

  test('a full Redis refuses as full, and costs no message', async () => {
    const [store, entry] = [open(), newEntry()]
    await server.admin.config('SET', 'maxmemory', '1')
    const status = await store.claim(entry, Date.now())
    await server.admin.config('SET', 'maxmemory', '0')
    expect([status, await store.claim(entry, Date.now())]).toEqual(['full', 'claimed'])
  })

  test('notices a policy that changes later, and says so once on the console', async () => {
    const store = open({ onDegraded: undefined })
    await store.check()
    const warn = vi.spyOn(console, 'warn').mockImplementation(() => {})
    onTestFinished(() => void vi.restoreAllMocks())
    await setPolicy(server, 'allkeys-lru')
    await eventually(async () => expect(await store.claim(newEntry(), Date.now())).toBe('unavailable'))
    await store.claim(newEntry(), Date.now())
    expect(warn.mock.calls).toEqual([[expect.stringContaining('allkeys-lru')]])
  })

  test('a key revoked on one node is refused on another once its cache has run out', async () => {
    let nowMs = Date.now()
    const keyPrefix = `${randomUUID()}:`
    const [here, there] = [clients.ioredis, clients.ioredis].map((client) =>
      createRedisRevocationStore(client, { ...PATIENT, keyPrefix, now: () => nowMs }),
    )
    const keys = withRevocationCheck(() => ({ alg: 'HS256', secret: SECRET }), there!)
    const { receiver } = party('worker', 'planner', {}, { keys })
    const [first, second] = await signMany(2)
    expect(await receiver.receive(first!)).toMatchObject({ ok: true })
    await here!.revoke('planner', 'another label for the key')
    nowMs += 4999
    expect(keys({ alg: 'HS256', keyId: 'k1', value: '' }, 'planner')).toEqual({
      alg: 'HS256',
      secret: SECRET,
    })
    nowMs += 1
    expect(await receiver.receive(second!)).toMatchObject({ code: 'unknown_key' })
  })

  test('revocations refuse a newer layout, and a policy that could evict them', async () => {
    const store = () => createRedisRevocationStore(clients.ioredis, { ...PATIENT, onDegraded() {} })
    await server.admin.hset('sealwire:revoked:future', 'version', '2')
    await expect(store().isRevoked('future', 'k1')).rejects.toEqual(coded('unsupported_store', 'upgrade'))
    await expect(store().revoke('future', 'k1')).rejects.toEqual(coded('unsupported_store'))
    expect(await server.admin.hlen('sealwire:revoked:future')).toBe(1)
    await setPolicy(server, 'volatile-lru')
    await store().check()
    await setPolicy(server, 'allkeys-lfu')
    await expect(store().isRevoked('a', 'k1')).rejects.toEqual(coded('store_evicts'))
  })

  test('examples/redis-node.ts runs', async () => {
    const args = ['--import', 'tsx', 'examples/redis-node.ts', `redis://${HOST}:${server.port}`]
    const { stdout } = await promisify(execFile)(process.execPath, args, { cwd: ROOT })
    expect(stdout).toBe('accepted\nreplayed\nunknown_key\n')
  })

  test('mistakes throw at set-up', () => {
    for (const client of [
      undefined,
      'redis://127.0.0.1',
      { redisUrl: 'redis://127.0.0.1' },
      Promise.resolve(),
    ])
      expect(() => createRedisReplayStore(client as any)).toThrow(coded('invalid_argument', 'ioredis'))
    for (const options of [
      { onOutage: 'allow' },
      { timeoutMs: '100' },
      { keyPrefix: 1 },
      { onDegraded: 1 },
      { senderCapacity: 0 },
      { trustWithoutInfo: 'yes' },
      { waitForReplicas: 1 },
      { fenceAheadMs: -1 },
    ])
      expect(() => open(options)).toThrow(coded('invalid_argument', Object.keys(options)[0]))
    expect(() => createRedisRevocationStore(clients.ioredis, { cacheMs: NaN })).toThrow('cacheMs')
  })
})
