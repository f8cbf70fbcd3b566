import { Queue } from 'bullmq'
import { expect, onTestFinished, test } from 'vitest'
import { HOST, startRedis } from '../platform/redis-server.js'
import { stopAfterTest } from '../platform/redis/nodes.js'
import { findProgram } from '../support/programs.js'
import { PATIENCE, openRecipe } from './follow-page.js'

test.skipIf(!findProgram('redis-server'))(
  'the BullMQ recipe runs a job once, and refuses one that was changed',
  async () => {
    const { port } = stopAfterTest(await startRedis())
    const recipe = openRecipe('bullmq', { 6379: port })
    await recipe.follow()

    const queue = new Queue<string>('reports', { connection: { host: HOST, port } })
    onTestFinished(() => queue.close())
    const { data } = (await queue.getJob('1'))!
    await queue.add('job', data)
    await queue.add('job', data.replace('report 7', 'report 8'))
    await expect.poll(() => queue.getCompletedCount(), PATIENCE).toBe(3)
    await expect.poll(recipe.log, PATIENCE).toBe('ready\nplanner asks for report 7\nrefused: bad_signature\n')
  },
)
