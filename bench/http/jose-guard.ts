// The checks that Sealwire makes of a request, and its signature on a response, done with jose and a Set.
import type { JWTPayload } from 'jose'
import type { IncomingMessage, ServerResponse } from 'node:http'
import { digest, signJwt, verifyJwt } from './jwt.js'

const seen = new Set<string>()

export function readBody(message: IncomingMessage, then: (body: Buffer) => unknown): void {
  const chunks: Buffer[] = []
  message.on('data', (chunk: Buffer) => chunks.push(chunk))
  message.on('end', () => then(chunks.length === 1 ? chunks[0]! : Buffer.concat(chunks)))
}

/** Gives the claims of a request that is genuine and new. */
export async function checkWithJose(request: IncomingMessage, body: Buffer): Promise<JWTPayload | undefined> {
  const claims = await verifyJwt(request.headers.authorization!)
  const { method, target, type, sha256, jti } = claims
  const isBound =
    method === request.method && target === request.url && type === request.headers['content-type']
  if (!isBound || sha256 !== digest(body) || seen.has(jti!)) return undefined
  seen.add(jti!)
  return claims
}

export async function signWithJose(
  response: ServerResponse,
  { iss, jti }: JWTPayload,
  status: number,
  body: Buffer,
): Promise<void> {
  response.setHeader(
    'x-signature',
    await signJwt({ iss: 'api', aud: iss, re: jti, status, sha256: digest(body) }),
  )
  response.setHeader('cache-control', 'no-store')
}
