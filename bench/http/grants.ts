// A client and a service whose keys two processes can both derive.
import { createPrivateKey, createPublicKey, hash } from 'node:crypto'
import { type Receiver, type Sender, createMemoryReplayStore, createReceiver, createSender } from 'sealwire'
import { acceptGrants, delegateGrant, issueGrant } from 'sealwire/delegation'
import type { VerifyRequestOptions } from 'sealwire/http'
import { nodeCrypto } from 'sealwire/node'
import { SECRET } from '../transport-parties.js'

export type Algorithm = 'HS256' | 'ED25519'

const PKCS8_PREFIX = '302e020100300506032b657004220420'
const HMAC_KEY = { alg: 'HS256', keyId: 'k0', secret: SECRET } as const

function keyOf(id: string): { alg: 'ED25519'; keyId: string; privateKey: string; publicKey: string } {
  const der = Buffer.from(PKCS8_PREFIX + hash('sha256', id), 'hex')
  const publicKey = createPublicKey(createPrivateKey({ key: der, format: 'der', type: 'pkcs8' }))
    .export({ format: 'der', type: 'spki' })
    .toString('base64url')
  return { alg: 'ED25519', keyId: id, privateKey: der.toString('base64url'), publicKey }
}

export const senderOf = (id: string, alg: Algorithm = 'ED25519'): Sender =>
  createSender({ id, key: alg === 'HS256' ? HMAC_KEY : keyOf(id), crypto: nodeCrypto })

const [owner, planner] = [senderOf('owner'), senderOf('planner')]

/** Two tokens: from owner through planner to client. */
export async function makeGrant(): Promise<string> {
  const terms = { subject: 'planner', scopes: [{ pathGlob: '/**' }], ttlMs: 3_600_000, maxDelegations: 1 }
  const scopes = [{ pathGlob: '/calls*', methods: ['POST'] }]
  return delegateGrant(planner, await issueGrant(owner, terms), {
    subject: 'client',
    scopes,
  })
}

export function service(takesGrants: boolean): VerifyRequestOptions & { receiver: Receiver } {
  const keys = [
    { sender: 'client', ...HMAC_KEY },
    ...['owner', 'planner', 'client'].map((sender) => ({ sender, ...keyOf(sender) })),
  ]
  return {
    receiver: createReceiver({ id: 'api', keys, crypto: nodeCrypto, replayCache: createMemoryReplayStore() }),
    grants: takesGrants ? acceptGrants({ roots: ['owner'] }) : undefined,
  }
}
