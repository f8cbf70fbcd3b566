import { join } from 'node:path'
import { describe, expect, onTestFinished, test, vi } from 'vitest'
import { startWorker } from '../../support/workerd.js'
import type { Seen } from './recording-hooks.js'
import { PATIENCE, publishSamples, signed } from './samples.js'

async function start() {
  const worker = await startWorker(join(import.meta.dirname, 'cloudflare-worker.ts'), {
    queueProducers: { JOBS: 'jobs' },
    queueConsumers: ['jobs'],
  })
  onTestFinished(() => worker.dispose())
  async function publish(body: any, as?: string) {
    const query = `${typeof body === 'string' ? 'text' : ''}${as ? `&as=${as}` : ''}`
    const response = await worker.dispatchFetch(`http://127.0.0.1/?${query}`, { method: 'POST', body })
    expect([response.status, await response.text()]).toEqual([200, ''])
  }
  const read = async () => (await (await worker.dispatchFetch('http://127.0.0.1/')).json()) as Seen
  return { publish, read }
}

describe('on Cloudflare Queues in workerd', () => {
  test('with default settings, jobs run once, wait until they are due, or become dead letters', async () => {
    const { publish, read } = await start()
    const expectOutcomes = await publishSamples(publish)
    await expectOutcomes(read)
  })

  test('a body of any content type survives a wait, and a job that always fails is not lost', async () => {
    const { publish, read } = await start()
    for (const as of ['bytes', 'v8']) await publish(await signed(as, { notBefore: Date.now() + 3000 }), as)
    await publish(await signed('poison'))
    await vi.waitFor(async () => {
      const { handled, dead } = await read()
      expect(handled.map(({ content }) => content).sort()).toEqual(['bytes', 'v8'])
      expect(dead).toEqual(['handler_failed'])
    }, PATIENCE)
  })
})
