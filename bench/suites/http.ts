import { createSignedFetch } from 'sealwire/http'
import type { Comparison, Contender } from '../comparison.js'
import { eventsOfSize } from '../data/samples.js'
import { startServer } from '../http/load.js'
import type { ServerKind } from '../http/server.js'
import { CONNECTIONS, TARGET, client, post, underLoad } from '../http/under-load.js'
import { sizeLabel } from '../messages.js'

function served(kind: ServerKind, bytes: number): Contender {
  const signing = kind.startsWith('sealwire') ? 'sealwire' : kind === 'jose' ? kind : 'none'
  return underLoad(() => startServer(kind), signing, bytes)
}

function fetched(kind: ServerKind, bytes: number): Contender {
  return async () => {
    const server = await startServer(kind)
    const send = kind === 'plain' ? fetch : createSignedFetch({ ...client, recipient: 'api' })
    const bodies = eventsOfSize(CONNECTIONS, bytes)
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
    context: {
      'Sealwire, requests only': served('sealwire-requests', 1024),
      'Sealwire on WebCrypto': served('sealwire-default', 1024),
    },
    target: 0.75,
  },
  {
    work: 'node:http server, 1 KiB each way, the time that the same checks add',
    ours: served('sealwire', 1024),
    peers: { jose: served('jose', 1024) },
    context: { unprotected: served('plain', 1024) },
    baseline: 'unprotected',
    target: 2,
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
