import { createPrivateKey, sign } from 'node:crypto'
import { createMemoryReplayStore, createReceiver, createSender, generateKeyPair } from 'sealwire'
import { canonicalize } from 'sealwire/canonical'
import { delegateGrant, issueGrant, verifyGrant } from 'sealwire/delegation'

const NAMES = ['owner', 'planner', 'worker', 'eve', 'api']
const pairs = Object.fromEntries(await Promise.all(NAMES.map(async (id) => [id, await generateKeyPair()])))

export const keyOf = (id: string) => ({ sender: id, alg: 'ED25519', keyId: `${id}-1`, ...pairs[id] })
export const keys = NAMES.map(keyOf)
export const senderOf = (id: string, options: object = {}) => createSender({ id, key: keyOf(id), ...options })
export const partyOf = (id: string, options: object = {}) => ({
  sender: senderOf(id),
  receiver: createReceiver({ id, keys, replayCache: createMemoryReplayStore(), ...options }),
})

/** From owner to planner. */
export const rootGrant = (options: object = {}, issuer = 'owner') =>
  issueGrant(senderOf(issuer), {
    subject: 'planner',
    scopes: [{ pathGlob: '/orders/**', methods: ['GET', 'POST'] }],
    ttlMs: 60_000,
    maxDelegations: 1,
    ...options,
  })

/** From owner through planner to worker. */
export const workerGrant = async (options: object = {}) =>
  delegateGrant(senderOf('planner'), await rootGrant(), {
    subject: 'worker',
    scopes: [{ pathGlob: '/orders/*', methods: ['GET', 'POST'] }],
    ...options,
  })

export async function verdict(grant: any, options: object = {}) {
  const request = { subject: 'worker', path: '/orders/7', method: 'GET' }
  const result = await verifyGrant(grant, { keys, roots: ['owner'], ...request, ...options })
  return result.ok ? 'ok' : result.code
}

/** Changes the last token and signs it again, as a dishonest issuer could. */
export function resigned(grant: string, changes: object): string {
  const tokens = JSON.parse(grant)
  const token = JSON.parse(JSON.stringify({ ...tokens.pop(), ...changes, signature: undefined }))
  const der = Buffer.from(keyOf(token.issuer).privateKey, 'base64url')
  const key = createPrivateKey({ key: der, format: 'der', type: 'pkcs8' })
  const signature = sign(null, Buffer.from(canonicalize(token)), key).toString('base64url')
  return JSON.stringify([...tokens, { ...token, signature }])
}
