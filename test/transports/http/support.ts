import session from 'express-session'
import { once } from 'node:events'
import { createServer, request as nodeRequest } from 'node:http'
import { createSignedFetch, signRequest } from 'sealwire/http'
import { onTestFinished } from 'vitest'
import { party } from '../../support/parties.js'

export const JSON_TYPE = { 'content-type': 'application/json' }

/** Serves a listener on loopback until the test ends, and gives its origin. */
export async function listen(listener: any): Promise<string> {
  const server = createServer(listener).listen(0, '127.0.0.1')
  await once(server, 'listening')
  onTestFinished(() => {
    server.closeAllConnections()
    server.close()
  })
  return `http://127.0.0.1:${(server.address() as any).port}`
}

export const api = (options: object = {}) => party('api', 'client', options, options)

export function client(options: object = {}) {
  const side = party('client', 'api')
  return {
    ...side,
    fetch: createSignedFetch({ ...side, recipient: 'api', ...options }),
    sign: (url: string, init?: RequestInit) =>
      signRequest(side.sender, new Request(url, init), { recipient: 'api' }),
  }
}

/** Starts a request with a signed one's headers. The test writes the body, and may name another path. */
export function startRequest(signed: Request, options: object = {}) {
  const outgoing = nodeRequest(signed.url, {
    method: signed.method,
    headers: Object.fromEntries(signed.headers),
    ...options,
  })
  const answer = once(outgoing, 'response').then(async ([response]) => ({
    status: response.statusCode,
    text: Buffer.concat(await response.toArray()).toString(),
  }))
  outgoing.on('error', () => {})
  onTestFinished(() => void outgoing.destroy())
  return { outgoing, answer }
}

export const sessions = () => session({ secret: 'for a test', resave: false, saveUninitialized: true })
