import { randomHex } from '../../internal/random.js'
import {
  type Commands,
  type Emitter,
  type Evaluate,
  type OwnClient,
  listen,
  preferringHashes,
} from './client.js'
import { slotOf } from './slots.js'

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
  withAbortSignal?(signal: object): NodeRedis
  getMasterNode?(): object | undefined
}

const isSentinel = (client: object): boolean => 'getSentinelNode' in client

const evaluateOn =
  (client: NodeRedis): Evaluate =>
  (script, keys, values) =>
    client.eval(script, { keys, arguments: values })

/** A Sentinel client stays ready while its master is down. */
const isConnecting = (client: NodeRedis): boolean =>
  client.isOpen && (client.isReady === false || (isSentinel(client) && !client.getMasterNode?.()))

const withdrawing = new WeakMap<NodeRedis, NodeRedis>()

/** The client writes a turn later. This view of it takes back the commands whose link breaks in between. */
function withdrawingUnsent(client: NodeRedis): NodeRedis {
  if (!withdrawing.has(client)) {
    const unsent = new Set<() => void>()
    // A real signal fires only once, and warns when more than ten commands listen.
    const signal = {
      aborted: false,
      addEventListener: (_: string, withdraw: () => void) => unsent.add(withdraw),
      removeEventListener: (_: string, withdraw: () => void) => unsent.delete(withdraw),
    }
    client.on('reconnecting', () => {
      for (const withdraw of unsent) withdraw()
      unsent.clear()
    })
    withdrawing.set(client, client.withAbortSignal?.(signal) ?? client)
  }
  return withdrawing.get(client)!
}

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
  const isAway = (node?: ClusterNode): boolean => !!node?.client && isConnecting(node.client)
  async function askForSlots(node: ClusterNode): Promise<unknown> {
    if (isAway(node)) throw new Error(`${node.address} is not connected`)
    return (await client.nodeClient(node)).sendCommand(['CLUSTER', 'SLOTS'])
  }
  return {
    cluster: {
      keyPrefix: String(keyPrefix ?? ''),
      ownerOf: (slot) => client.slots[slot]?.master.address,
      askForSlots: () => new Map(client.masters.map((node) => [node.address, askForSlots(node)])),
    },
    usesSentinel: false,
    evaluate: preferringHashes(evaluateOn(client), byHash),
    canSend: (key) =>
      client.isOpen &&
      !isConnecting(client) &&
      (key === undefined || !isAway(client.slots[slotOf(String(keyPrefix ?? '') + key)]?.master)),
    isClosed: () => !client.isOpen,
    isReconnecting: () => isConnecting(client),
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
  const sender = (): NodeRedis => (isSentinel(client) ? client : withdrawingUnsent(client))
  // A duplicate would miss a database that was chosen with `select`, and the client does not say which it is.
  let selected: { database?: number } = {}
  let askedAtEpoch: number | undefined
  function learnDatabase(): void {
    if (!client.isReady || askedAtEpoch === client.socketEpoch) return
    askedAtEpoch = client.socketEpoch
    sender()
      .sendCommand(['CLIENT', 'INFO'])
      .then(
        (reply) => (selected = { database: Number(/ db=(\d+)/.exec(String(reply))?.[1] ?? 0) }),
        () => {},
      )
  }
  const evaluate: Evaluate = (...call) => evaluateOn(sender())(...call)
  return {
    cluster: undefined,
    usesSentinel: isSentinel(client),
    evaluate: isSentinel(client) ? evaluate : (...call) => (learnDatabase(), evaluate(...call)),
    canSend: () => client.isOpen && !isConnecting(client),
    isClosed: () => !client.isOpen,
    isReconnecting: () => isConnecting(client),
    onClose: (listener) => listen(client, 'end', listener),
    connectionId: () => connectionIdOf(client),
    duplicate: async () => duplicateOf(client, selected),
    duplicatePerSentinel: () => [],
  }
}
