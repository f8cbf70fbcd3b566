export type { RedisClient } from './client.js'
export type { RedisOptions } from './connection.js'
export {
  type RedisRateLimiter,
  type RedisRateLimiterOptions,
  createRedisRateLimiter,
} from './rate-limiter.js'
export {
  type RedisReplayStore,
  type RedisReplayStoreOptions,
  type Reservation,
  createRedisReplayStore,
} from './replay-store.js'
export {
  type RedisRevocationStore,
  type RedisRevocationStoreOptions,
  createRedisRevocationStore,
} from './revocation-store.js'
