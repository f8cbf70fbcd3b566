import { SealwireError } from '../../errors.js'
import { requireTimeout, withDeadline } from '../../internal/deadline.js'
import { invalidArgument, requireBoolean, requireFunction } from '../../internal/options.js'
import type { Commands, OwnClient, RedisClient } from './client.js'
import { onlyNoteworthy, toStoreError } from './failures.js'
import { type IoRedis, fromIoRedis } from './ioredis-client.js'
import { type NodeRedis, fromNodeRedis } from './node-redis-client.js'
import { sleep } from './node-timers.js'
import { SharedTask } from './shared-task.js'

/** Not every kind of client has an event for being connected again. */
const CONNECTED_POLL_MS = 10

/** The options that the Redis stores share. */
export interface RedisOptions {
  /**
   * Put before every key. Default: `aip:replay:` for replays, `sealwire:revoked:` for revocations and
   * `sealwire:rate:` for rates.
   */
  keyPrefix?: string
  /** How long a call may take, whatever the client's own settings. Default one second. */
  timeoutMs?: number
  /** Told of each loss, and why a call failed. By default, losses and faults of set-up go to the console. */
  onDegraded?: (error: SealwireError) => unknown
  /**
   * Go on where Redis denies `INFO`. Evictions and replicas cannot be seen there, and every reconnection counts as a
   * loss. Default `false`.
   */
  trustWithoutInfo?: boolean
  /** Whether a write counts only once the replicas have it. Without that, two masters can both accept. Default `true`. */
  waitForReplicas?: boolean
}

function commandsOf(client: RedisClient): Commands {
  if (typeof client?.eval === 'function') {
    if ('defineCommand' in client) return fromIoRedis(client as unknown as IoRedis)
    if ('evalSha' in client) return fromNodeRedis(client as unknown as NodeRedis)
  }
  throw invalidArgument(
    "client must come from 'ioredis' or 'redis', such as new Redis(url) or await createClient({ url }).connect()",
  )
}

const clientClosed = (): SealwireError => new SealwireError('store_unavailable', 'The Redis client is closed')

const warn = (error: SealwireError): void => console.warn(`Sealwire: ${error.message}`)

/** A store's settings, the user's client, and the connections of our own, which end when that client does. */
export class Connection {
  readonly commands: Commands
  readonly keyPrefix: string
  readonly timeoutMs: number
  readonly trustsWithoutInfo: boolean
  readonly waitsForReplicas: boolean
  readonly #onDegraded: (error: SealwireError) => unknown
  readonly #own = new Set<OwnClient>()
  /** Stands in for the user's client, which may be stuck on a former master or slow to reconnect. */
  #substitute: OwnClient | undefined
  readonly #retries = new Set<() => void>()
  readonly #poll = new SharedTask(() => sleep(CONNECTED_POLL_MS))
  /** Why our last try to connect failed. The user's client is likely to be failing for the same reason. */
  #connectFailure: SealwireError | undefined
  #stopListening: (() => void) | undefined

  constructor(client: RedisClient, options: RedisOptions, defaultPrefix: string) {
    const { keyPrefix = defaultPrefix, timeoutMs = 1000, onDegraded = onlyNoteworthy(warn) } = options
    if (typeof keyPrefix !== 'string') throw invalidArgument('keyPrefix must be a string')
    requireFunction('onDegraded', onDegraded)
    this.commands = commandsOf(client)
    this.keyPrefix = keyPrefix
    this.timeoutMs = requireTimeout(timeoutMs)
    this.trustsWithoutInfo = requireBoolean('trustWithoutInfo', options.trustWithoutInfo ?? false)
    this.waitsForReplicas = requireBoolean('waitForReplicas', options.waitForReplicas ?? true)
    this.#onDegraded = onDegraded
  }

  get isReconnecting(): boolean {
    return !this.#substitute && this.commands.isReconnecting()
  }

  /** Runs a script that is safe to repeat, and runs it again if a substitute takes over while it waits. */
  async repeatable<T>(run: () => Promise<T>): Promise<T> {
    let retry = (): void => {}
    const work = new Promise<T>((resolve, reject) => {
      let latest = 0
      retry = () => {
        const attempt = ++latest
        run().then(
          (value) => attempt === latest && resolve(value),
          (error: Error) => attempt === latest && reject(error),
        )
      }
    })
    this.#retries.add(retry)
    retry()
    return this.inTime(work).finally(() => this.#retries.delete(retry))
  }

  /**
   * Calls wait here and not in the client's queue, since a client cannot be closed politely until that is empty.
   * `send` runs in the same instant as the check.
   */
  async whenConnected<T>(send: () => Promise<T>, key?: string): Promise<T> {
    const deadline = performance.now() + this.timeoutMs
    while (!this.#canSend(key)) {
      if (this.commands.isClosed()) throw clientClosed()
      if (performance.now() >= deadline) {
        const reason = this.#connectFailure ? ` (${this.#connectFailure.message})` : ''
        throw new SealwireError(
          'timeout',
          `The Redis client was not connected for ${this.timeoutMs} ms${reason}`,
        )
      }
      this.commands.connectIfLazy?.()
      await this.#poll.join()
    }
    return send()
  }

  /** Has no deadline for the reply. */
  evaluate(script: string, keys: string[], values: string[]): Promise<unknown> {
    if (!this.#canSend(keys[0])) return this.whenConnected(() => this.evaluate(script, keys, values), keys[0])
    const substitute = this.#substitute
    if (!substitute) return this.commands.evaluate(script, keys, values)
    return substitute.evaluate(script, keys, values).catch((cause) => {
      if (toStoreError(cause).code !== 'store_full') this.close(substitute)
      throw cause
    })
  }

  connectionId(slot: number): unknown {
    return (this.#substitute ?? this.commands).connectionId(slot)
  }

  /** Rejects with a `SealwireError`. The work may go on all the same. */
  inTime<T>(work: Promise<T>, extraMs = 0): Promise<T> {
    return withDeadline(work, this.timeoutMs + extraMs, 'Redis').catch((cause) =>
      Promise.reject(toStoreError(cause)),
    )
  }

  report(error: SealwireError): void {
    // An observer must not change a verdict.
    Promise.resolve(error)
      .then(this.#onDegraded)
      .catch(() => {})
  }

  /** A new connection to the master, as it is found now. */
  async open(slot: number): Promise<OwnClient> {
    return this.connect(await this.inTime(this.commands.duplicate(slot)))
  }

  async connect(client: OwnClient): Promise<OwnClient> {
    if (this.commands.isClosed()) throw clientClosed()
    this.#stopListening ??= this.commands.onClose(() => this.closeAll())
    this.#own.add(client)
    try {
      await this.inTime(client.connect())
      this.#connectFailure = undefined
      return client
    } catch (error) {
      this.#connectFailure = error as SealwireError
      this.close(client)
      throw error
    }
  }

  /** Sends everything through this connection, until it fails. */
  substitute(client: OwnClient): void {
    if (this.#substitute) this.close(this.#substitute)
    if (this.#own.has(client)) this.#substitute = client
    for (const retry of this.#retries) retry()
  }

  close(client: OwnClient): void {
    if (!this.#own.delete(client)) return
    if (this.#substitute === client) this.#substitute = undefined
    client.close()
    if (this.#own.size > 0) return
    this.#stopListening?.()
    this.#stopListening = undefined
  }

  closeAll(): void {
    for (const client of this.#own) this.close(client)
  }

  #canSend(key: string | undefined): boolean {
    return !!this.#substitute || this.commands.canSend(key)
  }
}
