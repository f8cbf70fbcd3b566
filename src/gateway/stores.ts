// Opens the replay store that a configuration names. It is closed at shutdown.
import type { MaybePromise } from '../internal/maybe-promise.js'
import { type ErrorHook, invalidArgument } from '../internal/options.js'
import { type RateDecision, type RateLimiter, createRateLimiter } from '../internal/rate-limiter.js'
import { createSqliteReplayStore } from '../platform/node/sqlite-replay-store.js'
import { Connection, type RedisOptions } from '../platform/redis/connection.js'
import { toStoreError } from '../platform/redis/failures.js'
import { type Rate, rateLimiterOn } from '../platform/redis/rate-limiter.js'
import { Readiness } from '../platform/redis/readiness.js'
import { OWN_KEYS, REPLAY_PREFIX, replayStoreOn } from '../platform/redis/replay-store.js'
import { createMemoryReplayStore } from '../replay/memory-store.js'
import type { ReplayStore } from '../replay/store.js'
import type { ReplayStoreLocation } from './config.js'
import type { Shutdown } from './shutdown.js'

export interface OpenStore {
  store: ReplayStore
  /** False while a Redis cannot take claims. */
  isReady(): boolean
  /**
   * Each scope and rate has its own counts, which outlast the limiter. On Redis they are shared, and `consume`
   * rejects with `store_unavailable` in an outage.
   */
  rateLimiter(scope: string, rate: Rate): { consume(key: string): MaybePromise<RateDecision> }
}

async function openRedis(url: string, shutdown: Shutdown, onError: ErrorHook): Promise<OpenStore> {
  const { Redis } = await import('ioredis')
  const settings = new URL(url).searchParams
  const readiness = new Readiness(onError)
  const client = new Redis(url, { lazyConnect: true }).on('error', (cause) =>
    readiness.noteFailure(toStoreError(cause)),
  )
  shutdown.add(() => {
    readiness.stop()
    client.disconnect()
  })
  let isOpen = false
  const options: RedisOptions = {
    trustWithoutInfo: settings.get('trustWithoutInfo') === 'true',
    waitForReplicas: settings.get('waitForReplicas') !== 'false',
    // What stops the start is thrown below, and would otherwise be told twice.
    onDegraded: (error) => (isOpen || error.code === 'store_lost_data') && readiness.noteFailure(error),
  }
  const connection = new Connection(client, options, REPLAY_PREFIX)
  const store = replayStoreOn(connection)
  try {
    await client.connect()
    await store.check()
  } catch (error) {
    throw invalidArgument(`Cannot use the Redis at ${new URL(url).host}: ${(error as Error).message}`)
  }
  isOpen = true
  await readiness.watch(store)
  return {
    store,
    isReady: () => readiness.isReady,
    // Under the store's prefix, which an ACL already allows.
    rateLimiter: (scope, rate) =>
      rateLimiterOn(connection, `${REPLAY_PREFIX}${OWN_KEYS}rate:${encodeURIComponent(scope)}|`, rate),
  }
}

function onThisMachine(store: ReplayStore): OpenStore {
  const limiters = new Map<string, RateLimiter>()
  return {
    store,
    isReady: () => true,
    rateLimiter(scope, { limit, windowMs }) {
      const name = `${limit}/${windowMs}|${scope}`
      if (!limiters.has(name)) limiters.set(name, createRateLimiter({ limit, windowMs }))
      return limiters.get(name)!
    },
  }
}

export async function openReplayStore(
  location: ReplayStoreLocation | 'memory',
  shutdown: Shutdown,
  onError: ErrorHook,
): Promise<OpenStore> {
  if (location === 'memory') return onThisMachine(createMemoryReplayStore())
  if ('redisUrl' in location) return openRedis(location.redisUrl, shutdown, onError)
  const store = createSqliteReplayStore(location.file, { onDegraded: onError })
  shutdown.add(() => store.close())
  return onThisMachine(store)
}
