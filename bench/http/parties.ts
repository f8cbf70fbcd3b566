import { SignJWT, type JWTPayload, jwtVerify } from 'jose'
import { hash, randomUUID } from 'node:crypto'
import {
  type CryptoProvider,
  type Receiver,
  type Sender,
  createMemoryReplayStore,
  createReceiver,
  createSender,
} from 'sealwire'
import { nodeCrypto } from 'sealwire/node'

export const SECRET = 'a secret for the HTTP benchmark only'
const KEY = { alg: 'HS256', keyId: 'k1', secret: SECRET } as const

export function party(
  id: string,
  peer: string,
  crypto: CryptoProvider = nodeCrypto,
): { sender: Sender; receiver: Receiver } {
  const keys = [{ sender: peer, ...KEY }]
  return {
    sender: createSender({ id, key: KEY, crypto }),
    receiver: createReceiver({ id, keys, crypto, replayCache: createMemoryReplayStore() }),
  }
}

// jose at its best: the key is imported once, and bodies are hashed without a trip through WebCrypto.
const joseKey = await crypto.subtle.importKey(
  'raw',
  Buffer.from(SECRET),
  { name: 'HMAC', hash: 'SHA-256' },
  false,
  ['sign', 'verify'],
)

export const digest = (body: string | Uint8Array): string => hash('sha256', body, 'base64url')

export function signJwt(claims: JWTPayload): Promise<string> {
  return new SignJWT({ ...claims, jti: randomUUID() })
    .setProtectedHeader({ alg: 'HS256', kid: 'k1' })
    .setIssuedAt()
    .setExpirationTime('1m')
    .sign(joseKey)
}

export async function verifyJwt(token: string): Promise<JWTPayload> {
  return (await jwtVerify(token, joseKey, { algorithms: ['HS256'], issuer: 'client', audience: 'api' }))
    .payload
}
