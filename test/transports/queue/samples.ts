import { signQueueMessage } from 'sealwire/queue'
import { expect, vi } from 'vitest'
import { SECRET, party } from '../../support/parties.js'
import type { Seen } from './recording-hooks.js'
import { DAY } from './support.js'

export const PATIENCE = { timeout: 90_000, interval: 100 }

export const signed = (content: string, fields: object = {}, senderOptions: object = {}): Promise<any> =>
  signQueueMessage(party('planner', 'worker', senderOptions).sender, {
    recipient: 'worker',
    content,
    ...fields,
  })

/** Publishes jobs that every broker must bring to the same end, and gives the function that waits for that end. */
export async function publishSamples(publish: (body: any) => Promise<unknown>) {
  const notBefore = Date.now() + 2000
  const forger = { key: { alg: 'HS256', keyId: 'k1', secret: `${SECRET}!` } }
  const binary = await signed('binary')
  const bodies = [
    await signed('next month', { notBefore: Date.now() + 30 * DAY }),
    await signed('delayed', { notBefore }),
    await signed('fast clock', {}, { now: () => Date.now() + 32_000 }),
    await signed('forged', { notBefore: notBefore + DAY }, forger),
    await signed('json', {}, { format: 'json' }),
    'junk',
    binary,
    binary,
  ]
  for (const body of bodies) await publish(body)

  return (read: () => Seen | Promise<Seen>) =>
    vi.waitFor(async () => {
      const { handled, dead } = await read()
      expect(handled.map(({ content }) => content).sort()).toEqual([
        'binary',
        'delayed',
        'fast clock',
        'json',
      ])
      expect(dead.toSorted()).toEqual(['bad_signature', 'malformed'])
      expect(handled.find(({ content }) => content === 'delayed')!.atMs).toBeGreaterThanOrEqual(notBefore)
    }, PATIENCE)
}
