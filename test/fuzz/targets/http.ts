import {
  signRequest,
  signResponse,
  verifyRequest,
  verifyResponse,
} from '../../../src/transports/http/index.js'
import type { Target } from '../campaign.js'
import {
  TEXTS,
  headerAndBody,
  joinLines,
  receiverWith,
  senderWith,
  signedTarget,
  splitLines,
} from './fixtures.js'

const sender = senderWith()
const receiver = receiverWith()

/** What the platform itself refuses to build never reaches Sealwire. */
function ifValid<T>(build: () => T): T | undefined {
  try {
    return build()
  } catch {
    return undefined
  }
}

export async function httpTargets(): Promise<Target[]> {
  const origin = 'https://worker.invalid'
  const post = (body: string) => new Request(`${origin}/orders?page=2`, { method: 'POST', body })
  const requests = await Promise.all(
    TEXTS.map((body) => signRequest(sender, post(body), { recipient: 'worker' })),
  )
  const verified: any = await verifyRequest(receiver, requests[1]!.clone())
  const responses = await Promise.all(
    TEXTS.map((body) => signResponse(senderWith({ id: 'worker' }), new Response(body), verified)),
  )
  const caller = receiverWith({ id: 'planner' })
  const sampleOf = (header: string, head: string) => (message: Request | Response, index: number) =>
    joinLines(message.headers.get(header), message.headers.get('content-type'), head, TEXTS[index]!)

  async function runRequest(input: Buffer) {
    const [body, envelope, type, path] = splitLines(input, 3)
    const headers = { 'x-7h3-envelope': envelope!, 'content-type': type! }
    const request = ifValid(() => new Request(`${origin}/${path}`, { method: 'POST', headers, body }))
    return (
      request && {
        ...(await verifyRequest(receiver, request)),
        head: request.url.split('#')[0]!.replace(/\?$/, ''),
      }
    )
  }
  async function runResponse(input: Buffer) {
    const [body, envelope, type, status] = splitLines(input, 3)
    const headers = { 'x-7h3-response': envelope!, 'content-type': type! }
    const response = ifValid(() => new Response(body, { status: Number(status), headers }))
    return response && { ...(await verifyResponse(caller, response, requests[1]!)), head: response.status }
  }
  const signedPart = (result: any) => [headerAndBody(result), result.body, result.head]
  return [
    await signedTarget(
      {
        name: 'http-request',
        weight: 0.5,
        samples: requests.map(sampleOf('x-7h3-envelope', 'orders?page=2')),
        run: runRequest,
      },
      signedPart,
    ),
    await signedTarget(
      {
        name: 'http-response',
        weight: 0.5,
        samples: responses.map(sampleOf('x-7h3-response', '200')),
        run: runResponse,
      },
      signedPart,
    ),
  ]
}
