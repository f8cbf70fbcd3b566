// Both directions against the http-message-signatures package.
import { createSigner, createVerifier, httpbis } from 'http-message-signatures'
import { constants, generateKeyPairSync, randomUUID, sign } from 'node:crypto'
import { createSender } from 'sealwire'
import { signRequest, signResponse, verifyRequest, verifyResponse } from 'sealwire/http'
import { rfc9421 } from 'sealwire/rfc9421'
import { describe, expect, test } from 'vitest'
import { PROVIDERS } from '../../../support/matrix.js'
import { SECRET } from '../../../support/parties.js'
import { BODY, URL, digestOf, receiverWith, verdict } from './support.js'

const PEM = {
  publicKeyEncoding: { type: 'spki', format: 'pem' },
  privateKeyEncoding: { type: 'pkcs8', format: 'pem' },
} as const
const KEYS: Record<string, any> = {
  'hmac-sha256': { alg: 'HS256', secret: SECRET },
  ed25519: { alg: 'ED25519', ...generateKeyPairSync('ed25519', PEM) },
  'ecdsa-p256-sha256': { alg: 'ES256', ...generateKeyPairSync('ec', { namedCurve: 'P-256', ...PEM }) },
}
const FIELDS = ['@method', '@target-uri', 'content-digest', 'content-type']
const POST = { method: 'POST', body: BODY, headers: { 'content-type': 'application/json' } }

const trusting = (sender: string, { privateKey, ...key }: any, options: object = {}) =>
  receiverWith({ keys: [{ sender, keyId: 'k1', ...key }], now: Date.now, ...options })

async function signedByThem(key: any) {
  const message = {
    method: 'POST',
    url: URL,
    headers: { ...POST.headers, 'content-digest': digestOf(BODY, 'sha512') },
  }
  const config = {
    key,
    fields: FIELDS,
    params: ['created', 'keyid', 'nonce'],
    paramValues: { nonce: randomUUID() },
  }
  return { ...(await httpbis.signMessage(config, message)), body: BODY }
}

describe.each(
  Object.entries(KEYS).flatMap(([name, key]) =>
    PROVIDERS.map(({ name: provider, crypto }) => ({ name, key, provider, crypto })),
  ),
)('$name on $provider', ({ name, key, crypto }) => {
  const theirSigner = createSigner(key.secret ?? key.privateKey, name, 'k1')
  const config = {
    keyLookup: async () => ({
      id: 'k1',
      algs: [name],
      verify: createVerifier(key.secret ?? key.publicKey, name),
    }),
  }
  const sender = (id: string) => createSender({ id, key: { keyId: 'k1', ...key }, crypto })
  const ours = () =>
    signRequest(sender('client'), new Request(URL, POST), { scheme: rfc9421(), recipient: 'api' })
  const plain = ({ method, url, headers }: Request) => ({ method, url, headers: Object.fromEntries(headers) })

  test('they verify our request', async () => {
    expect(await httpbis.verifyMessage(config, plain(await ours()))).toBe(true)
  })

  test('we verify their request, and they verify our response to it alone', async () => {
    const request = await signedByThem(theirSigner)
    const verified: any = await verifyRequest(trusting('client', key, { crypto }), request, {
      schemes: [rfc9421()],
    })
    const response = await signResponse(sender('api'), Response.json({ made: 1 }, { status: 201 }), verified)
    const message = { status: 201, headers: Object.fromEntries(response.headers) }
    expect(response.headers.get('content-digest')).toBe(digestOf('{"made":1}'))
    expect(await httpbis.verifyMessage(config, message, request)).toBe(true)
    expect(await httpbis.verifyMessage(config, message, await signedByThem(theirSigner))).toBe(false)
  })

  test('we verify their response once, if it is bound to our request', async () => {
    const request = await ours()
    const receiver = trusting('api', key, { crypto })
    async function answer(fields: string[]) {
      const message = { status: 200, headers: { 'content-digest': digestOf('made') } }
      const { headers } = await httpbis.signMessage({ key: theirSigner, fields }, message, plain(request))
      return () => verifyResponse(receiver, new Response('made', { headers }), request)
    }
    const bound = await answer(['@status', 'content-digest', ...FIELDS.map((field) => `"${field}";req`)])
    expect([await bound(), await bound()]).toMatchObject([{ ok: true }, { code: 'replayed' }])
    expect(await (await answer(['@status', 'content-digest']))()).toMatchObject({ code: 'binding_mismatch' })
  })
})

test("RSA-PSS verifies with the RFC's salt, and not with the longer one that the package uses", async () => {
  const { privateKey, publicKey } = generateKeyPairSync('rsa', { modulusLength: 2048, ...PEM })
  const signPss = async (data: Buffer) =>
    sign('sha512', data, { key: privateKey, padding: constants.RSA_PKCS1_PSS_PADDING, saltLength: 64 })
  const receiver = trusting('client', { alg: 'PS512', publicKey })
  expect(await verdict(await signedByThem({ id: 'k1', sign: signPss }), {}, receiver)).toBe('client')
  expect(
    await verdict(await signedByThem(createSigner(privateKey, 'rsa-pss-sha512', 'k1')), {}, receiver),
  ).toBe('bad_signature')
})
