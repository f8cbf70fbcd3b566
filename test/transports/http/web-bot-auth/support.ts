import { generateKeyPairSync } from 'node:crypto'
import { calculateJwkThumbprint } from 'jose'

export const AGENT = 'https://agent.example'
export const DIRECTORY = `${AGENT}/.well-known/http-message-signatures-directory`
export const START_MS = 1_800_000_000_000

export async function agentKey(alg: 'ED25519' | 'ES256' = 'ED25519') {
  const pair =
    alg === 'ES256' ? generateKeyPairSync('ec', { namedCurve: 'P-256' }) : generateKeyPairSync('ed25519')
  const publicKey = pair.publicKey.export({ format: 'jwk' })
  const privateKey = pair.privateKey.export({ format: 'jwk' })
  return { alg, publicKey, privateKey, keyId: await calculateJwkThumbprint(publicKey) }
}

export const directoryOf = (keys: unknown[], headers: Record<string, string> = {}) =>
  Response.json({ keys }, { headers })
