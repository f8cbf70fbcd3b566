import {
  type Commands,
  type Emitter,
  type Evaluate,
  type OwnClient,
  listen,
  preferringHashes,
} from './client.js'

export interface IoRedis extends Emitter {
  isCluster: boolean
  status: string
  /** Private, but nothing public tells a reconnection from the first attempt. A test fails if it goes. */
  retryAttempts?: number
  /** Private too, and tested. It tells a Cluster that is closing from one that will connect again. */
  manuallyClosing?: boolean
  options: { host?: string; port?: number; db?: number; keyPrefix?: string; sentinels?: unknown[] | null }
  condition?: { select?: number } | null
  stream?: { writable: boolean; unref(): void }
  slots: (string[] | undefined)[]
  eval(script: string, keyCount: number, keysThenValues: string[]): Promise<unknown>
  evalsha: IoRedis['eval']
  call(command: string, ...args: (string | number)[]): Promise<unknown>
  nodes(role: 'master'): IoRedis[]
  duplicate(options: object): IoRedis
  connect(): Promise<void>
  disconnect(): void
}

/** A connection of ours fails at once and for good. It is replaced when it is next needed. */
const NO_RETRIES = {
  lazyConnect: true,
  retryStrategy: null,
  sentinelRetryStrategy: null,
  reconnectOnError: null,
  failoverDetector: false,
  updateSentinels: false,
  enableReadyCheck: false,
  enableOfflineQueue: false,
  enableAutoPipelining: false,
  autoResendUnfulfilledCommands: false,
  disconnectTimeout: 0,
}

const addressOf = ({ options }: IoRedis): string => `${options.host}:${options.port}`

const evaluateOn =
  (client: IoRedis): Evaluate =>
  (script, keys, values) =>
    client.eval(script, keys.length, keys.concat(values))

function duplicateOf(original: IoRedis, changes: object): OwnClient {
  const db = original.condition?.select ?? original.options.db
  const client = original.duplicate({ ...NO_RETRIES, db, ...changes })
  // `connect` says only that the connection is closed. Other failures come back from the command that met them.
  let reason: unknown
  client.on('error', (error) => (reason ??= error))
  return {
    mayResend: false,
    connect: () =>
      client.connect().then(
        () => client.stream?.unref(),
        (error) => Promise.reject(reason ?? error),
      ),
    evaluate: evaluateOn(client),
    wait: (replicas, timeoutMs) => client.call('WAIT', replicas, timeoutMs),
    connectionId: () => client.stream,
    close: () => client.disconnect(),
  }
}

export function fromIoRedis(client: IoRedis): Commands {
  const { isCluster } = client
  const keyPrefix = client.options.keyPrefix ?? ''
  const byHash: Evaluate = (hash, keys, values) => client.evalsha(hash, keys.length, keys.concat(values))
  const ownerOf = (slot: number): string | undefined => client.slots[slot]?.[0]
  const serverOf = (slot: number): IoRedis | undefined =>
    isCluster ? client.nodes('master').find((node) => addressOf(node) === ownerOf(slot)) : client
  return {
    cluster: isCluster
      ? {
          keyPrefix,
          ownerOf,
          askForSlots: () =>
            new Map(client.nodes('master').map((node) => [addressOf(node), node.call('CLUSTER', 'SLOTS')])),
        }
      : undefined,
    usesSentinel: !!client.options.sentinels,
    evaluate: isCluster ? preferringHashes(evaluateOn(client), byHash) : evaluateOn(client),
    // The status is still `ready` for a moment after the socket has ended.
    canSend: () => client.status === 'ready' && client.stream?.writable !== false,
    connectIfLazy() {
      if (client.status === 'wait') client.connect().catch(() => {})
    },
    // A Cluster that is closed while one of its masters is dead may never get to `end`.
    isClosed: () =>
      client.status === 'end' || (client.status === 'disconnecting' && !!client.manuallyClosing),
    isReconnecting: () =>
      client.status === 'reconnecting' || (client.status === 'connecting' && !!client.retryAttempts),
    onClose: (listener) => listen(client, 'end', listener),
    connectionId: (slot) => serverOf(slot)?.stream,
    async duplicate(slot) {
      const server = serverOf(slot)
      if (!server) throw new Error(`no master is known for slot ${slot}`)
      return duplicateOf(server, { keyPrefix })
    },
    duplicatePerSentinel: () =>
      (client.options.sentinels ?? []).map((sentinel) => duplicateOf(client, { sentinels: [sentinel] })),
  }
}
