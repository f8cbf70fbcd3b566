// Takes a signed task from 'planner' and answers with a signed result, once, whichever isolate it reaches.
// A task with the capability 'revoke' retires the key that signed it, as is right once a key has leaked.
import { env } from 'cloudflare:workers'
import { createReceiver, createSender } from 'sealwire'
import { createDurableReplayStore, createDurableRevocationStore } from 'sealwire/cloudflare'
import { withRevocationCheck } from 'sealwire/keys'

export { ReplayObject, RevocationObject } from 'sealwire/cloudflare'

const key = { alg: 'HS256', keyId: 'k1', secret: env.PEER_SECRET } as const
const revocations = createDurableRevocationStore(env.REVOCATION)
const sender = createSender({ id: 'worker', key })
const receiver = createReceiver({
  id: 'worker',
  keys: withRevocationCheck([{ sender: 'planner', ...key }], revocations),
  replayCache: createDurableReplayStore(env.REPLAY),
})

const MAX_BYTES = 1_048_576

export default {
  async fetch(request: Request): Promise<Response> {
    if (request.method !== 'POST') return new Response(null, { status: 405, headers: { allow: 'POST' } })
    const length = request.headers.get('content-length')
    if (length === null) return new Response(null, { status: 411 })
    if (Number(length) > MAX_BYTES) return new Response(null, { status: 413 })

    const result = await receiver.receive(new Uint8Array(await request.arrayBuffer()))
    if (!result.ok) return Response.json({ code: result.code }, { status: result.retryable ? 503 : 401 })

    const { header, body } = result.envelope
    if (body.capability === 'revoke') await revocations.revoke(header.sender, key.keyId, { key })
    return new Response(
      await sender.sign({
        recipient: header.sender,
        intent: 'RESULT',
        content: body.content.toUpperCase(),
        correlationId: header.messageId,
      }),
    )
  },
}
