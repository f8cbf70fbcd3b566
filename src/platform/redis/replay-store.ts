import { SealwireError } from '../../errors.js'
import { MAX_ID_LENGTH, MAX_TTL_MS } from '../../internal/limits.js'
import { optionChecker } from '../../internal/option-names.js'
import { invalidArgument, requireInteger } from '../../internal/options.js'
import { type MemoryReplayStoreOptions, createMemoryReplayStore } from '../../replay/memory-store.js'
import { replayKey, requireSenderCapacity } from '../../replay/shared.js'
import type { ClaimStatus, Lease, ReplayEntry, ReplayStore } from '../../replay/store.js'
import { Claims, newClaim } from './claims.js'
import type { RedisClient } from './client.js'
import { Connection, type RedisOptions } from './connection.js'
import { Fence } from './fence.js'
import { PAUSE_MS } from './marker.js'
import { Monitor } from './monitor.js'

/** What `createRedisReplayStore` takes. */
export interface RedisReplayStoreOptions extends RedisOptions {
  /**
   * What to do while Redis cannot be reached. `'reject'`, the default, refuses as retryable. `'local'` goes on, and
   * may accept a message once per node.
   */
  onOutage?: 'reject' | 'local'
  /** The bounds of the store behind `onOutage: 'local'`. */
  local?: MemoryReplayStoreOptions
  /** Live keys that this node writes for any one sender. Default 16 million. */
  senderCapacity?: number
  /**
   * After a loss, messages dated up to this long after it are refused too. Default 1200. With the receiver's
   * `maxClockSkewMs` here, no sender's fast clock gets a replay through, even if the node that accepted it is gone.
   */
  fenceAheadMs?: number
}

/** One key for `reserveMany` to claim. It is written as 7h3 builds it, without the prefix. */
export interface Reservation {
  key: string
  expiresAtMs: number
  /** The message's date. Without it, the message counts as a day old, and is refused for a day after a loss. */
  timestampMs?: number
}

/** A replay store in Redis. It also has 7h3's store interface, and a health check. */
export interface RedisReplayStore extends ReplayStore {
  renew(entry: ReplayEntry, nowMs: number, lease: Lease): Promise<boolean>
  /** 7h3's store interface: true when the key is fresh. An outage rejects, so that it cannot pass for a replay. */
  reserve(key: string, expiresAtMs: number, nowMs?: number): Promise<boolean>
  /** The same for many keys, in order and in one round trip. */
  reserveMany(reservations: readonly Reservation[], nowMs?: number): Promise<boolean[]>
  /** For start-up and health checks: rejects unless every master takes a write, and is set up safely. */
  check(): Promise<void>
  /** Releases, commits and receipts that are waiting for Redis. They are lost if the process ends. */
  readonly pendingWrites: number
}

const checkStoreOptions = /* @__PURE__ */ optionChecker<RedisReplayStoreOptions>({
  keyPrefix: ['prefix', 'namespace'],
  timeoutMs: ['commandTimeout'],
  onDegraded: ['onError'],
  onOutage: ['errorBehavior'],
  local: ['fallback'],
  senderCapacity: ['capacity', 'maxEntries'],
  trustWithoutInfo: [],
  waitForReplicas: [],
  fenceAheadMs: [],
})

export const REPLAY_PREFIX = 'aip:replay:'
/** No message's key starts with this, since `#` is escaped there. */
export const OWN_KEYS = '#sealwire:'
const ANY_EVICTION = /^(?!noeviction$)/

function splitKey(key: string): string[] {
  try {
    return key.split('|').map(decodeURIComponent)
  } catch {
    return []
  }
}

function entryOf({ key, expiresAtMs, timestampMs }: Reservation): ReplayEntry {
  if (typeof key !== 'string' || !key.isWellFormed()) throw invalidArgument('key must be well-formed text')
  requireInteger('expiresAtMs', expiresAtMs, { min: 0, unit: 'milliseconds' })
  if (key.startsWith(OWN_KEYS)) throw invalidArgument(`key must not start with ${OWN_KEYS}`)
  if (timestampMs !== undefined) requireInteger('timestampMs', timestampMs, { min: 0, unit: 'milliseconds' })
  const parts = splitKey(key)
  const [sender, messageId, nonce] = (parts.length === 3 ? parts : ['', key, '']) as [string, string, string]
  if (Math.max(sender.length, messageId.length, nonce.length) > MAX_ID_LENGTH)
    throw invalidArgument(`Each part of a key may have at most ${MAX_ID_LENGTH} characters`)
  return { sender, messageId, nonce, expiresAtMs, timestampMs }
}

