import { Redis } from 'ioredis'
import { type ChildProcess, spawn } from 'node:child_process'
import { once } from 'node:events'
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

  constructor(settings: string[]) {
    this.#settings = settings
  }

  async start(): Promise<this> {
    this.port ||= await freePort()
    const place = ['--bind', HOST, '--port', String(this.port), '--dir', this.#folder.path, '--save', '']
    this.#process = spawn('redis-server', [...place, ...this.#settings], {
      stdio: ['ignore', 'pipe', 'inherit'],
    })
    let log = ''
    await new Promise<void>((ready, failed) => {
      this.#process.once('error', failed).once('exit', () => failed(new Error(`redis-server ended: ${log}`)))
      this.#process.stdout!.on('data', (text) => /Ready to accept/.test((log += text)) && ready())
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
    const node = await startRedis(
      '--cluster-enabled',
      'yes',
      '--cluster-port',
      bus,
      '--cluster-announce-ip',
      HOST,
    )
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
