import { createRedisReplayStore } from 'sealwire/redis'
import { describe, expect, onTestFinished, test } from 'vitest'
import { parseReplication } from '../../../src/platform/redis/server-state.js'
import { findProgram } from '../../support/programs.js'
import { coded, eventually, tally } from '../fixtures.js'
import {
  GROUP,
  HOST,
  addClusterReplica,
  startCluster,
  startRedis,
  startReplica,
  startSentinelGroup,
} from '../redis-server.js'
import {
  PACKAGES,
  clientOf,
  clusterClientOf,
  dated,
  openNode,
  sentinelClientOf,
  stopAfterTest,
} from './nodes.js'
import { startRelay } from './relay.js'
import { startTraffic } from './traffic.js'

describe.skipIf(!findProgram('redis-server'))('Redis failovers', () => {
  test('Sentinel: a planned failover, and then a master that dies', async () => {
    const { servers, sentinels, master } = await startSentinelGroup(2)
    stopAfterTest([...servers, ...sentinels])
    const openBoth = () =>
      Promise.all(PACKAGES.map(async (name) => openNode(await sentinelClientOf(name, sentinels))))
    const early = await openBoth()
    const stuck = await openNode(await clientOf('ioredis', servers[0]!.port))
    const first = startTraffic([...early, stuck])
    await first.flows()
    await eventually(() => sentinels[0]!.admin.call('SENTINEL', 'FAILOVER', GROUP))
    await eventually(async () => expect(await master()).not.toBe(servers[0]))
    // These start on the new master, while the old one still takes writes.
    const traffic = startTraffic([...early, ...(await openBoth())])
    for (const node of early) await node.hears('store_lost_data')
    await traffic.flows()
    await eventually(async () => expect(await servers[0]!.admin.info('replication')).toContain('role:slave'))
    await stuck.hears('store_not_master')
    await first.finish()

    await eventually(async () => expect(await (await master()).admin.info()).toMatch(/slave1:.*online/))
    await traffic.flows()
    await (await master()).kill()
    await traffic.flows()
    await traffic.finish()
  })

  test.each(PACKAGES)('%s: a node on a replaced master accepts nothing, says so and moves', async (name) => {
    const old = stopAfterTest(await startRedis())
    const replica = stopAfterTest(await startReplica(old))
    const address = await startRelay(old.port)
    onTestFinished(address.stop)
    const client = await clientOf(name, address.port)
    await client.select(3)
    const node = await openNode(client)
    const [before] = await node.accept()

    await replica.admin.replicaof('NO', 'ONE')
    expect(await node.store.claim(dated(), Date.now())).toBe('unavailable')
    address.target = replica.port
    await node.hears('store_not_master')
    const [after] = await node.accept()
    await replica.admin.select(3)
    expect(await replica.admin.exists(`aip:replay:planner|${after!.messageId}|n`)).toBe(1)
    expect(await node.verdictOf(before)).not.toBe('claimed')
  })

  test('a master that is made a replica is reported, and left when the address leads elsewhere', async () => {
    const [old, next] = stopAfterTest([await startRedis(), await startRedis()])
    const address = await startRelay(old!.port)
    onTestFinished(address.stop)
    const node = await openNode(await clientOf('ioredis', address.port))
    const [before] = await node.accept()
    await old!.admin.replicaof(HOST, next!.port)
    await node.hears('store_not_master')
    address.target = next!.port
    await node.accept()
    expect(await node.verdictOf(before)).toBe('uncertain')
  })

  test("a frozen replica stops claims for a while, but never the user's own commands", async () => {
    const master = stopAfterTest(await startRedis())
    const replica = stopAfterTest(await startReplica(master))
    const client = await clientOf('ioredis', master.port)
    const [node, hasty] = [await openNode(client), await openNode(client, { waitForReplicas: false })]
    const id = await client.client('ID')
    replica.signal('SIGSTOP')
    const claim = node.store.claim(dated(), Date.now())
    const blocked = await eventually(
      async () => /^id=(\d+) .* flags=b /m.exec(String(await master.admin.client('LIST')))![1],
    )
    expect(Number(blocked)).not.toBe(id)
    expect(await claim).toBe('unavailable')
    await hasty.accept()
    await node.accept()
    expect(node.reported).toContain('store_not_replicated')
    expect(node.reported).not.toContain('store_lost_data')
  })

  test.each(PACKAGES)('%s: check() waits out a replica that has just left', async (name) => {
    const master = stopAfterTest(await startRedis())
    const replica = stopAfterTest(await startReplica(master))
    await openNode(await clientOf(name, master.port))
    await replica.kill()
    const store = createRedisReplayStore(await clientOf(name, master.port), { timeoutMs: 5000 })
    await store.check()
    expect(await store.claim(dated(), Date.now())).toBe('claimed')
  })

  test('check() gives up while nothing confirms the master', async () => {
    const master = stopAfterTest(await startRedis())
    const replica = stopAfterTest(await startReplica(master))
    const { store } = await openNode(await clientOf('ioredis', master.port), { timeoutMs: 5000 })
    // This is how a server that Sentinel manages looks.
    await (await clientOf('ioredis', master.port)).subscribe('__sentinel__:hello')
    await replica.kill()
    await expect(store.check()).rejects.toEqual(coded('store_not_replicated', 'nothing confirms'))
  })

  test("the store's own connection is replaced when Redis drops it, and costs no message", async () => {
    const master = stopAfterTest(await startRedis())
    stopAfterTest(await startReplica(master))
    const node = await openNode(await clientOf('redis', master.port), { timeoutMs: 30_000 })
    const clients = String(await master.admin.client('LIST', 'TYPE', 'NORMAL'))
    const newest = Math.max(...[...clients.matchAll(/^id=(\d+)/gm)].map(([, id]) => Number(id)))
    await master.admin.client('KILL', 'ID', newest)
    expect(await node.store.claim(dated(), Date.now())).toBe('claimed')
  })

  test('Cluster: a master dies, the others go on, and its replica takes over', async () => {
    const masters = stopAfterTest(await startCluster())
    const replica = stopAfterTest(await addClusterReplica(masters, masters[0]!))
    const nodes = await Promise.all(
      PACKAGES.map(async (name) => openNode(await clusterClientOf(name, masters))),
    )
    const before = await nodes[0]!.accept(60)
    await masters[0]!.kill()
    for (const node of nodes) await node.accept()
    await replica.admin.call('CLUSTER', 'FAILOVER', 'FORCE')
    for (const node of nodes) {
      await node.accept(30)
      expect(await node.verdictsOf(before)).not.toContain('claimed')
      await node.hears('store_lost_data')
    }
  })

  test('Cluster: resharding, a flush of one master, and a takeover', async () => {
    const masters = stopAfterTest(await startCluster())
    const replica = stopAfterTest(await addClusterReplica(masters, masters[0]!))
    const nodes = await Promise.all(
      PACKAGES.map(async (name) => openNode(await clusterClientOf(name, masters))),
    )
    const traffic = startTraffic(nodes)
    await traffic.flows()

    const [from, to] = [masters[1]!, masters[2]!]
    const [fromId, toId] = await Promise.all(
      [from, to].map(async ({ admin }) => String(await admin.call('CLUSTER', 'MYID'))),
    )
    async function move(slot: number) {
      await to.admin.call('CLUSTER', 'SETSLOT', slot, 'IMPORTING', fromId!)
      await from.admin.call('CLUSTER', 'SETSLOT', slot, 'MIGRATING', toId!)
      const keys = (await from.admin.call('CLUSTER', 'GETKEYSINSLOT', slot, 1000)) as string[]
      if (keys.length > 0) await from.admin.call('MIGRATE', HOST, to.port, '', 0, 30_000, 'KEYS', ...keys)
      for (const { admin } of [to, from, masters[0]!])
        await admin.call('CLUSTER', 'SETSLOT', slot, 'NODE', toId!)
    }
    for (let slot = 5461; slot < 5561; slot++) await move(slot)
    await traffic.flows()
    expect(nodes.flatMap(({ reported }) => reported)).not.toContain('store_lost_data')

    const before = await nodes[0]!.accept(60)
    await from.admin.flushall()
    expect(Object.keys(tally(await nodes[1]!.verdictsOf(before))).sort()).toEqual(['replayed', 'uncertain'])
    // The slot that holds the master's marker.
    await move(10_922)
    for (const node of nodes) await node.accept(30)

    await replica.admin.call('CLUSTER', 'FAILOVER', 'TAKEOVER')
    await eventually(async () => expect(await masters[0]!.admin.info('replication')).toContain('role:slave'))
    for (const node of nodes) await node.accept(30)
    await masters[0]!.kill()
    for (const node of nodes) await node.accept(30)
    await traffic.finish()
  })
})

test('a replica answers if it is online and has reported lately, even with a lag of -1', () => {
  const replicas = ['online,offset=1,lag=-1', 'online,offset=2,lag=3', 'wait_bgsave,offset=3,lag=0']
  const info = replicas.map((rest, index) => `slave${index}:ip=${HOST},port=1,state=${rest}\r\n`).join('')
  expect(parseReplication(info).replicaOffsets).toEqual([1])
})
