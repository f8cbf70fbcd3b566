import { createSignedFetch, fetchHandler, verifiedRequest } from 'sealwire/http'
import { createWebhookVerifier } from 'sealwire/webhook'
import { createMemoryReplayStore } from 'sealwire'
import { party } from '../../support/parties.js'
import { honoApp } from './hono-app.js'

const app = honoApp(party('api', 'client'))
const GZIP = { headers: { 'content-encoding': 'gzip' } }
app.get('/gzip-by-runtime', () => new Response('squeezed', GZIP))
app.get('/gzip-by-handler', () => {
  const body = new Response('squeezed').body!.pipeThrough(new CompressionStream('gzip'))
  return new Response(body, { ...GZIP, encodeBody: 'manual' } as ResponseInit)
})
app.post('/moved', (c) => c.redirect('/echo', 307))

const signedFetch = createSignedFetch({ ...party('client', 'api'), recipient: 'api', streamUploads: true })

const webhook = createWebhookVerifier({
  name: 'orders',
  secret: `whsec_${btoa('a secret that only the tests know')}`,
  replayCache: createMemoryReplayStore(),
}).handler(async (_event, request) => new Response(null, { status: (await request.json()).status }))

/** Sends one line, and the next when it is asked for `/more`. */
function lines(init?: ResponseInit, encode = (body: ReadableStream) => body) {
  const bytes = (text: string) => new TextEncoder().encode(text)
  wantsMore = false
  const body = new ReadableStream({
    async start(controller) {
      controller.enqueue(bytes('one\n'))
      while (!wantsMore) await new Promise((resolve) => setTimeout(resolve, 5))
      controller.enqueue(bytes('two\n'))
      controller.close()
    },
  })
  return new Response(encode(body), init)
}
let wantsMore = false
app.get('/lines', () => lines({ headers: { 'content-type': 'text/event-stream' } }))
app.get('/lines-gzip-by-runtime', () => lines(GZIP))
app.get('/lines-gzip-by-handler', () =>
  lines({ ...GZIP, encodeBody: 'manual' } as ResponseInit, (body) =>
    body.pipeThrough(new CompressionStream('gzip')),
  ),
)
app.get('/more', (c) => ((wantsMore = true), c.body(null)))

const plain = fetchHandler({ ...party('api', 'client'), streamUploads: true }, async (request, env: any) =>
  Response.json([verifiedRequest(request).sender, (await request.arrayBuffer()).byteLength, env.NAME]),
)

export default {
  fetch(request: Request, env: unknown) {
    const { pathname, searchParams } = new URL(request.url)
    if (pathname === '/webhook') return webhook(request)
    if (pathname === '/plain') return plain(request, env)
    if (pathname === '/relay')
      return signedFetch(searchParams.get('url')!, { method: 'POST', body: request.body })
    if (pathname === '/call')
      return signedFetch(searchParams.get('url')!, { method: 'POST', body: 'from workerd' })
    return app.fetch(request)
  },
}
