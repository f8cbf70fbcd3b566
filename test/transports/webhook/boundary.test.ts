import { createMemoryReplayStore } from 'sealwire'
import { createWebhookSigner, createWebhookVerifier, generateWebhookSecret } from 'sealwire/webhook'
import { expect, test } from 'vitest'

test.each([299_999, 300_000, 300_001])('an attempt is not accepted again %i ms later', async (laterMs) => {
  let nowMs = 1_800_000_000_000
  const options = { secret: generateWebhookSecret(), now: () => nowMs }
  const verifier = createWebhookVerifier({ ...options, replayCache: createMemoryReplayStore() })
  const headers = await createWebhookSigner(options).sign({ id: 'evt_1', body: '{}' })
  expect((await verifier.verify('{}', headers)).ok).toBe(true)
  nowMs += laterMs
  expect((await verifier.verify('{}', headers)).ok).toBe(false)
})
