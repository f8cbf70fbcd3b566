import { createMemoryReplayStore, createReceiver, createSender } from 'sealwire'
import { createKeyring, createWellKnownResolver, serveWellKnownKeys } from 'sealwire/keys'
import { createQueueConsumer, signQueueMessage } from 'sealwire/queue'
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
