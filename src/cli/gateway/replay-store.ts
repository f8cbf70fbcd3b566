import { invalidArgument } from '../../internal/options.js'
import { createSqliteReplayStore } from '../../platform/node/sqlite-replay-store.js'
import { createRedisReplayStore } from '../../platform/redis/replay-store.js'
import type { ReplayStore } from '../../replay/store.js'
import type { ReplayPlace } from './config.js'

export interface OpenStore {
  store: ReplayStore
  close(): void
}

async function openRedis(url: string, onError: (error: unknown) => void): Promise<OpenStore> {
  const { Redis } = await import('ioredis')
  const client = new Redis(url, { lazyConnect: true }).on('error', onError)
  const store = createRedisReplayStore(client)
  try {
    await client.connect()
    await store.check()
    return { store, close: () => client.disconnect() }
  } catch (error) {
    client.disconnect()
    throw invalidArgument(`Cannot use the Redis at ${new URL(url).host}: ${(error as Error).message}`)
  }
}

export async function openReplayStore(
  place: ReplayPlace,
  onError: (error: unknown) => void,
): Promise<OpenStore> {
  if ('redisUrl' in place) return openRedis(place.redisUrl, onError)
  const store = createSqliteReplayStore(place.file)
  return { store, close: () => store.close() }
}
