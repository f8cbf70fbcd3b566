import { SealwireError } from '../../errors.js'
import { optionChecker } from '../../internal/option-names.js'
import {
  type Revocation,
  type RevocationCacheOptions,
  type RevocationStore,
  createSharedRevocationStore,
} from '../../keys/revocation-store.js'
import type { RedisClient } from './client.js'
import { Connection, type RedisOptions } from './connection.js'
import { Fence } from './fence.js'
import { KnownRevocations, fieldOf, missingFrom } from './known-revocations.js'
import { Monitor } from './monitor.js'
import { sleep } from './node-timers.js'
import { STATE_FUNCTIONS } from './server-state.js'

/** What `createRedisRevocationStore` takes. */
export interface RedisRevocationStoreOptions extends RedisOptions, RevocationCacheOptions {}

/** A revocation store in Redis, with a health check. */
export interface RedisRevocationStore extends RevocationStore {
  /** For start-up and health checks: rejects unless every master takes a write, and is set up safely. */
  check(): Promise<void>
}

// One hash for each sender: `version`, and for each revocation the field `<fingerprint>:<keyId>` with its end.
const VERSION = '1'
/** The hashes have no expiry, so the `volatile-` policies leave them alone. */
const EVICTION_OF_ANY_KEY = /^allkeys-/

const SENDERS_PER_ROUND = 200
const RETRY_MS = 200

/** Stores the fields and ends in ARGV. Gives the server's summary, and the hash as it was before. */
const EXCHANGE = `${STATE_FUNCTIONS}
local before = redis.call('HGETALL', KEYS[1])
if #ARGV > 0 then redis.call('HSETNX', KEYS[1], 'version', '${VERSION}') end
for i = 1, #ARGV, 2 do
  local version, held = unpack(redis.call('HMGET', KEYS[1], 'version', ARGV[i]))
  if version == '${VERSION}' and tonumber(held or 0) < tonumber(ARGV[i + 1]) then
    redis.call('HSET', KEYS[1], ARGV[i], ARGV[i + 1])
  end
end
local replication = info('replication')
return {KEYS[2] and summary(replication, redis.call('GET', KEYS[2])) or field(replication, 'master_replid'), before}`

const PROBE = `redis.call('DEL', KEYS[1]) redis.call('HGETALL', KEYS[1]) redis.call('HMGET', KEYS[1], 'a')
redis.call('HSETNX', KEYS[1], 'a', '') redis.call('HSET', KEYS[1], 'a', '') redis.call('DEL', KEYS[1])`

const checkStoreOptions = /* @__PURE__ */ optionChecker<RedisRevocationStoreOptions>({
  keyPrefix: ['prefix', 'namespace'],
  timeoutMs: ['commandTimeout'],
  onDegraded: ['onError'],
  cacheMs: ['cacheTtlMs', 'ttlMs'],
  now: ['clock'],
  trustWithoutInfo: [],
  waitForReplicas: [],
})

function requireVersion(version: unknown): void {
  if (String(version) === VERSION) return
  throw new SealwireError(
    'unsupported_store',
    `The revocations in Redis are not of version ${VERSION}: upgrade Sealwire`,
  )
}

function toRevocations(reply: unknown[]): Revocation[] {
  const fields = new Map<string, string>()
  for (let index = 0; index < reply.length; index += 2)
    fields.set(String(reply[index]), String(reply[index + 1]))
  if (fields.size > 0) requireVersion(fields.get('version'))
  fields.delete('version')
  return [...fields].map(([field, until]) => {
    const colon = field.indexOf(':')
    // A value that is no number must not pass for a revocation that has lapsed.
    return {
      fingerprint: field.slice(0, colon),
      keyId: field.slice(colon + 1),
      untilMs: Number(until) || Infinity,
    }
  })
}

/** Revocations in Redis, which this node writes back if Redis loses them. */
class RedisRevocations {
  readonly monitor: Monitor
  readonly #connection: Connection
  readonly #known = new KnownRevocations()
  /** Senders whose revocations have yet to be written back. */
  readonly #unwritten = new Set<string>()
  #isWritingBack = false
  #losses = 0

