// Each row sets a request whose chain was verified before against the same request to a service without grants.
import { signHeaders, signRequest, verifyRequest } from 'sealwire/http'
import type { Comparison, Contender } from '../comparison.js'
import { eventsOfSize } from '../data/samples.js'
import { type Algorithm, makeGrant, senderOf, service } from '../http/grants.js'
import { startServer } from '../http/load.js'
import { TARGET, underLoad } from '../http/under-load.js'

const COUNT = 256
const grant = await makeGrant()

function verifying(alg: Algorithm, shown: string | undefined): Contender {
  return () => {
    const { receiver, ...options } = service(shown !== undefined)
    const sender = senderOf('client', alg)
    async function signed(body: string): Promise<Parameters<typeof signHeaders>[1]> {
      const headers = { 'content-type': 'application/json' }
      const request = {
        method: 'POST',
        url: `https://api.example${TARGET}`,
        headers,
        body: Buffer.from(body),
      }
      const added = await signHeaders(sender, request, { recipient: 'api', grant: shown })
      // Each header is a new, flat string, as a server's parser gives it.
      return { ...request, headers: JSON.parse(JSON.stringify({ ...headers, ...added })) as typeof added }
    }
    let requests: Awaited<ReturnType<typeof signed>>[] = []
    return {
      operations: COUNT,
      prepare: async () => (requests = await Promise.all(eventsOfSize(COUNT, 1024).map(signed))),
      async run() {
        for (const request of requests)
          if (!(await verifyRequest(receiver, request, options)).ok) throw new Error('Refused')
      },
    }
  }
}

function served(alg: Algorithm, shown: string | undefined): Contender {
  const sender = senderOf('client', alg)
  const sign = (request: Request): Promise<Request> =>
    signRequest(sender, request, { recipient: 'api', grant: shown })
  return underLoad(() => startServer(shown ? 'grants' : 'no-grants'), sign, 1024)
}

const comparisons: Comparison[] = Object.entries({
  verifyRequest: verifying,
  'node:http server': served,
}).flatMap(([name, contender]) =>
  (['HS256', 'ED25519'] as const).map((alg) => ({
    work: `${name} with a known grant of two tokens, ${alg}, 1 KiB`,
    ours: contender(alg, grant),
    peers: { 'no grant': contender(alg, undefined) },
    target: 0.9,
  })),
)

export default comparisons
