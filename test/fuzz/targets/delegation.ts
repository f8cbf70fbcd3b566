import {
  acceptGrants,
  delegateGrant,
  issueGrant,
  verifyGrant,
} from '../../../src/protocols/delegation/index.js'
import type { Target } from '../campaign.js'
import { ED25519_KEY, PUBLIC_KEY, bytesOf, now, receiverWith, senderWith, signedTarget } from './fixtures.js'

const keys = () => ({ alg: 'ED25519', publicKey: PUBLIC_KEY }) as const
const PATHS = ['/pay/7', '/pay/a/../b?next=/admin', '/pay/%C3%A9/a%20b;v=1/', '/pay/./x.json', '/pay//x']
const PATH_TOKENS = '/ .. /../ %2e %2F %25 %5c \\ ; ? # %00 /admin /pay/'.split(' ').map(bytesOf)

export async function delegationTargets(): Promise<Target[]> {
  const scopes = [{ pathGlob: '/pay/**' }, { pathGlob: '/é/v?/*', methods: ['GET', 'PUT'] }]
  const terms = { subject: 'planner', scopes, ttlMs: 60_000, maxDelegations: 2 }
  const first = await issueGrant(senderWith({ id: 'owner', key: ED25519_KEY }), terms)
  const narrower = { subject: 'planner', scopes: [{ pathGlob: '/pay/*', methods: ['GET'] }] }
  const second = await delegateGrant(senderWith({ key: ED25519_KEY }), first, narrower)
  const request = { subject: 'planner', path: '/pay/7', method: 'GET' }
  const [grants, receiver] = [acceptGrants({ roots: ['owner'], keys }), receiverWith()]

  const chain: Target = {
    name: 'grant',
    weight: 1,
    skipsCore: true,
    samples: [first, second].map(bytesOf),
    run: (input) => verifyGrant(input.toString(), { keys, roots: ['owner'], nowMs: now(), ...request }),
  }
  const path: Target = {
    name: 'grant-path',
    weight: 1,
    skipsCore: true,
    samples: PATHS.map(bytesOf),
    tokens: PATH_TOKENS,
    async run(input) {
      const result = await grants.admit(receiver, {
        ...request,
        text: first,
        path: input.toString('latin1'),
        method: 'POST',
      })
      return { ok: 'root' in result! }
    },
    judge({ ok }, input) {
      if (!ok) return false
      // A URL parser drops a space at the end, which would be escaped on the wire.
      const { pathname } = new URL(`http://host${input.toString('latin1').replaceAll(' ', '%20')}`)
      return !decodeURIComponent(pathname).startsWith('/pay/') && 'A path outside the scope was covered'
    },
  }
  return [await signedTarget(chain, ({ grant }) => grant.tokens), path]
}
