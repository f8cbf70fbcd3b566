import { Hono } from 'hono'
import { honoMiddleware, verifiedRequest } from 'sealwire/http'

export function honoApp(options: any) {
  const app = new Hono()
  app.onError((error, c) => (options.onError?.(error), c.text('failed', 500)))
  app.use(honoMiddleware(options))
  app.all('/echo', async (c) =>
    c.body(await c.req.arrayBuffer(), 200, { 'x-sender': verifiedRequest(c).sender }),
  )
  app.get('/status/:code', (c) => c.body(null, Number(c.req.param('code')) as any))
  app.get('/large', (c) => c.text('x'.repeat(300_000)))
  app.get('/events', (c) => c.body(new ReadableStream(), 200, { 'content-type': 'text/event-stream' }))
  app.get('/throws', () => Promise.reject(new Error('broken')))
  return app
}
