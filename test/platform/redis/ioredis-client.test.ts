import { Redis } from 'ioredis'
import { expect, onTestFinished, test } from 'vitest'
import { fromIoRedis } from '../../../src/platform/redis/ioredis-client.js'
import { freePort } from '../../support/programs.js'
import { HOST } from '../redis-server.js'

// This fails if ioredis renames `retryAttempts`, the private field that the store reads.
test('a second attempt to connect counts as reconnecting, and the first does not', async () => {
  const client: any = new Redis(await freePort(), HOST, { retryStrategy: () => 1 }).on('error', () => {})
  onTestFinished(() => client.disconnect())
  const commands = fromIoRedis(client)
  const nextAttempt = () =>
    new Promise((resolve) =>
      client.once('connecting', () => resolve([client.status, commands.isReconnecting()])),
    )
  expect(await nextAttempt()).toEqual(['connecting', false])
  expect(await nextAttempt()).toEqual(['connecting', true])
})
