import { signRequest } from 'sealwire/http'
import type { Contender } from '../comparison.js'
import { eventsOfSize } from '../data/samples.js'
import { party } from '../transport-parties.js'
import { type RunningServer, openSocket, sendAll, serialise } from './load.js'
import { digest, signJwt } from './jwt.js'

type Signing = 'sealwire' | 'jose' | 'none' | ((request: Request) => Promise<Request>)

export const CONNECTIONS = 32
export const TARGET = '/calls?trace=1'
const TYPE = 'application/json'
export const client = party('client', 'api')
export const post = (body: string): RequestInit => ({
  method: 'POST',
  headers: { 'content-type': TYPE },
  body,
})

async function headersFor(signing: Signing, url: URL, body: string): Promise<Headers> {
  const request = new Request(url, post(body))
  if (typeof signing === 'function') return (await signing(request)).headers
  if (signing === 'sealwire') return (await signRequest(client.sender, request, { recipient: 'api' })).headers
  if (signing === 'jose') {
    const claims = {
      iss: 'client',
      aud: 'api',
      method: 'POST',
      target: TARGET,
      type: TYPE,
      sha256: digest(body),
    }
    request.headers.set('authorization', await signJwt(claims))
  }
  return request.headers
}

/** Requests are signed before the clock starts, so the time is the server's. */
export function underLoad(start: () => Promise<RunningServer>, signing: Signing, bytes: number): Contender {
  return async () => {
    const server = await start()
    const url = new URL(`http://127.0.0.1:${server.port}${TARGET}`)
    const sockets = await Promise.all(Array.from({ length: CONNECTIONS }, () => openSocket(server.port)))
    const bodies = eventsOfSize(bytes > 1024 ? 64 : 1000, bytes)
    let queue: Buffer[] = []
    return {
      operations: bodies.length,
      async prepare() {
        queue = await Promise.all(
          bodies.map(async (body) => serialise(url, await headersFor(signing, url, body), body)),
        )
        // Or collecting all those requests would compete with the server for the processor.
        globalThis.gc?.()
      },
      run: () => Promise.all(sockets.map((socket) => sendAll(socket, queue, bytes))),
      close() {
        for (const socket of sockets) socket.destroy()
        server.stop()
      },
    }
  }
}
