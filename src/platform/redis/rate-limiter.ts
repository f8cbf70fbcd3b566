import { SealwireError } from '../../errors.js'
import { optionChecker } from '../../internal/option-names.js'
import { describeValue, invalidArgument, requireInteger } from '../../internal/options.js'
import type { RateDecision, RateLimiterOptions } from '../../internal/rate-limiter.js'
import type { RedisClient } from './client.js'
import { Connection, type RedisOptions } from './connection.js'
import { sleep } from './node-timers.js'
import { SharedTask } from './shared-task.js'

/** @inline */
export type Rate = Pick<RateLimiterOptions, 'limit' | 'windowMs'>

/** What `createRedisRateLimiter` takes. */
export type RedisRateLimiterOptions = Rate & Pick<RedisOptions, 'keyPrefix' | 'timeoutMs' | 'onDegraded'>

/** Limits the calls of each key, with the counts in Redis. */
export interface RedisRateLimiter {
  /** Counts one call for `key`, unless it is refused. Rejects with `store_unavailable` if Redis cannot count it. */
  consume(key: string): Promise<RateDecision>
}

const checkLimiterOptions = /* @__PURE__ */ optionChecker<RedisRateLimiterOptions>({
  limit: ['requests', 'maxRequests', 'max', 'points'],
  windowMs: ['intervalMs', 'durationMs', 'duration'],
  keyPrefix: ['prefix', 'namespace'],
  timeoutMs: ['commandTimeout'],
  onDegraded: ['onError'],
})

const RECONNECT_PAUSE_MS = 300

// ARGV: the limit and the window. Reply: how long to wait, or 0 if the call was counted.
// INCR and PTTL would be shorter, but an ACL that was written for the replay store denies them.
const CONSUME = `local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)
local calls, ends = (redis.call('GET', KEYS[1]) or ''):match('^(%d+) (%d+)$')
if not calls or ends - now <= 0 then calls, ends = 0, now + ARGV[2] end
if calls - ARGV[1] >= 0 then return ends - now end
redis.call('SET', KEYS[1], string.format('%.0f %.0f', calls + 1, ends), 'PX', string.format('%.0f', ends - now))
return 0`

/** Whoever owns the connection must move it when the master changes. */
export function rateLimiterOn(connection: Connection, keyPrefix: string, rate: Rate): RedisRateLimiter {
  const limit = requireInteger('limit', rate.limit)
  const windowMs = requireInteger('windowMs', rate.windowMs, { unit: 'milliseconds' })
  /** A client keeps every unanswered command, so nothing is sent behind one that is overdue. */
  let overdue: { connectionId: unknown; error: SealwireError } | undefined

  async function count(key: string): Promise<number> {
    const connectionId = connection.connectionId(0)
    if (overdue && overdue.connectionId === connectionId) throw overdue.error
    const reply = connection.evaluate(CONSUME, [key], [String(limit), String(windowMs)])
    try {
      return Number(await connection.inTime(reply))
    } catch (error) {
      // In a Cluster, one dead master would stop the others.
      if (!connection.commands.cluster) overdue = { connectionId, error: error as SealwireError }
      void Promise.allSettled([reply]).then(() => (overdue = undefined))
      throw error
    }
  }

  return {
    async consume(key) {
      if (typeof key !== 'string') throw invalidArgument(`key must be a string, got ${describeValue(key)}`)
      try {
        const name = `${keyPrefix}${limit}/${windowMs}|${encodeURIComponent(key.toWellFormed())}`
        const retryAfterMs = await count(name)
        return retryAfterMs > 0 ? { allowed: false, retryAfterMs } : { allowed: true }
      } catch (error) {
        const cause = error as SealwireError
        connection.report(cause)
        throw new SealwireError('store_unavailable', `The call could not be counted: ${cause.message}`)
      }
    },
  }
}

/** Makes a rate limiter that counts in Redis. Nodes with the same Redis, prefix and rate share each key's count. */
export function createRedisRateLimiter(
  client: RedisClient,
  options: RedisRateLimiterOptions,
): RedisRateLimiter {
  checkLimiterOptions(options)
  const connection = new Connection(client, options ?? {}, 'sealwire:rate:')
  const limiter = rateLimiterOn(connection, connection.keyPrefix, options ?? {})
  // The client may be stuck on a former master. That of a Cluster finds the new one by itself.
  const reconnecting = new SharedTask(async () => {
    await connection.open(0).then(
      (own) => connection.substitute(own),
      () => {},
    )
    await sleep(RECONNECT_PAUSE_MS)
  })
  return {
    consume: (key) =>
      limiter.consume(key).catch((error: SealwireError) => {
        if (error.code === 'store_unavailable' && !connection.commands.cluster) void reconnecting.join()
        throw error
      }),
  }
}
