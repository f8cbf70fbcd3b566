import { SealwireError } from '../../errors.js'
import { MAX_ID_LENGTH } from '../../internal/limits.js'
import { optionChecker } from '../../internal/option-names.js'
import { invalidArgument, requireInteger } from '../../internal/options.js'
import { type MemoryReplayStoreOptions, createMemoryReplayStore } from '../../replay/memory-store.js'
import { replayKey, requireSenderCapacity } from '../../replay/shared.js'
import type { ReplayEntry, ReplayStore } from '../../replay/store.js'
import { Claims, newClaim } from './claims.js'
import type { RedisClient } from './client.js'
import { Connection, type RedisOptions } from './connection.js'

export interface RedisReplayStoreOptions extends RedisOptions {
  /** `'reject'`, the default, refuses as retryable. `'local'` goes on, and may accept a message once per node. */
  onOutage?: 'reject' | 'local'
  /** The bounds of the store behind `onOutage: 'local'`. */
  local?: MemoryReplayStoreOptions
  /** Live keys that this node writes for any one sender. Default 16 million. */
  senderCapacity?: number
}

/** A key as 7h3 builds it, without the prefix. */
export interface Reservation {
  key: string
  expiresAtMs: number
}

export interface RedisReplayStore extends ReplayStore {
  /** 7h3's store interface: true when the key is fresh. An outage rejects, so that it cannot pass for a replay. */
  reserve(key: string, expiresAtMs: number, nowMs?: number): Promise<boolean>
  /** The same for many keys, in order and in one round trip. */
  reserveMany(reservations: readonly Reservation[], nowMs?: number): Promise<boolean[]>
  /** For start-up and health checks: rejects if Redis does not answer, or says that it evicts. */
  check(): Promise<void>
  /** Releases and commits that are waiting for Redis. They are lost if the process ends. */
  readonly pendingWrites: number
}

const checkStoreOptions = /* @__PURE__ */ optionChecker<RedisReplayStoreOptions>({
  keyPrefix: ['prefix', 'namespace'],
  timeoutMs: ['commandTimeout'],
  onDegraded: ['onError'],
  onOutage: ['errorBehavior'],
  local: ['fallback'],
  senderCapacity: ['capacity', 'maxEntries'],
})

const ANY_EVICTION = /^(?!noeviction$)/

function splitKey(key: string): string[] {
  try {
    return key.split('|').map(decodeURIComponent)
  } catch {
    return []
  }
}

function entryOf({ key, expiresAtMs }: Reservation): ReplayEntry {
  if (typeof key !== 'string' || !key.isWellFormed()) throw invalidArgument('key must be well-formed text')
  requireInteger('expiresAtMs', expiresAtMs, { min: 0, unit: 'milliseconds' })
  const parts = splitKey(key)
  const [sender, messageId, nonce] = (parts.length === 3 ? parts : ['', key, '']) as [string, string, string]
  if (Math.max(sender.length, messageId.length, nonce.length) > MAX_ID_LENGTH)
    throw invalidArgument(`Each part of a key may have at most ${MAX_ID_LENGTH} characters`)
  return { sender, messageId, nonce, expiresAtMs }
}

/** One verdict per message for every node that shares a Redis, 7h3's own nodes included. */
export function createRedisReplayStore(
  client: RedisClient,
  options: RedisReplayStoreOptions = {},
): RedisReplayStore {
  checkStoreOptions(options)
  const { onOutage = 'reject' } = options
  if (onOutage !== 'reject' && onOutage !== 'local')
    throw invalidArgument("onOutage must be 'reject' or 'local': there is no mode that accepts everything")
  const connection = new Connection(client, options, 'aip:replay:', ANY_EVICTION)
  const local = onOutage === 'local' ? createMemoryReplayStore(options.local) : undefined
  const claims = new Claims(connection, requireSenderCapacity(options.senderCapacity), local)

  async function reserveMany(reservations: readonly Reservation[], nowMs = Date.now()): Promise<boolean[]> {
    requireInteger('nowMs', nowMs, { min: 0, unit: 'milliseconds' })
    const batch = reservations.map((reservation) => newClaim(reservation.key, entryOf(reservation), nowMs))
    const statuses = await Promise.all(batch.map((claim) => claims.claim(claim)))
    const fresh = statuses.map((status) => status === 'claimed')
    const failure = statuses.find((status) => status === 'full' || status === 'unavailable')
    // What the local store has taken cannot be given back, so the caller must hear of it.
    if (!failure || (local && fresh.includes(true))) return fresh
    for (const [index, claim] of batch.entries()) if (fresh[index]) claims.abandon(claim)
    throw new SealwireError(`store_${failure}`, `The replay store is ${failure}: try again`)
  }

  return {
    claim: (entry, nowMs, lease) => claims.claim(newClaim(replayKey(entry), entry, nowMs, lease)),
    commit: (entry, nowMs, lease) => claims.commit(newClaim(replayKey(entry), entry, nowMs, lease)),
    release: (entry, nowMs, lease) => claims.release(newClaim(replayKey(entry), entry, nowMs, lease)),
    reserve: async (key, expiresAtMs, nowMs) => (await reserveMany([{ key, expiresAtMs }], nowMs))[0]!,
    reserveMany,
    check: () => connection.check(),
    get pendingWrites() {
      return claims.backlog.size
    },
  }
}
