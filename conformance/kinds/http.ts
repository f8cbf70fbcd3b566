import { verifyRequest, verifyResponse } from 'sealwire/http'
import { type Kinds, type Setup, fromHex, receiverOf } from '../setup.js'

interface HttpMessage {
  envelope: string
  bodyHex: string
}

interface HttpCase {
  request: HttpMessage & { method: string; target: string; contentType?: string }
  response?: HttpMessage & { status: number; location?: string }
}

const bodyOf = ({ bodyHex }: HttpMessage): Uint8Array<ArrayBuffer> | null =>
  bodyHex ? Uint8Array.from(fromHex(bodyHex)) : null

export const httpKinds: Kinds = {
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
}
