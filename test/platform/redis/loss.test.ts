import { execFile } from 'node:child_process'
import { setTimeout as sleep } from 'node:timers/promises'
import { promisify } from 'node:util'
import { createRedisReplayStore, createRedisRevocationStore } from 'sealwire/redis'
import { describe, expect, onTestFinished, test, vi } from 'vitest'
import { Shutdown } from '../../../src/gateway/shutdown.js'
import { openReplayStore } from '../../../src/gateway/stores.js'
import { Fence } from '../../../src/platform/redis/fence.js'
import { party } from '../../support/parties.js'
import { ROOT, findProgram } from '../../support/programs.js'
import { coded, eventually, newLease, tally } from '../fixtures.js'
import { signMany } from '../fleet.js'
import { HOST, RedisServer, startRedis, startReplica } from '../redis-server.js'
import { PACKAGES, clientOf, dated, openNode, stopAfterTest } from './nodes.js'

const DAY_MS = 86_400_000
const LIMITED = { username: 'limited', password: 'a secret', enableReadyCheck: false }

const restart = (server: RedisServer) => server.kill().then(() => server.start())
const flush = (server: RedisServer) => server.admin.flushall()
const allow = (server: RedisServer, ...rules: string[]) =>
  server.admin.acl('SETUSER', 'limited', 'reset', 'on', '>a secret', '~*', ...rules)
const deniedByAcl = (needed: string) =>
  expect.objectContaining({
    code: 'store_unavailable',
    message: expect.stringMatching(`ACL denies.*${needed}`),
  })

async function start(options = {}) {
  const server = stopAfterTest(await startRedis())
  const open = async (more = options) => openNode(await clientOf('ioredis', server.port), more)
  return { server, open, node: await open() }
}

