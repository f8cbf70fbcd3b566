import { once } from 'node:events'
import { createServer } from 'node:http'
import { getRequestListener } from '@hono/node-server'
import { withDeadline } from '../../internal/deadline.js'
import type { GatewayRuntime } from '../../mcp/index.js'
import { listenOn } from '../listen.js'

const PATH = '/mcp'
const GRACE_MS = 5000
const FLUSH_MS = 1000

export interface Listener {
  url: string
  /** Takes no more calls, lets the open ones finish for a while, and then fails them. */
  close(): Promise<void>
}

export async function listen(gateway: GatewayRuntime, host: string, port: number): Promise<Listener> {
  function route(request: Request): Response | Promise<Response> {
    if (new URL(request.url).pathname !== PATH)
      return new Response(`MCP is served at ${PATH}\n`, { status: 404 })
    // MCP's rule against DNS rebinding. Only web pages send this header.
    if (request.headers.has('origin'))
      return new Response('Web pages may not call this gateway\n', { status: 403 })
    return gateway.fetch(request)
  }
  const serve = getRequestListener(route, { overrideGlobalObjects: false })
  const server = createServer((request, response) => {
    response.once('close', () => server.listening || server.closeIdleConnections())
    void serve(request, response)
  })
  return {
    url: `http://${await listenOn(server, host, port)}${PATH}`,
    async close() {
      const closed = once(server.close(), 'close')
      const waitAtMost = (ms: number): Promise<unknown> => withDeadline(closed, ms, 'Closing').catch(() => {})
      await waitAtMost(GRACE_MS)
      await gateway.close()
      await waitAtMost(FLUSH_MS)
      server.closeAllConnections()
    },
  }
}
