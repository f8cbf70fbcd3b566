// Nodes of both releases on one Redis, as during a rolling upgrade.
import { describe, expect, test } from 'vitest'
import { newLease } from '../platform/fixtures.js'
import { startRedis } from '../platform/redis-server.js'
import { clientOf, dated, stopAfterTest } from '../platform/redis/nodes.js'
import { findProgram } from '../support/programs.js'
import { type Release, describeBothWays } from './releases.js'

const PATIENT = { timeoutMs: 30_000 }

describe.skipIf(!findProgram('redis-server'))('Redis', () =>
  describeBothWays('one Redis for both releases', (from, to) => {
    test("each sees the other's claims, leases and revocations", async () => {
      const server = stopAfterTest(await startRedis())
      async function open(release: Release) {
        const [redis, client] = [await release.load('sealwire/redis'), await clientOf('ioredis', server.port)]
        return [
          redis.createRedisReplayStore(client, PATIENT),
          redis.createRedisRevocationStore(client, PATIENT),
        ]
      }
      const [[first, revoker], [second, reader]] = [await open(from), await open(to)]
      const [message, job, lease] = [dated(), dated(), newLease()]
      const claim = (store: any, entry: any, held?: any) => store.claim(entry, Date.now(), held)

      expect([await claim(first, message), await claim(second, message)]).toEqual(['claimed', 'replayed'])
      expect([await claim(first, job, lease), await claim(second, job)]).toEqual(['claimed', 'leased'])
      await first.commit(job, Date.now(), lease)
      expect(await claim(second, job, newLease())).toBe('replayed')
      expect(await claim(second, dated({ timestampMs: Date.now() - 300_000 }))).toBe('claimed')
      await revoker.revoke('planner', 'k1')
      expect(await reader.isRevoked('planner', 'k1')).toBe(true)
    })
  }),
)
