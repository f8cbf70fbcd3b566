import { once } from 'node:events'
import { type IncomingMessage, type Server, type ServerResponse, createServer } from 'node:http'
import { type AddressInfo, isIPv6 } from 'node:net'
import { withDeadline } from '../internal/deadline.js'
import { invalidArgument } from '../internal/options.js'
import { systemReason } from '../internal/node-files.js'
import type { ListenOptions, Listener } from './types.js'

const DEFAULT_DRAIN_MS = 5000
/** How long the answers from `failOpenRequests` get to reach their callers. */
const FLUSH_MS = 1000
/** Longer than the usual minute of a load balancer, which could otherwise reuse a connection just as we close it. */
const KEEP_ALIVE_MS = 75_000

async function createHttpsServer({ cert, key }: { cert: string; key: string }): Promise<Server> {
  const https = await import('node:https')
  try {
    return https.createServer({ cert, key })
  } catch (error) {
    throw invalidArgument(`tls must be a matching pair in PEM: ${(error as Error).message}`)
  }
}

export interface NodeListenOptions extends Omit<ListenOptions, 'overrideGlobalObjects'> {
  /** How long open requests may go on after `close`. */
  drainMs?: number
  /** Runs at the end of that time, so that callers get an answer and not a cut connection. */
  failOpenRequests?: () => unknown
  /** Keeps idle connections open for longer than a load balancer does. */
  isBehindBalancer?: boolean
}

export async function listenOnNode(
  serve: (request: IncomingMessage, response: ServerResponse) => unknown,
  { host, port, tls, drainMs = DEFAULT_DRAIN_MS, isBehindBalancer, failOpenRequests }: NodeListenOptions,
): Promise<Listener> {
  const server = tls ? await createHttpsServer(tls) : createServer()
  if (isBehindBalancer) server.keepAliveTimeout = KEEP_ALIVE_MS
  server.on('request', (request, response) => {
    // During a shutdown, a kept-alive connection would otherwise stay for the whole drain time.
    response.once('close', () => server.listening || server.closeIdleConnections())
    void serve(request, response)
  })
  try {
    await once(server.listen(port, host), 'listening')
  } catch (error) {
    throw invalidArgument(`Cannot listen on ${host} port ${port}: ${systemReason(error)}`)
  }

  async function close(): Promise<void> {
    const closed = once(server.close(), 'close')
    const waitAtMost = (ms: number): Promise<unknown> => withDeadline(closed, ms, 'Closing').catch(() => {})
    await waitAtMost(drainMs)
    if (failOpenRequests) {
      await failOpenRequests()
      await waitAtMost(FLUSH_MS)
    }
    server.closeAllConnections()
  }

  const authority = `${isIPv6(host) ? `[${host}]` : host}:${(server.address() as AddressInfo).port}`
  let closing: Promise<void> | undefined
  return { origin: `${tls ? 'https' : 'http'}://${authority}`, close: () => (closing ??= close()) }
}
