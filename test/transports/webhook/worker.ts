import { createMemoryReplayStore } from 'sealwire'
import { type WebhookScheme, createWebhookVerifier } from 'sealwire/webhook'
import { SECRETS } from './secrets.js'

const replayCache = createMemoryReplayStore()
const routes = Object.fromEntries(
  Object.entries(SECRETS).map(([scheme, secret]) => [
    `/${scheme}`,
    createWebhookVerifier({ name: 'orders', scheme: scheme as WebhookScheme, secret, replayCache }).handler(
      async (_event, request) => {
        if (request.headers.has('x-fail')) return new Response('failed', { status: 500 })
        return new Response('handled')
      },
    ),
  ]),
)

export default { fetch: (request: Request) => routes[new URL(request.url).pathname]!(request) }
