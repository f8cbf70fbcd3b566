import { getRequestListener } from '@hono/node-server'
import { linger } from '../internal/http/node-linger.js'
import { listenOnNode } from './listener.js'
import type { FetchHandler, ListenOptions, Listener } from './types.js'

/** As `listenOnNode`, for a function from `Request` to `Response`. */
export function listen(
  handler: FetchHandler,
  { overrideGlobalObjects = false, ...options }: ListenOptions,
): Promise<Listener> {
  const serve = getRequestListener(
    async (request, { incoming, outgoing }) => {
      const response = await handler(request, { remoteAddress: incoming.socket.remoteAddress })
      if (response.status >= 400) linger(incoming, outgoing)
      return response
    },
    { overrideGlobalObjects },
  )
  return listenOnNode(serve, options)
}
