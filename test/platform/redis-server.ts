import { Redis } from 'ioredis'
import { type ChildProcess, spawn } from 'node:child_process'
import { once } from 'node:events'
import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { freePort, temporaryFolder } from '../support/programs.js'

export const HOST = '127.0.0.1'

/** An `ioredis` client that reconnects quickly and quietly. */
export function connect(port: number, options: object = {}): Redis {
  return new Redis(port, HOST, { retryStrategy: () => 20, ...options }).on('error', () => {})
}

/** A real `redis-server` on a free loopback port. */
export class RedisServer {
  port = 0
  admin!: Redis
  #process!: ChildProcess
  readonly #folder = temporaryFolder()
  readonly #settings: string[]
  readonly #program: string

  constructor(settings: string[], program = 'redis-server') {
    this.#settings = settings
    this.#program = program
  }

  async start(): Promise<this> {
    this.port ||= await freePort()
    // Sentinel keeps its state in this file, and has each server keep its role there.
    const file = join(this.#folder.path, 'redis.conf')
    const isSentinel = this.#settings.includes('--sentinel')
    writeFileSync(file, '', { flag: 'a' })
    const place = ['--bind', HOST, '--port', String(this.port), '--dir', this.#folder.path]
    const storage = isSentinel ? [] : ['--save', '', '--repl-diskless-sync-delay', '0']
    this.#process = spawn(this.#program, [file, ...place, ...storage, ...this.#settings], {
      stdio: ['ignore', 'pipe', 'inherit'],
    })
    let log = ''
    await new Promise<void>((ready, failed) => {
      this.#process.once('error', failed).once('exit', () => failed(new Error(`redis-server ended: ${log}`)))
      this.#process.stdout!.on(
        'data',
        (text) => /Ready to accept|Sentinel ID is/.test((log += text)) && ready(),
      )
    })
    this.admin ??= connect(this.port, { maxRetriesPerRequest: null })
    return this
  }

  signal(signal: 'SIGSTOP' | 'SIGCONT'): void {
    this.#process.kill(signal)
  }

  async kill(): Promise<void> {
    if (this.#process.kill('SIGKILL')) await once(this.#process, 'exit')
  }

  async stop(): Promise<void> {
    this.admin.disconnect()
    await this.kill()
    this.#folder.remove()
  }
}

export const startRedis = (...settings: string[]): Promise<RedisServer> => new RedisServer(settings).start()

async function until(isDone: () => Promise<boolean>): Promise<void> {
  while (!(await isDone())) await sleep(50)
}

/** Resolves once the master has so many replicas, and each has all that it has. */
export async function replicated(master: RedisServer, count: number): Promise<void> {
  await until(async () => {
    await master.admin.publish('replicated', '')
    return Number(await master.admin.call('WAIT', count, 200)) >= count
  })
}

export async function startReplica(master: RedisServer, count = 1): Promise<RedisServer> {
  const replica = await startRedis()
  await replica.admin.replicaof(HOST, master.port)
  await replicated(master, count)
  return replica
}

export const GROUP = 'sealwire'

/** A master, its replicas and three Sentinels that know of them all. */
export async function startSentinelGroup(replicaCount: number) {
  const servers = [await startRedis()]
  while (servers.length <= replicaCount) servers.push(await startReplica(servers[0]!, servers.length))
  const sentinels: RedisServer[] = []
  while (sentinels.length < 3) {
    const sentinel = await startRedis('--sentinel')
    await sentinel.admin.call('SENTINEL', 'MONITOR', GROUP, HOST, servers[0]!.port, 2)
    await sentinel.admin.call(
      'SENTINEL',
      'SET',
      GROUP,
      'down-after-milliseconds',
      2000,
      'failover-timeout',
      4000,
    )
    sentinels.push(sentinel)
  }
  const known = `slaves=${replicaCount},sentinels=3`
  for (const { admin } of sentinels) await until(async () => (await admin.info('sentinel')).includes(known))
  async function master(): Promise<RedisServer> {
    const [, port] = (await sentinels[0]!.admin.call(
      'SENTINEL',
      'GET-MASTER-ADDR-BY-NAME',
      GROUP,
    )) as string[]
    return servers.find((server) => server.port === Number(port))!
  }
  return { servers, sentinels, master }
}

const startClusterNode = (bus: string): Promise<RedisServer> =>
  startRedis('--cluster-enabled', 'yes', '--cluster-port', bus, '--cluster-announce-ip', HOST)

/** Resolves once every master knows of the replica. */
export async function addClusterReplica(masters: RedisServer[], master: RedisServer): Promise<RedisServer> {
  const bus = String(await freePort())
  const replica = await startClusterNode(bus)
  for (const { admin } of masters) await admin.call('CLUSTER', 'MEET', HOST, replica.port, bus)
  const id = String(await master.admin.call('CLUSTER', 'MYID'))
  await until(() => replica.admin.call('CLUSTER', 'REPLICATE', id).then(Boolean, () => false))
  await replicated(master, 1)
  for (const { admin } of masters)
    await until(async () => String(await admin.call('CLUSTER', 'NODES')).includes(`slave ${id}`))
  return replica
}

/** Three masters, with a third of the slots each. */
export async function startCluster(): Promise<RedisServer[]> {
  const nodes: RedisServer[] = []
  let previousBus = ''
  for (const [first, last] of [
    [0, 5460],
    [5461, 10922],
    [10923, 16383],
  ] as const) {
    const bus = String(await freePort())
    const node = await startClusterNode(bus)
    await node.admin.call('CLUSTER', 'SET-CONFIG-EPOCH', nodes.length + 1)
    await node.admin.call('CLUSTER', 'ADDSLOTSRANGE', first, last)
    if (previousBus) await node.admin.call('CLUSTER', 'MEET', HOST, nodes.at(-1)!.port, previousBus)
    previousBus = bus
    nodes.push(node)
  }
  for (const node of nodes)
    while (!String(await node.admin.call('CLUSTER', 'INFO')).includes('cluster_state:ok')) await sleep(50)
  return nodes
}
