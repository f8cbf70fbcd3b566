// Our other servers also answer before they have read a body. Behind nginx, that answer must not become a 502.
import { getRequestListener } from '@hono/node-server'
import { createMemoryReplayStore } from 'sealwire'
import { serveFetch } from 'sealwire/gateway'
import { createWebhookVerifier, generateWebhookSecret } from 'sealwire/webhook'
import { expect, onTestFinished, test } from 'vitest'
import { nginxPath, startNginx } from '../../support/nginx.js'
import { listen } from './support.js'

const webhooks = () =>
  createWebhookVerifier({
    name: 'hooks',
    secret: generateWebhookSecret(),
    replayCache: createMemoryReplayStore(),
  })

const SERVERS = {
  "a webhook's nodeHandler": () => listen(webhooks().nodeHandler(() => {})),
  "a webhook's handler": () =>
    listen(
      getRequestListener(
        webhooks().handler(() => {}),
        { overrideGlobalObjects: false },
      ),
    ),
  async 'the listener of the gateway and the vault'() {
    const listener = await serveFetch(
      () => Response.json({}, { status: 413, headers: { connection: 'close' } }),
      {
        host: '127.0.0.1',
        port: 0,
      },
    )
    onTestFinished(() => listener.close())
    return listener.origin
  },
}

test.skipIf(!nginxPath).each(Object.entries(SERVERS))('%s gets its 413 through nginx', async (_, start) => {
  const origin = await startNginx(`client_max_body_size 0; location / { proxy_pass ${await start()}; }`)
  for (let round = 0; round < 8; round++)
    expect((await fetch(origin, { method: 'POST', body: Buffer.alloc(12 * 2 ** 20) })).status).toBe(413)
})
