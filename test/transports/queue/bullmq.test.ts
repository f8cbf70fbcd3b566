import { Queue, Worker } from 'bullmq'
import { createQueueConsumer } from 'sealwire/queue'
import { afterAll, beforeAll, describe, expect, onTestFinished, test, vi } from 'vitest'
import { processor } from '../../../examples/brokers/bullmq.js'
import { HOST, type RedisServer, startRedis } from '../../platform/redis-server.js'
import { party } from '../../support/parties.js'
import { findProgram } from '../../support/programs.js'
import { recordingHooks } from './recording-hooks.js'
import { PATIENCE, publishSamples, signed } from './samples.js'

describe.skipIf(!findProgram('redis-server'))('on BullMQ with default settings', () => {
  let redis: RedisServer
  beforeAll(async () => void (redis = await startRedis()))
  afterAll(() => redis.stop())

  function start(name: string) {
    const connection = { host: HOST, port: redis.port }
    const { seen, hooks } = recordingHooks()
    const consume = createQueueConsumer(party('worker', 'planner').receiver, hooks)
    const queue = new Queue(name, { connection })
    const worker = new Worker(name, processor(consume), { connection })
    onTestFinished(async () => void (await Promise.all([worker.close(), queue.close()])))
    return { queue, seen }
  }

  test('jobs run once, wait until they are due, or become dead letters', async () => {
    const { queue, seen } = start('samples')
    const expectOutcomes = await publishSamples((body) => queue.add('job', body))
    await expectOutcomes(() => seen)
    await vi.waitFor(async () => {
      expect(await queue.getJobCounts()).toMatchObject({ completed: 7, delayed: 1, failed: 0 })
    }, PATIENCE)
  })

  test("BullMQ keeps the handler's result or error, and any data is read or dead-lettered", async () => {
    const { queue, seen } = start('forms')
    const bodies = [
      Buffer.from(await signed('buffer')),
      await signed('poison'),
      undefined,
      null,
      7,
      { data: [] },
    ]
    for (const body of bodies) await queue.add('job', body)
    await vi.waitFor(() => expect(seen.dead).toHaveLength(4), PATIENCE)
    expect(await queue.getJob('1')).toMatchObject({ returnvalue: 'BUFFER' })
    expect(await queue.getFailed()).toMatchObject([{ failedReason: 'poison' }])
  })
})
