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

export interface RedisRevocationStoreOptions extends RedisOptions, RevocationCacheOptions {}

export interface RedisRevocationStore extends RevocationStore {
  /** For start-up and health checks: rejects if Redis does not answer, or says that it evicts. */
  check(): Promise<void>
}

// One hash for each sender: `version`, and for each revocation the field `<fingerprint>:<keyId>` with its end.
const VERSION = '1'
/** The hashes have no expiry, so the `volatile-` policies leave them alone. */
const EVICTION_OF_ANY_KEY = /^allkeys-/

const READ = `return redis.call('HGETALL', KEYS[1])`
const WRITE = `redis.call('HSETNX', KEYS[1], 'version', '${VERSION}')
local version, held = unpack(redis.call('HMGET', KEYS[1], 'version', ARGV[1]))
if version == '${VERSION}' and tonumber(held or 0) < tonumber(ARGV[2]) then
  redis.call('HSET', KEYS[1], ARGV[1], ARGV[2])
end
return version`

const checkStoreOptions = /* @__PURE__ */ optionChecker<RedisRevocationStoreOptions>({
  keyPrefix: ['prefix', 'namespace'],
  timeoutMs: ['commandTimeout'],
  onDegraded: ['onError'],
  cacheMs: ['cacheTtlMs', 'ttlMs'],
  now: ['clock'],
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

/** Revocations for a fleet. Reads are cached, and reject when Redis cannot be asked. */
export function createRedisRevocationStore(
  client: RedisClient,
  options: RedisRevocationStoreOptions = {},
): RedisRevocationStore {
  checkStoreOptions(options)
  const connection = new Connection(client, options, 'sealwire:revoked:', EVICTION_OF_ANY_KEY)
  const run = (script: string, sender: string, ...values: string[]): Promise<unknown> =>
    connection.run(script, [connection.keyPrefix + encodeURIComponent(sender)], values)
  const store = createSharedRevocationStore(
    {
      read: async (sender) => toRevocations((await run(READ, sender)) as unknown[]),
      write: async (sender, { keyId, fingerprint, untilMs }) =>
        requireVersion(await run(WRITE, sender, `${fingerprint}:${keyId}`, String(untilMs))),
    },
    options,
    connection.timeoutMs,
  )
  return { ...store, check: () => connection.check() }
}
