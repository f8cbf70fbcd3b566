import { type Algorithm, createMemoryReplayStore } from 'sealwire'
import { createQueueConsumer } from 'sealwire/queue'
import { type WebhookScheme, createWebhookSigner, createWebhookVerifier } from 'sealwire/webhook'
import { encodeUtf8 } from '../../src/internal/utf8.js'
import { type Kinds, type Setup, fromHex, receiverOf } from '../setup.js'

interface WebhookCase {
  scheme: 'standard' | '7h3'
  alg: Algorithm
  bodyHex: string
}

interface ProviderCase {
  scheme: WebhookScheme
  secret: string
  bodyHex: string
  headers: Record<string, string>
}

export const bindingKinds: Kinds = {
  async webhook({ scheme, alg, id, bodyHex }: WebhookCase & { id: string }, { testKeys, nowMs }: Setup) {
    const { HS256, ED25519 } = testKeys
    const key = alg === 'HS256' ? { secret: encodeUtf8(HS256.secret) } : { privateKey: ED25519.privateKey }
    const signer = createWebhookSigner({ ...key, scheme, now: () => nowMs })
    return { headers: await signer.sign({ id, body: fromHex(bodyHex) }) }
  },

  async 'receive-webhook'(
    given: WebhookCase & { headers: Record<string, string> },
    { testKeys, nowMs }: Setup,
  ) {
    const { HS256, ED25519 } = testKeys
    const key =
      given.alg === 'HS256' ? { secret: encodeUtf8(HS256.secret) } : { publicKey: ED25519.publicKey }
    const replayCache = createMemoryReplayStore()
    const verifier = createWebhookVerifier({ ...key, scheme: given.scheme, replayCache, now: () => nowMs })
    const result = await verifier.verify(fromHex(given.bodyHex), given.headers)
    return result.ok ? { timestampMs: result.timestampMs } : { error: result.code }
  },

  async 'provider-webhook'({ scheme, secret, bodyHex, headers }: ProviderCase, { nowMs }: Setup) {
    const replayCache = createMemoryReplayStore()
    const verifier = createWebhookVerifier({ scheme, secret, replayCache, now: () => nowMs })
    const result = await verifier.verify(fromHex(bodyHex), headers)
    return result.ok ? { id: result.id } : { error: result.code }
  },

  async queue({ text, topic }: { text: string; topic?: string }, setup: Setup) {
    let outcome: object | undefined
    await createQueueConsumer(receiverOf(setup, 'worker'), {
      topic,
      onMessage: (content) => void (outcome = { content }),
      onDeadLetter: ({ rejection }) => void (outcome = { error: rejection.code }),
    })(text)
    return outcome
  },
}