  constructor(connection: Connection) {
    this.#connection = connection
    this.monitor = new Monitor(connection, {
      markerName: '#sealwire:revocations',
      probe: PROBE,
      unsafePolicy: EVICTION_OF_ANY_KEY,
      countsEvictions: false,
      fence: new Fence(),
      fenceAheadMs: 0,
      onLoss: (reason) => this.#onLoss(reason),
    })
  }

  read(sender: string): Promise<Revocation[]> {
    return this.#call(async () => {
      const [known, losses, wasPaused] = [this.#known.of(sender), this.#losses, this.monitor.isPaused]
      const { summary, stored } = await this.#exchange(sender, [])
      const { isPaused } = await this.monitor.refresh(summary)
      // Other nodes may still be writing back, and an answer without their revocations would be cached.
      if (wasPaused || isPaused || losses !== this.#losses)
        throw new SealwireError('store_unavailable', 'Revocations are being written back after a loss')
      this.#known.add(sender, stored)
      if (missingFrom(stored, known).length > 0) this.#onLoss('one that this node knows is gone')
      return this.#known.of(sender)
    })
  }

  write(sender: string, revocation: Revocation): Promise<void> {
    return this.#call(async () => {
      const losses = this.#losses
      const { summary } = await this.#exchange(sender, [revocation])
      this.#known.add(sender, [revocation])
      // A write-back that began meanwhile did not know of this one.
      if (losses !== this.#losses) await this.#exchange(sender, [revocation])
      await this.monitor.confirm([summary])
    })
  }

  async #call<T>(work: () => Promise<T>): Promise<T> {
    try {
      return await this.#connection.inTime(this.monitor.isReady ? work() : this.monitor.prepare().then(work))
    } catch (error) {
      this.monitor.noteFailure(error as SealwireError)
      throw error
    }
  }

  async #exchange(sender: string, added: Revocation[]): Promise<{ summary: string; stored: Revocation[] }> {
    const keys = [this.#connection.keyPrefix + encodeURIComponent(sender)]
    if (this.monitor.soleMaster) keys.push(this.monitor.soleMaster.key)
    const values = added.flatMap((revocation) => [
      fieldOf(revocation),
      String(Math.min(revocation.untilMs, Number.MAX_SAFE_INTEGER)),
    ])
    const [summary, hash] = (await this.#connection.evaluate(EXCHANGE, keys, values)) as [unknown, unknown[]]
    return { summary: String(summary), stored: toRevocations(hash) }
  }

  #onLoss(reason: string): void {
    this.#losses++
    const message = `Redis may have lost revocations (${reason}). Those that a running node knows are written back`
    this.#connection.report(new SealwireError('store_lost_data', message))
    for (const sender of this.#known.senders()) this.#unwritten.add(sender)
    if (!this.#isWritingBack) void this.#writeBack()
  }

  async #writeBack(): Promise<void> {
    this.#isWritingBack = true
    while (this.#unwritten.size > 0 && !this.#connection.commands.isClosed()) {
      const round: Promise<boolean>[] = []
      for (const sender of this.#unwritten)
        if (round.push(this.#writeBackOf(sender)) === SENDERS_PER_ROUND) break
      if ((await Promise.all(round)).includes(false)) await sleep(RETRY_MS)
    }
    this.#isWritingBack = false
  }

  async #writeBackOf(sender: string): Promise<boolean> {
    this.#unwritten.delete(sender)
    try {
      await this.#call(() => this.#exchange(sender, this.#known.of(sender)))
      return true
    } catch (error) {
      if ((error as SealwireError).code !== 'unsupported_store') this.#unwritten.add(sender)
      return false
    }
  }
}

/**
 * Makes a revocation store in Redis, for all the nodes of a fleet. Reads are cached, and reject when Redis cannot be
 * asked.
 */
export function createRedisRevocationStore(
  client: RedisClient,
  options: RedisRevocationStoreOptions = {},
): RedisRevocationStore {
  checkStoreOptions(options)
  const connection = new Connection(client, options, 'sealwire:revoked:')
  const revocations = new RedisRevocations(connection)
  const store = createSharedRevocationStore(
    {
      read: (sender) => revocations.read(sender),
      write: (sender, revocation) => revocations.write(sender, revocation),
    },
    options,
    connection.timeoutMs,
  )
  return { ...store, check: () => revocations.monitor.check() }
}
