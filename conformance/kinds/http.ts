import { fetchHandler, verifyRequest, verifyResponse } from 'sealwire/http'
import { envelopeScheme } from '../../src/transports/http/envelope-scheme.js'
import { openResponse } from '../../src/transports/http/response-verifier.js'
import { type Kinds, type Setup, fromHex, receiverOf, toHex } from '../setup.js'

interface HttpMessage {
  envelope: string
  bodyHex: string
}

type HttpRequest = HttpMessage & { method: string; target: string; contentType?: string }
type HttpResponse = HttpMessage & { status: number; location?: string }

const NO_LIMITS = { wholeBytes: Infinity, streamBytes: Infinity }

const bodyOf = ({ bodyHex }: HttpMessage): Uint8Array<ArrayBuffer> | null =>
  bodyHex ? Uint8Array.from(fromHex(bodyHex)) : null

const hexOf = async (message: Request | Response): Promise<string> =>
  toHex(new Uint8Array(await message.arrayBuffer()))

const requestOf = (given: HttpRequest): Request =>
  new Request(`https://worker.example${given.target}`, {
    method: given.method,
    headers: {
      'x-7h3-envelope': given.envelope,
      ...(given.contentType && { 'content-type': given.contentType }),
    },
    body: bodyOf(given),
  })

const responseOf = (given: HttpResponse): Response =>
  new Response(bodyOf(given), {
    status: given.status,
    headers: { 'x-7h3-response': given.envelope, ...(given.location && { location: given.location }) },
  })

export const httpKinds: Kinds = {
  async http(given: { request: HttpRequest; response?: HttpResponse }, setup: Setup) {
    const request = requestOf(given.request)
    const received = await verifyRequest(receiverOf(setup, 'worker'), request)
    if (!received.ok) return { error: received.code }
    if (!given.response) return { sender: received.sender }
    const result = await verifyResponse(receiverOf(setup, 'planner'), responseOf(given.response), request)
    return result.ok ? { sender: received.sender } : { error: result.code }
  },

  async 'http-respelled'({ request, basePath }: { request: HttpRequest; basePath?: string }, setup: Setup) {
    const result = await verifyRequest(receiverOf(setup, 'worker'), requestOf(request), { basePath })
    return result.ok ? { method: result.method, target: result.target } : { error: result.code }
  },

  // A signed fetch would draw a nonce of its own, so this takes its steps for a recorded request.
  async 'http-stream'(given: { requestEnvelope: string; response: HttpResponse }, setup: Setup) {
    const [receiver, response] = [receiverOf(setup, 'planner'), responseOf(given.response)]
    const request = { method: 'GET', url: '', header: () => given.requestEnvelope }
    const result = await envelopeScheme.checkResponse(receiver, response, {
      request,
      recipient: 'worker',
      ...NO_LIMITS,
    })
    if (!result.ok) return { error: result.code }
    return { bodyHex: await hexOf(openResponse(receiver, response, result, { maxBytes: Infinity })) }
  },

  async 'http-upload'({ request }: { request: HttpRequest }, setup: Setup) {
    let reading: Promise<string> | undefined
    const options = { receiver: receiverOf(setup, 'worker'), signResponses: false, streamUploads: true }
    await fetchHandler(
      options,
      async (verified) => new Response(await (reading = hexOf(verified))),
    )(requestOf(request))
    return { bodyHex: await reading }
  },
}