describe.skipIf(!findProgram('redis-server'))('a Redis that loses data', () => {
  test.each([
    ['redis-server', 'ioredis', restart],
    ['redis-server', 'redis', restart],
    ['redis-server', 'ioredis', flush],
    ['valkey-server', 'redis', flush],
  ] as const)('%s with %s: no replay gets in, and fresh messages do (%#)', async (program, name, lose) => {
    if (!findProgram(program)) return
    const server = stopAfterTest(await new RedisServer([], program).start())
    // The client is slow to come back, and the store does not wait for it.
    const slow = { retryStrategy: () => 600_000, socket: { reconnectStrategy: 100 } }
    const node = await openNode(await clientOf(name, server.port, slow))
    const before = await node.accept(1000)
    await lose(server)
    expect(tally(await node.verdictsOf(before))).toEqual({ uncertain: 1000 })
    const after = await node.accept(10)
    const newcomer = await openNode(await clientOf(name, server.port))
    expect(tally(await newcomer.verdictsOf([...before, ...after]))).toEqual({ uncertain: 1000, replayed: 10 })
    expect(node.reported.filter((code) => code === 'store_lost_data')).toHaveLength(1)
  })

  test('a receiver says possibly_replayed, and the console hears of the loss', async () => {
    const { server, node } = await start({ onDegraded: undefined, timeoutMs: 30_000 })
    const warn = vi.spyOn(console, 'warn').mockImplementation(() => {})
    onTestFinished(() => warn.mockRestore())
    const { receiver } = party('worker', 'planner', {}, { replayCache: node.store })
    const [wire] = await signMany(1)
    expect(await receiver.receive(wire!)).toMatchObject({ ok: true })
    await flush(server)
    expect(await receiver.receive(wire!)).toMatchObject({ code: 'possibly_replayed', retryable: false })
    expect(warn.mock.calls).toEqual([[expect.stringContaining('may have lost claims')]])
  })

  test('a snapshot that is restored is a loss, even to a node that has just started', async () => {
    const server = stopAfterTest(await startRedis())
    const client = await clientOf('ioredis', server.port)
    const node = await openNode(client)
    await server.admin.save()
    const [entry] = await node.accept()
    client.disconnect()
    await restart(server)
    expect(await (await openNode(await clientOf('redis', server.port))).verdictOf(entry)).toBe('uncertain')
  })

  test('a new store takes old messages, and its first replica is no loss', async () => {
    const { server, node } = await start()
    stopAfterTest(await startReplica(server))
    expect(await node.verdictOf(dated({ timestampMs: Date.now() - 30 * DAY_MS }))).toBe('claimed')
    expect(node.reported).not.toContain('store_lost_data')
  })

  test('a master that frees its backlog has lost nothing', async () => {
    const { server, node } = await start()
    const backlog = async () => /repl_backlog_active:(\d)/.exec(await server.admin.info('replication'))![1]
    const replica = await startReplica(server)
    await node.accept()
    await server.admin.config('SET', 'repl-backlog-ttl', '1')
    await replica.stop()
    await eventually(async () => expect(await backlog()).toBe('0'))
    await node.accept()
    expect(node.reported).not.toContain('store_lost_data')
  })

  test('a new node waits for the others to speak, however short its timeout', async () => {
    const { server, node } = await start()
    const [entry] = await node.accept()
    const client = await clientOf('ioredis', server.port)
    await flush(server)
    const hasty = createRedisReplayStore(client, { timeoutMs: 50, onDegraded() {} })
    const verdict = await eventually(async () => {
      const status = await hasty.claim(entry!, Date.now())
      expect(status).not.toBe('unavailable')
      return status
    })
    expect(verdict).toBe('uncertain')
  })

  test.each(PACKAGES)(
    '%s: a fresh message passes as soon as the pause after a loss is over',
    async (name) => {
      const server = stopAfterTest(await startRedis())
      const node = await openNode(await clientOf(name, server.port))
      await flush(server)
      const marker = await eventually(async () =>
        JSON.parse((await server.admin.get('aip:replay:#sealwire:claims'))!.slice(16)),
      )
      await sleep(marker.pausedUntilMs - Date.now() - 100)
      // Blocks the node's timers, so that its last look at Redis falls within the pause.
      while (Date.now() < marker.pausedUntilMs + 20);
      expect(await node.store.claim(dated(), Date.now())).toBe('claimed')
    },
  )

  test('an idle node writes back a date that was ahead, which holds up only that sender', async () => {
    const { server, open, node } = await start()
    const other = await open()
    const [ahead] = await node.accept(1, { sender: 'fast', timestampMs: Date.now() + 300_000 })
    await flush(server)
    await node.hears('store_lost_data')
    await other.accept()
    expect(await other.verdictOf(ahead)).toBe('uncertain')
  })

  test('fenceAheadMs covers a date that was ahead when its node is gone', async () => {
    const { server, node } = await start({ fenceAheadMs: 30_000 })
    await flush(server)
    expect(await node.verdictOf(dated({ timestampMs: Date.now() + 25_000 }))).toBe('uncertain')
  })

  test('a new node that took an emptied Redis for a new one is put right', async () => {
    const { server, open, node } = await start()
    const [entry] = await node.accept()
    const [[, marker]] = (await server.admin.multi().get('aip:replay:#sealwire:claims').exec()) as any
    // What a new node would have written.
    const fresh = 'f'.repeat(16) + marker.slice(16).replace(/"period":"\w+"/, '"period":"another"')
    await server.admin.multi().flushall().set('aip:replay:#sealwire:claims', fresh).exec()
    await node.hears('store_lost_data')
    expect(await eventually(async () => (await open()).verdictOf(entry))).toBe('uncertain')
  })

  test('leases go on behind the fence and say so, however old their dates', async () => {
    const { server, node } = await start()
    const [job, lease] = [dated(), newLease()]
    const event = dated({ timestampMs: Date.now() - 30 * DAY_MS })
    expect(await node.verdictOf(job, lease)).toBe('claimed')
    await flush(server)
    expect(await eventually(() => node.store.renew(job, Date.now(), lease))).toBe(false)
    expect(await node.verdictOf(event, newLease())).toBe('claimed_uncertain')
    expect(await node.verdictOf(job)).toBe('uncertain')
    expect(await node.verdictOf(job, lease)).toBe('claimed_uncertain')
    expect(await node.verdictOf(job, newLease())).toBe('leased')
    await eventually(() => node.store.commit(job, Date.now(), lease))
    expect([await node.verdictOf(job, newLease()), await node.verdictOf(job)]).toEqual([
      'replayed',
      'replayed',
    ])
    expect(await server.admin.pttl('aip:replay:#sealwire:claims')).toBe(-1)
  })

  test('only its own token renews a lease, and never after a commit', async () => {
    const { server, node } = await start({ timeoutMs: 30_000 })
    const [job, lease] = [dated(), newLease()]
    const renew = (held: any) => node.store.renew(job, Date.now(), { ...held, untilMs: Date.now() + DAY_MS })
    await node.verdictOf(job, lease)
    expect([await renew(newLease()), await renew(lease)]).toEqual([false, true])
    expect(await server.admin.pttl(`aip:replay:planner|${job.messageId}|n`)).toBeGreaterThan(DAY_MS / 2)
    await node.store.commit(job, Date.now(), lease)
    expect(await renew(lease)).toBe(false)
  })

  test('reserve does not pass off a doubt as a replay', async () => {
    const { server, node } = await start({ timeoutMs: 30_000 })
    const expiresAtMs = Date.now() + 60_000
    expect(await node.store.reserve('a', expiresAtMs)).toBe(true)
    await flush(server)
    await expect(node.store.reserve('a', expiresAtMs)).rejects.toEqual(coded('possibly_replayed'))
    await node.accept()
    const fresh = { key: 'b', expiresAtMs, timestampMs: Date.now() }
    expect(await node.store.reserveMany([{ key: 'a', expiresAtMs }, fresh])).toEqual([false, true])
  })

  test('an eviction is a loss, even if the policy is back before anyone looks', async () => {
    const { server, node } = await start()
    const before = await node.accept(2000)
    await server.admin
      .pipeline()
      .config('SET', 'maxmemory-policy', 'volatile-random', 'maxmemory', '1')
      .ping()
      .config('SET', 'maxmemory', '0', 'maxmemory-policy', 'noeviction')
      .exec()
    expect(await server.admin.dbsize()).toBeLessThan(2000)
    expect(await node.verdictsOf(before)).not.toContain('claimed')
    await node.hears('store_lost_data')
  })

  test.each(PACKAGES)(
    '%s without INFO: refuses until told, then takes a reconnection for a loss',
    async (name) => {
      const server = stopAfterTest(await startRedis())
      await allow(server, '+@all', '-info')
      const client = await clientOf(name, server.port, LIMITED)
      const wary = createRedisReplayStore(client, { onDegraded() {}, onOutage: 'local', timeoutMs: 30_000 })
      await expect(wary.check()).rejects.toEqual(coded('store_unverifiable', 'trustWithoutInfo'))
      expect(await wary.claim(dated(), Date.now())).toBe('unavailable')

      const node = await openNode(client, { trustWithoutInfo: true })
      const [entry] = await node.accept()
      await server.admin.del(`aip:replay:planner|${entry!.messageId}|n`)
      await server.admin.client('KILL', 'USER', 'limited')
      expect(await node.verdictOf(entry)).toBe('uncertain')
      await node.accept()
    },
  )

  test.each(PACKAGES)('%s: check() fails on a replica, and without a command it needs', async (name) => {
    const server = stopAfterTest(await startRedis())
    const check = async (port: number, options = {}) =>
      createRedisReplayStore(await clientOf(name, port, options), {
        timeoutMs: 30_000,
        onDegraded() {},
      }).check()
    // What 0.1 asked for is still enough for one server.
    await allow(server, '+eval', '+get', '+set', '+del', '+time', '+info')
    await check(server.port, LIMITED)
    for (const denied of ['-eval', '-set', '-del']) {
      await allow(server, '+@all', denied)
      await expect(check(server.port, LIMITED)).rejects.toEqual(deniedByAcl('EVAL, SET, GET, DEL'))
    }
    await allow(server, '+@all', 'resetkeys', '~other:*')
    await expect(check(server.port, LIMITED)).rejects.toEqual(deniedByAcl('keyPrefix'))
    await allow(server, '+@all', '-hgetall')
    const revocations = createRedisRevocationStore(await clientOf(name, server.port, LIMITED))
    await expect(revocations.check()).rejects.toEqual(deniedByAcl('HGETALL'))
    await expect(check(stopAfterTest(await startReplica(server)).port)).rejects.toEqual(
      coded('store_not_master'),
    )
  })

  test('a marker of a later version is refused, and left alone', async () => {
    const { server, node } = await start()
    const marker = `${'0'.repeat(16)}{"version":2}`
    await server.admin.set('aip:replay:#sealwire:claims', marker)
    await node.hears('unsupported_store')
    expect(await node.store.claim(dated(), Date.now())).toBe('unavailable')
    expect(await server.admin.get('aip:replay:#sealwire:claims')).toBe(marker)
  })

  test.each([flush, restart])(
    'revocations that an idle node has read are written back (%#)',
    async (lose) => {
      const server = stopAfterTest(await startRedis())
      const onDegraded = vi.fn()
      const open = (client: any) => createRedisRevocationStore(client, { cacheMs: 0, onDegraded })
      const gone = await clientOf('ioredis', server.port)
      await eventually(() => open(gone).revoke('planner', 'k1'))
      gone.disconnect()
      const [reader, other] = [
        open(await clientOf('redis', server.port)),
        open(await clientOf('ioredis', server.port)),
      ]
      expect(await eventually(() => reader.isRevoked('planner', 'k1'))).toBe(true)
      await eventually(() => other.check())
      await lose(server)
      expect(await eventually(() => other.isRevoked('planner', 'k1'))).toBe(true)
      expect(onDegraded).toHaveBeenCalledWith(coded('store_lost_data', 'revocations'))
      await server.admin.del('sealwire:revoked:planner')
      expect(await eventually(() => reader.isRevoked('planner', 'k1'))).toBe(true)
      await eventually(async () => expect(await server.admin.hlen('sealwire:revoked:planner')).toBe(2))
    },
  )

  test("a loss reaches the gateway's onError, and its URL can opt in", async () => {
    const server = stopAfterTest(await startRedis())
    await allow(server, '+@all', '-info')
    const [shutdown, onError] = [new Shutdown(undefined, () => {}), vi.fn()]
    onTestFinished(() => shutdown.closeAll())
    const redisUrl = `redis://limited:a%20secret@${HOST}:${server.port}`
    const refusal = await openReplayStore({ redisUrl }, shutdown, onError).catch((error) => error.message)
    expect(refusal).toMatch(/allow INFO/)
    expect(refusal).not.toContain('secret')
    const { store } = await eventually(() =>
      openReplayStore({ redisUrl: `${redisUrl}?trustWithoutInfo=true` }, shutdown, onError),
    )
    await flush(server)
    await eventually(() => expect(onError).toHaveBeenCalledWith(coded('store_lost_data')))
    expect(await store.claim(dated({ timestampMs: Date.now() - 9000 }), Date.now())).not.toBe('claimed')
  })

  test.each([
    ['ioredis', `new (await import('ioredis')).Redis(url)`, 'quit'],
    ['redis', `await (await import('redis')).createClient({ url }).connect()`, 'close'],
  ])('%s: a process ends with its client, and its last claim is a plain replay', async (_, open, close) => {
    const { server, node } = await start()
    stopAfterTest(await startReplica(server))
    const entry = dated()
    const script = `const url = 'redis://${HOST}:${server.port}', client = ${open}
      const { createRedisReplayStore } = await import('./src/platform/redis/index.ts')
      const store = createRedisReplayStore(client, { timeoutMs: 30000 })
      console.log(await store.claim(${JSON.stringify(entry)}, Date.now()))
      await client.${close}()`
    const args = ['--import', 'tsx', '--input-type=module', '--eval', script]
    expect((await promisify(execFile)(process.execPath, args, { cwd: ROOT })).stdout).toBe('claimed\n')
    expect(await node.verdictOf(entry)).toBe('replayed')
  })
})

test('the fence covers every claim of more senders than it can list', () => {
  const fence = new Fence()
  const dateOf = (sender: number) => 1000 + ((sender * 7919) % 5000)
  for (let sender = 0; sender < 150_000; sender++) fence.noteClaim(`${sender}`, dateOf(sender), 3000)
  fence.raiseToOwnClaims(0)
  fence.raise({ allMs: 5, senders: [['1', 5]] })
  expect(fence.dates.senders.length).toBeLessThanOrEqual(256)
  expect(
    Array.from({ length: 150_000 }).every((_, sender) => fence.covers(`${sender}`, dateOf(sender))),
  ).toBe(true)
  expect(fence.covers('1', 6000)).toBe(false)
})
