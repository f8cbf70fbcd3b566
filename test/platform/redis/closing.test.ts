// A client that is not connected keeps what it is given, and cannot be closed politely until that has been sent.
import { setTimeout as sleep } from 'node:timers/promises'
import { Cluster } from 'ioredis'
import { createRedisReplayStore, createRedisRevocationStore } from 'sealwire/redis'
import { describe, expect, onTestFinished, test } from 'vitest'
import { withDeadline } from '../../../src/internal/deadline.js'
import { Connection } from '../../../src/platform/redis/connection.js'
import { findProgram } from '../../support/programs.js'
import { coded, eventually } from '../fixtures.js'
import { HOST, startCluster, startRedis } from '../redis-server.js'
import { PACKAGES, clientOf, clusterClientOf, dated, openNode, stopAfterTest } from './nodes.js'

const PATIENT = { timeoutMs: 30_000, onDegraded() {} }

const next = (client: any, event: string) => new Promise((resolve) => client.once(event, resolve))

async function expectToClose(client: any) {
  await withDeadline('defineCommand' in client ? client.quit() : client.close(), 5000, 'Closing')
  const { commands } = new Connection(client, PATIENT, '')
  await eventually(() => expect(commands.isClosed()).toBe(true))
}

describe.skipIf(!findProgram('redis-server'))('a client that is not connected', () => {
  describe.each(PACKAGES)('%s', (name) => {
    async function start(options = {}) {
      const server = stopAfterTest(await startRedis())
      const client = await clientOf(name, server.port)
      return { server, client, ...(await openNode(client, options)) }
    }

    test('closes after calls to both stores have failed', async () => {
      const { server, client, store } = await start()
      const revocations = createRedisRevocationStore(client, { onDegraded() {} })
      await Promise.all([next(client, 'reconnecting'), server.kill()])
      await Promise.all([
        expect(store.claim(dated(), Date.now())).resolves.toBe('unavailable'),
        expect(store.check()).rejects.toEqual(coded('timeout')),
        expect(revocations.revoke('planner', 'k1')).rejects.toEqual(coded('timeout')),
      ])
      await expectToClose(client)
    })

    test('closes while a call waits, which then ends', async () => {
      const { server, client, store } = await start(PATIENT)
      await Promise.all([next(client, 'reconnecting'), server.kill()])
      const claim = Promise.resolve(store.claim(dated(), Date.now()))
      await sleep(100)
      await expectToClose(client)
      expect(await withDeadline(claim, 5000, 'The claim')).toBe('unavailable')
    })

    test('closes after a claim was in flight when the link broke', async () => {
      const { server, client, store } = await start()
      server.signal('SIGSTOP')
      const claim = store.claim(dated(), Date.now())
      await sleep(100)
      await server.kill()
      expect(await claim).toBe('unavailable')
      await sleep(200)
      await expectToClose(client)
    })

    test('closes after a script was sent in every turn while the link broke', async () => {
      const server = stopAfterTest(await startRedis())
      const client = await clientOf(name, server.port)
      const connection = new Connection(client, PATIENT, '')
      await connection.evaluate('return 1', [], [])
      let isSending = true
      function send() {
        connection.evaluate('return 1', [], []).catch(() => {})
        if (isSending) setImmediate(send)
      }
      send()
      await Promise.all([next(client, 'reconnecting'), server.kill()])
      isSending = false
      await expectToClose(client)
    })

    test('closes on a Cluster with a dead master', async () => {
      const masters = stopAfterTest(await startCluster())
      const client = await clusterClientOf(name, masters)
      const { store } = await openNode(client)
      await masters[0]!.kill()
      await sleep(100)
      const statuses = await Promise.all(Array.from({ length: 60 }, () => store.claim(dated(), Date.now())))
      expect(new Set(statuses)).toEqual(new Set(['claimed', 'unavailable']))
      await expectToClose(client)
    })

    test('a call late in an outage has its whole timeout for Redis to return', async () => {
      const { server, store } = await start({ timeoutMs: 3000 })
      await server.kill()
      await sleep(100)
      expect(await store.claim(dated(), Date.now())).toBe('unavailable')
      // The store's own next look at Redis is by now close to its deadline.
      await sleep(2500)
      const claim = store.claim(dated(), Date.now())
      await sleep(1000)
      await server.start()
      expect(await claim).toBe('uncertain')
    })
  })

  test.each([{}, { lazyConnect: true }, { lazyConnect: true, enableOfflineQueue: false }])(
    'ioredis with %o: the first call waits for the first connection',
    async (options) => {
      const server = stopAfterTest(await startRedis())
      const client = await clientOf('ioredis', server.port, options)
      expect(await createRedisReplayStore(client, PATIENT).claim(dated(), Date.now())).toBe('claimed')
      expect(client.status).toBe('ready')
    },
  )

  test('ioredis: the first call connects a lazy Cluster', async () => {
    const [master] = stopAfterTest(await startCluster())
    const client = new Cluster([{ host: HOST, port: master!.port }], { lazyConnect: true })
    onTestFinished(() => client.disconnect())
    expect(await createRedisReplayStore(client, PATIENT).claim(dated(), Date.now())).toBe('claimed')
  })

  // This fails if ioredis renames `manuallyClosing`, the private field that the store reads.
  test('ioredis: a Cluster counts as closed from quit() on, and not while it connects again', async () => {
    const client = await clusterClientOf('ioredis', stopAfterTest(await startCluster()))
    const { commands } = new Connection(client, PATIENT, '')
    await client.ping()
    client.disconnect(true)
    expect([client.status, commands.isClosed()]).toEqual(['disconnecting', false])
    await next(client, 'ready')
    const quitting = client.quit()
    expect([client.status, commands.isClosed()]).toEqual(['disconnecting', true])
    await quitting
  })

  test('redis: the first call waits for a connect() that nobody awaited', async () => {
    const server = stopAfterTest(await startRedis())
    const client = (await clientOf('redis', server.port)).duplicate()
    onTestFinished(() => client.destroy())
    void client.connect()
    expect(await createRedisReplayStore(client, PATIENT).claim(dated(), Date.now())).toBe('claimed')
  })

  test('ioredis: check() says that the password is wrong', async () => {
    const server = stopAfterTest(await startRedis())
    await server.admin.acl('SETUSER', 'limited', 'on', '>right', '~*', '+@all')
    const client = await clientOf('ioredis', server.port, { username: 'limited', password: 'mistaken' })
    await expect(createRedisReplayStore(client, { timeoutMs: 2000 }).check()).rejects.toThrow('WRONGPASS')
  })
})
