import { createMemoryReplayStore, createReceiver, createSender } from 'sealwire'
import {
  createKeyring,
  createWellKnownKeys,
  createWellKnownResolver,
  serveWellKnownKeys,
} from 'sealwire/keys'
import { createQueueConsumer, signQueueMessage } from 'sealwire/queue'
import { createTestClock } from 'sealwire/testing'
import { expect, test } from 'vitest'

test('"revoke, then rotate" loses no job that the new key signs', async () => {
  const id = 'planner@example.com'
  let laterMs = 0
  const now = () => Date.now() + laterMs
  const keyring = createKeyring([], { now })
  await keyring.rotate(id)
  // The document is served in this process, so nothing is fetched.
  const serve = serveWellKnownKeys(keyring, [id])
  const fetch = async (url: string) => (await serve(new Request(url)))!
  const keys = createWellKnownResolver({ hosts: ['example.com'], fetch, now })
  const receiver = createReceiver({ id: 'worker', keys, now, replayCache: createMemoryReplayStore() })
  const consume = createQueueConsumer(receiver, { onMessage() {}, onDeadLetter() {} })
  const sender = createSender({ id, key: keyring, now })
  const sign = () => signQueueMessage(sender, { recipient: 'worker', content: 'job' })
  expect((await consume(await sign())).status).toBe('handled')

  keyring.revoke(id, keyring.records(id)[0]!.keyId)
  await keyring.rotate(id)
  const body = await sign()
  let outcome = await consume(body)
  for (let retries = 0; outcome.status === 'retry' && retries < 2; retries++) {
    laterMs += outcome.retryAfterMs
    outcome = await consume(body)
  }
  expect(outcome.status).toBe('handled')
})

test.each(['keyring', 'discovery'])(
  'a rotation strands no delayed job, and a revocation stops it (%s)',
  async (source) => {
    const { now, advance } = createTestClock()
    const id = 'planner@example.com'
    const keyring = createKeyring([], { now })
    const { keyId } = await keyring.rotate(id)
    const fetch = async () => Response.json(await createWellKnownKeys(keyring, [id]))
    const keys =
      source === 'keyring' ? keyring.resolve : createWellKnownResolver({ hosts: ['example.com'], fetch, now })
    const receiver = createReceiver({ id: 'worker', keys, replayCache: createMemoryReplayStore(), now })
    const consume = createQueueConsumer(receiver, { onMessage() {}, onDeadLetter() {} })
    const sender = createSender({ id, key: keyring, now })
    const job = { recipient: 'worker', content: 'later', notBefore: now() + 30 * 86_400_000 }
    const [first, second] = [await signQueueMessage(sender, job), await signQueueMessage(sender, job)]

    const ordinary = await signQueueMessage(sender, { recipient: 'worker', content: 'now' })

    for (let day = 0; day < 30; day++) {
      advance(86_400_000)
      await keyring.rotate(id)
    }
    expect(await consume(first)).toMatchObject({ status: 'handled' })
    expect(await consume(ordinary)).toMatchObject({ status: 'dead_letter' })
    expect(await consume.recover(ordinary)).toMatchObject({ status: 'handled', mayBeRepeat: true })
    keyring.revoke(id, keyId)
    advance(20 * 60_000)
    expect(await consume(second)).toMatchObject({ status: 'dead_letter', rejection: { code: 'unknown_key' } })
  },
)
