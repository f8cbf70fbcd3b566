import { SealwireError } from '../../../src/errors.js'
import {
  createSignedFetch,
  fetchHandler,
  signRequest,
  signResponse,
  verifyRequest,
  verifyResponse,
} from '../../../src/transports/http/index.js'
import { envelopeScheme } from '../../../src/transports/http/envelope-scheme.js'
import { openResponse } from '../../../src/transports/http/response-verifier.js'
import type { Target } from '../campaign.js'
import {
  TEXTS,
  bytesOf,
  chunksOf,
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

/** Three records' worth, each written after the one before has left. */
function slowBody() {
  const texts = TEXTS.slice(1)
  const body = new ReadableStream({
    async pull(controller) {
      if (texts.length === 0) return controller.close()
      await new Promise((resolve) => setTimeout(resolve, 10))
      controller.enqueue(bytesOf(texts.shift()!))
    },
  })
  return new Response(body)
}

async function streamTarget(): Promise<Target> {
  const caller = receiverWith({ id: 'planner' })
  const serve = fetchHandler({ receiver, sender: senderWith({ id: 'worker' }) }, slowBody)
  let [asked, sample] = ['', Buffer.alloc(0)]
  async function record(request: Request) {
    const response = await serve(request)
    asked = request.headers.get('x-7h3-envelope')!
    sample = Buffer.concat([
      joinLines(response.headers.get('x-7h3-response'), ''),
      Buffer.from(await response.clone().arrayBuffer()),
    ])
    return response
  }
  await createSignedFetch({ sender, receiver: caller, recipient: 'worker', fetch: record })(
    'https://worker.invalid',
  )

  async function run(input: Buffer) {
    const [records, envelope] = splitLines(input, 1)
    const body = (ReadableStream as any).from(chunksOf(records))
    const response = ifValid(() => new Response(body, { headers: { 'x-7h3-response': envelope! } }))
    const result =
      response &&
      (await envelopeScheme.checkResponse(caller, response, {
        request: { header: () => asked },
        wholeBytes: 4096,
        streamBytes: 4096,
      } as any))
    if (!result?.ok) return result
    return openResponse(caller, response!, result, { maxBytes: 4096 })
      .text()
      .then(
        (text) => ({ ...result, text }),
        (error) => (error instanceof SealwireError ? { ok: false, code: error.code } : Promise.reject(error)),
      )
  }
  return signedTarget({ name: 'http-stream', weight: 1, samples: [sample], run }, (result) => [
    headerAndBody(result),
    result.text,
  ])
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
        // A second reading of the target, since a respelling may pass.
        head: JSON.stringify([
          decodeURI(new URL(request.url).pathname.replace(/%(?![0-7][\da-f])/gi, '%25')),
          [...new URL(request.url).searchParams],
        ]),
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
    await streamTarget(),
  ]
}
