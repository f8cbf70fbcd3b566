// Opens the replay store and the audit log that a configuration names. Each is closed at shutdown.
import { type ErrorHook, invalidArgument } from '../internal/options.js'
import { openAuditLog } from '../platform/node/audit-file.js'
import { loadSigningKey } from '../platform/node/key-files.js'
import { createSqliteReplayStore } from '../platform/node/sqlite-replay-store.js'
import { onlyNoteworthy } from '../platform/redis/failures.js'
import { createRedisReplayStore } from '../platform/redis/replay-store.js'
import type { AuditHead } from '../protocols/audit/chain.js'
import type { AuditLog } from '../protocols/audit/log.js'
import { createMemoryReplayStore } from '../replay/memory-store.js'
import type { ReplayStore } from '../replay/store.js'
import type { GatewayConfig, ReplayStoreLocation } from './config.js'
import type { Shutdown } from './shutdown.js'

export interface OpenStore {
  store: ReplayStore
  /** False while a Redis is out of reach. */
  isReady(): boolean
}

async function openRedis(url: string, shutdown: Shutdown, onError: ErrorHook): Promise<OpenStore> {
  const { Redis } = await import('ioredis')
  const settings = new URL(url).searchParams
  const client = new Redis(url, { lazyConnect: true }).on('error', (cause) =>
    onError(new Error(`Redis: ${cause.message}`, { cause })),
  )
  shutdown.add(() => client.disconnect())
  let isOpen = false
  const store = createRedisReplayStore(client, {
    trustWithoutInfo: settings.get('trustWithoutInfo') === 'true',
    waitForReplicas: settings.get('waitForReplicas') !== 'false',
    // What stops the start is thrown below, and would otherwise be told twice.
    onDegraded: onlyNoteworthy((error) => (isOpen || error.code === 'store_lost_data') && onError(error)),
  })
  try {
    await client.connect()
    await store.check()
    isOpen = true
    return { store, isReady: () => client.status === 'ready' }
  } catch (error) {
    throw invalidArgument(`Cannot use the Redis at ${new URL(url).host}: ${(error as Error).message}`)
  }
}

export async function openReplayStore(
  location: ReplayStoreLocation | 'memory',
  shutdown: Shutdown,
  onError: ErrorHook,
): Promise<OpenStore> {
  if (location === 'memory') return { store: createMemoryReplayStore(), isReady: () => true }
  if ('redisUrl' in location) return openRedis(location.redisUrl, shutdown, onError)
  const store = createSqliteReplayStore(location.file, { onDegraded: onError })
  shutdown.add(() => store.close())
  return { store, isReady: () => true }
}

/** A log that cannot be written asks for a shutdown, and closing it then throws the reason. */
export async function openLog(
  { audit, key: gatewayKey }: Pick<GatewayConfig, 'audit' | 'key'>,
  shutdown: Shutdown,
  onHead: ((head: AuditHead) => void) | undefined,
): Promise<AuditLog | undefined> {
  if (!audit) return undefined
  const key = await loadSigningKey(audit.key ?? gatewayKey)
  if (key.alg !== 'ED25519') throw invalidArgument('The audit log needs an Ed25519 key: set audit.key')
  const log = await openAuditLog(audit.file, key.privateKey, { onError: shutdown.request })
  shutdown.add(async () => {
    const head = await log.close()
    onHead?.(head)
  })
  return log
}
