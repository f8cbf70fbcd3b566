import { generateKeyPairSync } from 'node:crypto'
import { calculateJwkThumbprint } from 'jose'
import { vi } from 'vitest'
import { createMemoryReplayStore, createReceiver } from '../../../../src/index.js'
import { verifyRequest } from '../../../../src/transports/http/index.js'
import { type WebBotAuthOptions, webBotAuth } from '../../../../src/transports/http/rfc9421/index.js'

export const AGENT = 'https://agent.example'
export const DIRECTORY = `${AGENT}/.well-known/http-message-signatures-directory`
export const SHOP = 'https://shop.example'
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

/** A server that lists `AGENT`, and finds these keys in whatever directory it fetches. */
export function shop(keys: unknown[], options: WebBotAuthOptions = {}, nowMs = START_MS) {
  const clock = { nowMs }
  const fetch = vi.fn(async (_url: string) => directoryOf(keys))
  const replayCache = createMemoryReplayStore()
  const receiver = createReceiver({ id: 'shop', keys: [], replayCache, now: () => clock.nowMs })
  const schemes = [webBotAuth({ agents: [AGENT], fetch, ...options })]
  const verify = (request: Request) => verifyRequest(receiver, request, { schemes })
  async function outcome(request: Request) {
    const result = await verify(request)
    return result.ok ? result.sender : result.code
  }
  return { clock, fetch, receiver, schemes, verify, outcome }
}
