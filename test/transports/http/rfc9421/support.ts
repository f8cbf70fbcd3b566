import { createHash, createHmac } from 'node:crypto'
import { createMemoryReplayStore, createReceiver } from 'sealwire'
import { verifyRequest } from 'sealwire/http'
import { rfc9421 } from 'sealwire/rfc9421'
import { SECRET } from '../../../support/parties.js'

export const NOW = 1_800_000_000_000
export const URL = 'https://api.example/orders?limit=1'
export const BODY = '{"n":1}'
export const KEY = { sender: 'client', alg: 'HS256', keyId: 'k1', secret: SECRET } as const

export const digestOf = (body: string, algorithm = 'sha256') =>
  `${algorithm.replace('sha', 'sha-')}=:${createHash(algorithm).update(body).digest('base64')}:`

export const receiverWith = (options: object = {}) =>
  createReceiver({
    id: 'api',
    keys: [KEY],
    replayCache: createMemoryReplayStore(),
    now: () => NOW,
    ...options,
  })

export const VALUES = {
  '"@method"': 'POST',
  '"@authority"': 'api.example',
  '"@path"': '/orders',
  '"@query"': '?limit=1',
  '"content-digest"': digestOf(BODY),
}

/** Signs by hand, so that a test states each line of the base. */
export function signatureOver(
  values: Record<string, string> = VALUES,
  parameters = `;created=${NOW / 1000};keyid="k1";nonce="n1"`,
  label = 'a',
  secret = SECRET,
) {
  const input = `(${Object.keys(values).join(' ')})${parameters}`
  const base = [...Object.entries(values), ['"@signature-params"', input]]
    .map((line) => line.join(': '))
    .join('\n')
  const value = createHmac('sha256', secret).update(base).digest('base64')
  return { 'signature-input': `${label}=${input}`, signature: `${label}=:${value}:` }
}

export const together = (...all: ReturnType<typeof signatureOver>[]) => ({
  'signature-input': all.map((one) => one['signature-input']).join(', '),
  signature: all.map((one) => one.signature).join(', '),
})

export const post = (headers: object, changes: object = {}) => ({
  method: 'POST',
  url: URL,
  body: BODY,
  headers: { 'content-digest': digestOf(BODY), ...headers },
  ...changes,
})

/** The sender, or the refusal's code. */
export async function verdict(request: any, options: object = {}, receiver = receiverWith()) {
  const result = await verifyRequest(receiver, request, { schemes: [rfc9421(options)] })
  return result.ok ? result.sender : result.code
}
