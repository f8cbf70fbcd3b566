import { createSignedFetch } from 'sealwire/http'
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

const signedFetch = createSignedFetch({ ...party('client', 'api'), recipient: 'api' })

const webhook = createWebhookVerifier({
  name: 'orders',
  secret: `whsec_${btoa('a secret that only the tests know')}`,
  replayCache: createMemoryReplayStore(),
}).handler(async (_event, request) => new Response(null, { status: (await request.json()).status }))

export default {
  fetch(request: Request) {
    const { pathname, searchParams } = new URL(request.url)
    if (pathname === '/webhook') return webhook(request)
    if (pathname === '/call')
      return signedFetch(searchParams.get('url')!, { method: 'POST', body: 'from workerd' })
    return app.fetch(request)
  },
}
