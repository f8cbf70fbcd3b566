import { Hono } from 'hono'
import type { Receiver, Sender } from 'sealwire'
import { honoMiddleware, verifiedRequest } from 'sealwire/http'

export function createApp(party: { sender: Sender; receiver: Receiver }): Hono {
  return new Hono()
    .use(honoMiddleware(party))
    .post('/orders', (c) => c.json({ orderedBy: verifiedRequest(c).sender }, 201))
}
