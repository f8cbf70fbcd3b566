import { SignJWT, type JWTPayload, jwtVerify } from 'jose'
import { hash, randomUUID } from 'node:crypto'
import { SECRET } from '../transport-parties.js'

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
