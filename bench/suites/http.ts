import { createSignedFetch, signRequest } from 'sealwire/http'
import type { Comparison, Contender } from '../comparison.js'
import { openSocket, sendAll, serialise, startServer } from '../http/load.js'
import { digest, party, signJwt } from '../http/parties.js'
import type { ServerKind } from '../http/server.js'
import { sizeLabel, toolCalls } from '../messages.js'

const CONNECTIONS = 32
const TARGET = '/calls?trace=1'
const TYPE = 'application/json'
const client = party('client', 'api')
const post = (body: string): RequestInit => ({ method: 'POST', headers: { 'content-type': TYPE }, body })

async function headersFor(kind: ServerKind, url: URL, body: string): Promise<Headers> {
  const request = new Request(url, post(body))
  if (kind.startsWith('sealwire'))
    return (await signRequest(client.sender, request, { recipient: 'api' })).headers
  if (kind === 'jose') {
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
function served(kind: ServerKind, bytes: number): Contender {
  return async () => {
    const server = await startServer(kind)
    const url = new URL(`http://127.0.0.1:${server.port}${TARGET}`)
    const sockets = await Promise.all(Array.from({ length: CONNECTIONS }, () => openSocket(server.port)))
    const bodies = toolCalls(bytes > 1024 ? 64 : 1000, bytes)
    let queue: Buffer[] = []
    return {
      operations: bodies.length,
      async prepare() {
        queue = await Promise.all(
          bodies.map(async (body) => serialise(url, await headersFor(kind, url, body), body)),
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

function fetched(kind: ServerKind, bytes: number): Contender {
  return async () => {
    const server = await startServer(kind)
    const send = kind === 'plain' ? fetch : createSignedFetch({ ...client, recipient: 'api' })
    const bodies = toolCalls(CONNECTIONS, bytes)
    async function call(body: string): Promise<void> {
      const response = await send(`http://127.0.0.1:${server.port}${TARGET}`, post(body))
      if ((await response.text()) !== body) throw new Error('The server sent another body')
    }
    return { operations: bodies.length, run: () => Promise.all(bodies.map(call)), close: server.stop }
  }
}

const comparisons: Comparison[] = [
  {
    work: 'node:http server, 1 KiB each way, against no protection',
    ours: served('sealwire', 1024),
    peers: { unprotected: served('plain', 1024) },
    context: { 'Sealwire, requests only': served('sealwire-requests', 1024) },
    target: 0.75,
  },
  {
    work: 'node:http server, 1 KiB each way, against the same checks',
    ours: served('sealwire', 1024),
    peers: { jose: served('jose', 1024) },
    target: 1,
  },
  {
    work: 'node:http server, 64 KiB each way',
    ours: served('sealwire', 65_536),
    peers: { jose: served('jose', 65_536) },
    context: { unprotected: served('plain', 65_536) },
  },
  ...(['express', 'hono'] as const).map((framework) => ({
    work: `${framework} server, 1 KiB each way`,
    ours: served(`sealwire-${framework}`, 1024),
    peers: { unprotected: served(`plain-${framework}`, 1024) },
  })),
  ...[1024, 65_536].map((bytes) => ({
    work: `signed fetch, round trip of ${sizeLabel(bytes)}`,
    ours: fetched('sealwire', bytes),
    peers: { unprotected: fetched('plain', bytes) },
  })),
]

export default comparisons
