// Clients of both packages for each kind of Redis, and nodes that use them. All end with the test.
import { Cluster, Redis } from 'ioredis'
import { createClient, createCluster, createSentinel } from 'redis'
import { createRedisReplayStore } from 'sealwire/redis'
import { expect, onTestFinished } from 'vitest'
import { eventually, newEntry } from '../fixtures.js'
import { GROUP, HOST, type RedisServer } from '../redis-server.js'

export const PACKAGES = ['ioredis', 'redis'] as const
export type Package = (typeof PACKAGES)[number]

export function stopAfterTest<T extends RedisServer | RedisServer[]>(servers: T): T {
  onTestFinished(async () => void (await Promise.all([servers].flat().map((server) => server.stop()))))
  return servers
}

async function ready(client: any): Promise<any> {
  client.on('error', () => {})
  const isIoRedis = 'defineCommand' in client
  onTestFinished(() => (isIoRedis ? client.disconnect() : client.isOpen && client.destroy()))
  if (!isIoRedis) await client.connect()
  return client
}

export const clientOf = (name: Package, port: number, options: object = {}) =>
  ready(
    name === 'ioredis'
      ? new Redis(port, HOST, options)
      : createClient({ url: `redis://${HOST}:${port}`, ...options }),
  )

export function sentinelClientOf(name: Package, group: RedisServer[]) {
  const sentinels = group.map(({ port }) => ({ host: HOST, port }))
  return ready(
    name === 'ioredis'
      ? new Redis({ name: GROUP, sentinels })
      : createSentinel({ name: GROUP, sentinelRootNodes: sentinels }),
  )
}

export const clusterClientOf = (name: Package, masters: RedisServer[]) =>
  ready(
    name === 'ioredis'
      ? new Cluster(masters.map(({ port }) => ({ host: HOST, port })))
      : createCluster({ rootNodes: masters.map(({ port }) => ({ url: `redis://${HOST}:${port}` })) }),
  )

export const dated = (changes: object = {}) => newEntry({ timestampMs: Date.now(), ...changes })

export async function openNode(client: any, options: object = {}) {
  const reported: string[] = []
  const store = createRedisReplayStore(client, { onDegraded: ({ code }) => reported.push(code), ...options })
  await eventually(() => store.check())
  /** The first answer that is not an outage. */
  const verdictOf = (entry: any, lease?: any) =>
    eventually(async () => {
      const status = await store.claim(entry, Date.now(), lease)
      expect(status).not.toBe('unavailable')
      return status
    })
  return {
    store,
    reported,
    verdictOf,
    verdictsOf: (entries: any[]) => Promise.all(entries.map((entry) => verdictOf(entry))),
    /** Offers fresh messages until so many are accepted together, and gives them. */
    accept: (count = 1, changes: object = {}) =>
      eventually(async () => {
        const entries = Array.from({ length: count }, () => dated(changes))
        const statuses = await Promise.all(entries.map((entry) => store.claim(entry, Date.now())))
        expect(new Set(statuses)).toEqual(new Set(['claimed']))
        return entries
      }),
    hears: (code: string) => eventually(() => expect(reported).toContain(code)),
  }
}
