import { invalidArgument } from '../../support/options.js'

/** A client of the `ioredis` or `redis` package: for one server, a Sentinel group or a Cluster. */
export interface RedisClient {
  eval(...args: never[]): unknown
}

interface Server {
  info(section: 'memory'): Promise<unknown>
}

interface IoRedis extends Server {
  isCluster: boolean
  eval(script: string, keyCount: number, keysThenValues: string[]): Promise<unknown>
  nodes(role: 'master'): Server[]
}

interface NodeRedis extends Server {
  eval(script: string, input: { keys: string[]; arguments: string[] }): Promise<unknown>
  masters?: unknown[]
  nodeClient(node: unknown): Promise<Server>
}

/** The little that the stores need, spelt one way. Scripts always run on a master. */
export interface Commands {
  isCluster: boolean
  evaluate(script: string, keys: string[], values: string[]): Promise<unknown>
  masters(): Promise<Server[]>
}

function fromIoRedis(client: IoRedis): Commands {
  return {
    isCluster: client.isCluster,
    evaluate: (script, keys, values) => client.eval(script, keys.length, keys.concat(values)),
    async masters() {
      if (!client.isCluster) return [client]
      // A Cluster knows its masters only once it is connected, and a command waits for that.
      await client.eval('return 1', 0, [])
      return client.nodes('master')
    },
  }
}

function fromNodeRedis(client: NodeRedis): Commands {
  return {
    isCluster: 'masters' in client,
    evaluate: (script, keys, values) => client.eval(script, { keys, arguments: values }),
    async masters() {
      if (!client.masters) return [client]
      await client.eval('return 1', { keys: [], arguments: [] })
      return Promise.all(client.masters.map((node) => client.nodeClient(node)))
    },
  }
}

export function commandsOf(client: RedisClient): Commands {
  if (typeof client?.eval === 'function') {
    if ('defineCommand' in client) return fromIoRedis(client as unknown as IoRedis)
    if ('evalSha' in client) return fromNodeRedis(client as unknown as NodeRedis)
  }
  throw invalidArgument(
    "client must come from 'ioredis' or 'redis', such as new Redis(url) or await createClient({ url }).connect()",
  )
}
