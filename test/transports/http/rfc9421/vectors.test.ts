// The examples of RFC 9421 and RFC 9530.
import { describe, expect, test } from 'vitest'
import { keyFinder } from '../../../../src/binding/index.js'
import { webCrypto } from '../../../../src/index.js'
import { contentDigest } from '../../../../src/transports/http/rfc9421/content-digest.js'
import { signatureBase } from '../../../../src/transports/http/rfc9421/signature-base.js'
import { readSignatures } from '../../../../src/transports/http/rfc9421/signature-input.js'
import { verifySignature } from '../../../../src/transports/http/rfc9421/verify.js'
import { hasUpstreamVectors, readVectors } from '../../../support/vectors.js'
import { receiverWith, verdict } from './support.js'

const ALGORITHMS: Record<string, string> = {
  'hmac-sha256': 'HS256',
  ed25519: 'ED25519',
  'ecdsa-p256-sha256': 'ES256',
  'rsa-pss-sha512': 'PS512',
}

function receiverFor({ key, alg, verifyAt }: any) {
  const { d, p, q, dp, dq, qi, ...publicKey } = readVectors('rfc9421/rfc9421-keys.json')[key]
  const keys = [{ sender: 'signer', keyId: key, alg: ALGORITHMS[alg], publicKey, secret: publicKey }]
  return receiverWith({ keys, now: () => verifyAt * 1000 })
}

function toMessage({ headers, status, method, url }: any, request?: any): any {
  const field = (name: string) => new Headers(headers).get(name) ?? undefined
  if (status) return { status, field, request: request && toMessage(request) }
  const { host, pathname, search } = new URL(url)
  return { method, field, origin: { scheme: 'https', authority: host }, target: pathname + search }
}

const signatureIn = (message: any, label: string) =>
  (readSignatures(message.field) as any[]).find((one) => one.label === label)

describe.skipIf(!hasUpstreamVectors)("the RFCs' examples", () => {
  const cases = () => readVectors('rfc9421/rfc9421.json') as any[]

  test('give the same signature bases', () => {
    const valid = cases().filter(({ base }) => base)
    expect(valid.length).toBeGreaterThan(10)
    for (const { id, label, base, message: given, request } of valid) {
      const message = toMessage(given, request)
      expect(signatureBase(message, signatureIn(message, label)), id).toBe(base)
    }
  })

  test('verify or fail, in each algorithm that we have', async () => {
    const known = cases().filter(({ alg }) => alg in ALGORITHMS)
    expect(new Set(known.map(({ alg }) => alg)).size).toBe(4)
    for (const vector of known) {
      const [receiver, message] = [receiverFor(vector), toMessage(vector.message, vector.request)]
      const rules = {
        receiver,
        maxAgeMs: 60_000,
        findKey: keyFinder(receiver),
        readBody: async () => Buffer.from(vector.message.body ?? ''),
      }
      const outcome = await verifySignature(rules, message, signatureIn(message, vector.label))
      expect('envelope' in outcome, vector.id).toBe(vector.valid)
    }
  })

  test.each([
    ['B.2.1', 'binding_mismatch'],
    ['B.2.3', 'signer'],
    ['B.2.5', 'binding_mismatch'],
    ['B.2.6', 'binding_mismatch'],
  ])('%s gives %s by default, and passes if nothing is required', async (id, expected) => {
    const vector = cases().find((one) => one.id === id)
    const request = () => new Request(vector.message.url, vector.message)
    expect(await verdict(request(), {}, receiverFor(vector))).toBe(expected)
    expect(await verdict(request(), { requireOnly: [] }, receiverFor(vector))).toBe('signer')
  })

  test('give the same digests', async () => {
    for (const { body, alg, field } of readVectors('rfc9421/rfc9530.json'))
      expect(await contentDigest(webCrypto, alg, Buffer.from(body))).toBe(field)
  })
})
