import { randomHex } from '../../internal/random.js'
import {
  type Commands,
  type Emitter,
  type Evaluate,
  type OwnClient,
  listen,
  preferringHashes,
} from './client.js'

interface ClusterNode {
  address: string
  client?: NodeRedis
}

/** The members that a plain client, a Sentinel client or a Cluster client has. */
export interface NodeRedis extends Emitter {
  isOpen: boolean
  isReady: boolean
  options?: { socket?: object }
  socketEpoch?: number
  _keyPrefix?: string
  masters: ClusterNode[]
  slots: ({ master: ClusterNode } | undefined)[]
  eval(script: string, input: { keys: string[]; arguments: string[] }): Promise<unknown>
  evalSha: NodeRedis['eval']
  wait(replicas: number, timeoutMs: number): Promise<unknown>
  sendCommand(args: string[]): Promise<unknown>
  nodeClient(node: ClusterNode): Promise<NodeRedis>
  duplicate(options: object): NodeRedis
  connect(): Promise<unknown>
  destroy(): unknown
  unref?(): void
}

const isSentinel = (client: object): boolean => 'getSentinelNode' in client

const evaluateOn =
  (client: NodeRedis): Evaluate =>
  (script, keys, values) =>
    client.eval(script, { keys, arguments: values })

const interruptions = new WeakMap<NodeRedis, { count: number }>()

/** A Sentinel client hides its sockets, so what it says about them is counted instead. */
function connectionIdOf(client: NodeRedis): string {
  // Replies can arrive on a new socket before it is ready, and so before the epoch has changed.
  if (!isSentinel(client)) return `${client.socketEpoch} ${client.isReady}`
  if (!interruptions.has(client)) {
    const seen = { count: 0 }
    interruptions.set(client, seen)
    for (const event of ['client-error', 'topology-change']) client.on(event, () => seen.count++)
  }
  return String(interruptions.get(client)!.count)
}

function duplicateOf(original: NodeRedis, changes: object): OwnClient {
  const socket = { ...original.options?.socket, reconnectStrategy: false }
  const client = original.duplicate(
    isSentinel(original)
      ? { maxCommandRediscovers: 0, masterPoolSize: 1, replicaPoolSize: 0, reserveClient: false }
      : { socket, disableOfflineQueue: true, clientSideCache: undefined, ...changes },
  )
  // The reason for a failure comes back from the command that met it.
  client.on('error', () => {})
  client.unref?.()
  const name = randomHex(8)
  let isClosed = false
  const destroy = async (): Promise<unknown> => client.destroy()
  return {
    mayResend: isSentinel(original),
    // A socket that was still being opened outlives the first `destroy`.
    connect: () => client.connect().finally(() => isClosed && destroy().catch(() => {})),
    evaluate: evaluateOn(client),
    wait: (replicas, timeoutMs) => client.wait(replicas, timeoutMs),
    connectionId: () => `${name} ${connectionIdOf(client)}`,
    close() {
      isClosed = true
      destroy().catch(() => {})
    },
  }
}

function fromCluster(client: NodeRedis): Commands {
  const keyPrefix = client._keyPrefix
  const byHash: Evaluate = (hash, keys, values) => client.evalSha(hash, { keys, arguments: values })
  const askForSlots = async (node: ClusterNode): Promise<unknown> =>
    (await client.nodeClient(node)).sendCommand(['CLUSTER', 'SLOTS'])
  return {
    cluster: {
      keyPrefix: String(keyPrefix ?? ''),
      ready: async () => client.masters.length > 0 || client.eval('return 1', { keys: [], arguments: [] }),
      ownerOf: (slot) => client.slots[slot]?.master.address,
      askForSlots: () => new Map(client.masters.map((node) => [node.address, askForSlots(node)])),
    },
    usesSentinel: false,
    evaluate: preferringHashes(evaluateOn(client), byHash),
    isClosed: () => !client.isOpen,
    isReconnecting: () => client.isOpen && !client.isReady,
    onClose: (listener) => listen(client, 'disconnect', listener),
    connectionId(slot) {
      const master = client.slots[slot]?.master
      return `${master?.address} ${master?.client && connectionIdOf(master.client)}`
    },
    async duplicate(slot) {
      const master = client.slots[slot]?.master
      if (!master) throw new Error(`no master is known for slot ${slot}`)
      return duplicateOf(await client.nodeClient(master), { keyPrefix })
    },
    duplicatePerSentinel: () => [],
  }
}

export function fromNodeRedis(client: NodeRedis): Commands {
  if ('masters' in (client as object)) return fromCluster(client)
  // A duplicate would miss a database that was chosen with `select`, and the client does not say which it is.
  let selected: { database?: number } = {}
  let askedAtEpoch: number | undefined
  function learnDatabase(): void {
    if (!client.isReady || askedAtEpoch === client.socketEpoch) return
    askedAtEpoch = client.socketEpoch
    client.sendCommand(['CLIENT', 'INFO']).then(
      (reply) => (selected = { database: Number(/ db=(\d+)/.exec(String(reply))?.[1] ?? 0) }),
      () => {},
    )
  }
  const evaluate = evaluateOn(client)
  return {
    cluster: undefined,
    usesSentinel: isSentinel(client),
    evaluate: isSentinel(client) ? evaluate : (...call) => (learnDatabase(), evaluate(...call)),
    isClosed: () => !client.isOpen,
    isReconnecting: () => client.isOpen && !client.isReady,
    onClose: (listener) => listen(client, 'end', listener),
    connectionId: () => connectionIdOf(client),
    duplicate: async () => duplicateOf(client, selected),
    duplicatePerSentinel: () => [],
  }
}
