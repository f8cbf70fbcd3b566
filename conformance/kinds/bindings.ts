import { type Algorithm, createMemoryReplayStore } from 'sealwire'
import { verifyRequest, verifyResponse } from 'sealwire/http'
import { createQueueConsumer } from 'sealwire/queue'
import { createWebhookSigner, createWebhookVerifier } from 'sealwire/webhook'
import { encodeUtf8 } from '../../src/internal/utf8.js'
import { type Kinds, type Setup, fromHex, receiverOf } from '../setup.js'

interface HttpMessage {
  envelope: string
  bodyHex: string
}

interface HttpCase {
  request: HttpMessage & { method: string; target: string; contentType?: string }
  response?: HttpMessage & { status: number; location?: string }
}

interface WebhookCase {
  scheme: 'standard' | '7h3'
  alg: Algorithm
  bodyHex: string
}

const bodyOf = ({ bodyHex }: HttpMessage): Uint8Array<ArrayBuffer> | null =>
  bodyHex ? Uint8Array.from(fromHex(bodyHex)) : null

export const bindingKinds: Kinds = {
  async http({ request: asked, response: answered }: HttpCase, setup: Setup) {
    const request = new Request(`https://worker.example${asked.target}`, {
      method: asked.method,
      headers: {
        'x-7h3-envelope': asked.envelope,
        ...(asked.contentType && { 'content-type': asked.contentType }),
      },
      body: bodyOf(asked),
    })
    const received = await verifyRequest(receiverOf(setup, 'worker'), request)
    if (!received.ok) return { error: received.code }
    if (!answered) return { sender: received.sender }
    const response = new Response(bodyOf(answered), {
      status: answered.status,
      headers: {
        'x-7h3-response': answered.envelope,
        ...(answered.location && { location: answered.location }),
      },
    })
    const result = await verifyResponse(receiverOf(setup, 'planner'), response, request)
    return result.ok ? { sender: received.sender } : { error: result.code }
  },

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
