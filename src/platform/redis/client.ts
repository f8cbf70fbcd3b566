import { encodeHex } from '../../internal/hex.js'
import { invalidArgument } from '../../internal/options.js'
import { encodeUtf8 } from '../../internal/utf8.js'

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
  evalsha: IoRedis['eval']
  nodes(role: 'master'): Server[]
}

interface NodeRedis extends Server {
  eval(script: string, input: { keys: string[]; arguments: string[] }): Promise<unknown>
  evalSha: NodeRedis['eval']
  masters?: unknown[]
  nodeClient(node: unknown): Promise<Server>
}

type Evaluate = (script: string, keys: string[], values: string[]) => Promise<unknown>

/** The little that the stores need, spelt one way. Scripts always run on a master. */
export interface Commands {
  isCluster: boolean
  evaluate: Evaluate
  masters(): Promise<Server[]>
}

/** A Cluster gets a script for each key, whose text would outweigh the key. */
function preferringHashes(byText: Evaluate, byHash: Evaluate): Evaluate {
  const hashes = new Map<string, string | undefined>()
  async function learnHash(script: string): Promise<void> {
    hashes.set(script, undefined)
    hashes.set(script, encodeHex(new Uint8Array(await crypto.subtle.digest('SHA-1', encodeUtf8(script)))))
  }
  return (script, keys, values) => {
    if (!hashes.has(script)) learnHash(script).catch(() => {})
    const hash = hashes.get(script)
    if (!hash) return byText(script, keys, values)
    return byHash(hash, keys, values).catch((error: Error) =>
      error.message.startsWith('NOSCRIPT') ? byText(script, keys, values) : Promise.reject(error),
    )
  }
}

function fromIoRedis(client: IoRedis): Commands {
  const { isCluster } = client
  const byText: Evaluate = (script, keys, values) => client.eval(script, keys.length, keys.concat(values))
  const byHash: Evaluate = (hash, keys, values) => client.evalsha(hash, keys.length, keys.concat(values))
  return {
    isCluster,
    evaluate: isCluster ? preferringHashes(byText, byHash) : byText,
    async masters() {
      if (!isCluster) return [client]
      // A Cluster knows its masters only once it is connected, and a command waits for that.
      await client.eval('return 1', 0, [])
      return client.nodes('master')
    },
  }
}

function fromNodeRedis(client: NodeRedis): Commands {
  const isCluster = 'masters' in client
  const byText: Evaluate = (script, keys, values) => client.eval(script, { keys, arguments: values })
  const byHash: Evaluate = (hash, keys, values) => client.evalSha(hash, { keys, arguments: values })
  return {
    isCluster,
    evaluate: isCluster ? preferringHashes(byText, byHash) : byText,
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