function requireAnswer(statuses: ClaimStatus[]): void {
  const failure = statuses.find((status) => status === 'full' || status === 'unavailable')
  if (failure) throw new SealwireError(`store_${failure}`, `The replay store is ${failure}: try again`)
  if (statuses.includes('uncertain'))
    throw new SealwireError('possibly_replayed', 'The replay store cannot tell whether it has seen this key')
}

/**
 * Makes a replay store in Redis. All nodes that share it, 7h3's own included, accept each message once between them.
 *
 * @example
 * ```ts
 * import { Redis } from 'ioredis'
 * import { createReceiver } from 'sealwire'
 * import { createRedisReplayStore } from 'sealwire/redis'
 *
 * const replayCache = createRedisReplayStore(new Redis('redis://127.0.0.1:6379'))
 * await replayCache.check()
 * const receiver = createReceiver({ id: 'worker', keys, replayCache })
 * ```
 */
export function createRedisReplayStore(
  client: RedisClient,
  options: RedisReplayStoreOptions = {},
): RedisReplayStore {
  checkStoreOptions(options)
  return replayStoreOn(new Connection(client, options, REPLAY_PREFIX), options)
}

/** The store moves the connection when the master changes, for all who share it. */
export function replayStoreOn(
  connection: Connection,
  options: RedisReplayStoreOptions = {},
): RedisReplayStore {
  const { onOutage = 'reject' } = options
  if (onOutage !== 'reject' && onOutage !== 'local')
    throw invalidArgument("onOutage must be 'reject' or 'local': there is no mode that accepts everything")
  const fence = new Fence()
  const monitor = new Monitor(connection, {
    markerName: `${OWN_KEYS}claims`,
    probe: `redis.call('SET', KEYS[1], '', 'PX', 1000) redis.call('DEL', KEYS[1])`,
    unsafePolicy: ANY_EVICTION,
    countsEvictions: true,
    fence,
    fenceAheadMs: requireInteger('fenceAheadMs', options.fenceAheadMs ?? PAUSE_MS, {
      min: 0,
      max: MAX_TTL_MS,
      unit: 'milliseconds',
    }),
    onLoss(reason) {
      const message = `Redis may have lost claims (${reason}). Messages signed before now are refused as possibly_replayed`
      connection.report(new SealwireError('store_lost_data', message))
    },
  })
  const local = onOutage === 'local' ? createMemoryReplayStore(options.local) : undefined
  const senderCapacity = requireSenderCapacity(options.senderCapacity)
  const claims = new Claims({ connection, monitor, fence, senderCapacity, local })

  async function reserveMany(reservations: readonly Reservation[], nowMs = Date.now()): Promise<boolean[]> {
    requireInteger('nowMs', nowMs, { min: 0, unit: 'milliseconds' })
    const batch = reservations.map((reservation) => newClaim(reservation.key, entryOf(reservation), nowMs))
    const statuses = await Promise.all(batch.map((claim) => claims.claim(claim)))
    const fresh = statuses.map((status) => status === 'claimed')
    const hasFailed = statuses.includes('full') || statuses.includes('unavailable')
    // What the local store has taken cannot be given back, so the caller must hear of it. And a key that will always
    // be uncertain must not hold up the rest for good.
    if (fresh.includes(true) && (local || !hasFailed)) return fresh
    for (const [index, claim] of batch.entries()) if (fresh[index]) claims.abandon(claim)
    requireAnswer(statuses)
    return fresh
  }

  return {
    claim: (entry, nowMs, lease) => claims.claim(newClaim(replayKey(entry), entry, nowMs, lease)),
    commit: (entry, nowMs, lease) => claims.commit(newClaim(replayKey(entry), entry, nowMs, lease)),
    renew: (entry, nowMs, lease) => claims.renew(newClaim(replayKey(entry), entry, nowMs, lease)),
    release: (entry, nowMs, lease) => claims.release(newClaim(replayKey(entry), entry, nowMs, lease)),
    reserve: async (key, expiresAtMs, nowMs) => (await reserveMany([{ key, expiresAtMs }], nowMs))[0]!,
    reserveMany,
    check: () => monitor.check(),
    get pendingWrites() {
      return claims.backlog.size
    },
  }
}
