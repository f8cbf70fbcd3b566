import { encodeHex } from '../../internal/hex.js'
import { encodeUtf8 } from '../../internal/utf8.js'

/** A client of the `ioredis` or `redis` package: for one server, a Sentinel group or a Cluster. */
export interface RedisClient {
  eval(...args: never[]): unknown
}

export type Evaluate = (script: string, keys: string[], values: string[]) => Promise<unknown>

/** A connection that we made with the settings of the user's client. */
export interface OwnClient {
  /** Whether it may send a command again on a new socket, where `WAIT` knows nothing of earlier writes. */
  mayResend: boolean
  connect(): Promise<unknown>
  evaluate: Evaluate
  wait(replicas: number, timeoutMs: number): Promise<unknown>
  /** Changes when the connection is replaced. */
  connectionId(): unknown
  close(): void
}

export interface ClusterView {
  /** What the client itself puts before every key. */
  keyPrefix: string
  /** The address of the master that the client takes for the owner of a slot. */
  ownerOf(slot: number): string | undefined
  /** The reply to `CLUSTER SLOTS` of every master, by address. */
  askForSlots(): Map<string, Promise<unknown>>
}

export interface Emitter {
  on(event: string, listener: (detail: unknown) => void): unknown
  off(event: string, listener: () => void): unknown
}

/** The little that the stores need of a client, spelt one way. Scripts always run on a master. */
export interface Commands {
  cluster: ClusterView | undefined
  usesSentinel: boolean
  evaluate: Evaluate
  /** Whether a command would leave now, and not wait in the client's queue. The key matters only in a Cluster. */
  canSend(key?: string): boolean
  /** Starts the first connection of a client that waits for a command to do so. */
  connectIfLazy?(): void
  isClosed(): boolean
  isReconnecting(): boolean
  /** Gives the function that stops listening. */
  onClose(listener: () => void): () => void
  /** Changes when the connection is replaced. The slot matters only in a Cluster, here and below. */
  connectionId(slot: number): unknown
  /** Not yet connected. */
  duplicate(slot: number): Promise<OwnClient>
  /** One for each Sentinel that can be asked by itself: a connection to the master that it names. */
  duplicatePerSentinel(): OwnClient[]
}

export function listen(emitter: Emitter, event: string, listener: () => void): () => void {
  emitter.on(event, listener)
  return () => void emitter.off(event, listener)
}

/** A Cluster gets a script for each key, whose text would outweigh the key. */
export function preferringHashes(byText: Evaluate, byHash: Evaluate): Evaluate {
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
