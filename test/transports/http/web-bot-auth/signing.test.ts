import { createHash, createPrivateKey, createPublicKey, verify } from 'node:crypto'
import { httpbis } from 'http-message-signatures'
import { describe, expect, test } from 'vitest'
import { type SigningKey, createSender, generateSecret } from '../../../../src/index.js'
import { createKeyring } from '../../../../src/keys/index.js'
import { signRequest } from '../../../../src/transports/http/index.js'
import {
  type WebBotAuthOptions,
  serveKeyDirectory,
  webBotAuth,
} from '../../../../src/transports/http/rfc9421/index.js'
import { AGENT, DIRECTORY, SHOP, START_MS, agentKey, shop } from './support.js'

const [key, ecKey] = [await agentKey(), await agentKey('ES256')]
const now = () => START_MS

const signed = (signingKey: object, options: WebBotAuthOptions = {}, request = new Request(`${SHOP}/page`)) =>
  signRequest(createSender({ id: 'crawler', key: signingKey as SigningKey, now }), request, {
    scheme: webBotAuth({ agent: AGENT, ...options }),
  })

describe('signing', () => {
  test.each([
    [{}, `"${AGENT}"`, AGENT],
    [{ form: 'dictionary' }, `sig1="${AGENT}"`, AGENT],
    [{ form: 'url' }, `sig1="${DIRECTORY}"`, AGENT],
    [{ agent: `${AGENT}/keys.json` }, `sig1="${AGENT}/keys.json"`, `${AGENT}/keys.json`],
  ] as const)('with %j the header is %s, and the whole request is bound', async (options, header, sender) => {
    const request = await signed(
      key,
      options,
      new Request(`${SHOP}/cart?id=1`, { method: 'POST', body: 'tea' }),
    )
    expect(request.headers.get('signature-agent')).toBe(header)
    const { verify, outcome } = shop([key.publicKey], { agents: [sender] })
    expect(await outcome(new Request(request.clone(), { body: 'gin' }))).toBe('binding_mismatch')
    expect(await verify(request)).toMatchObject({ sender, bound: true, signature: { reusable: false } })
    expect(await outcome(request)).toBe('replayed')
  })

  test.each([key, ecKey])('the keyid is the thumbprint of an $alg key in any spelling', async (pair) => {
    const { alg, publicKey, keyId } = pair
    const pem = createPrivateKey({ key: pair.privateKey, format: 'jwk' }).export({
      format: 'pem',
      type: 'pkcs8',
    })
    const algorithm = alg === 'ES256' ? { name: 'ECDSA', namedCurve: 'P-256' } : 'Ed25519'
    const imported = (extractable: boolean) =>
      crypto.subtle.importKey('jwk', pair.privateKey, algorithm, extractable, ['sign'])
    const hidden = { privateKey: await imported(false) }
    for (const halves of [
      { privateKey: pem },
      { privateKey: await imported(true) },
      { ...hidden, publicKey },
    ]) {
      const request = await signed({ alg, keyId: 'k1', ...halves })
      expect(await shop([publicKey]).verify(request)).toMatchObject({ signature: { keyId } })
    }
    await expect(signed({ alg, keyId: 'k1', ...hidden })).rejects.toThrow(/pass publicKey/)
  })

  test('a secret cannot sign, nor can a scheme that only verifies', async () => {
    await expect(signed({ alg: 'HS256', keyId: 'k1', secret: generateSecret() })).rejects.toThrow(
      /cannot be published/,
    )
    await expect(signed(key, { agent: undefined, agents: [AGENT] })).rejects.toThrow(/To sign/)
  })

  test('a second agent adds its member, and both signatures are used up', async () => {
    const other = 'https://browser.example'
    const first = await signed(key, { form: 'dictionary' })
    const both = await signed(ecKey, { form: 'dictionary', agent: other }, first)
    const keys = [key.publicKey, ecKey.publicKey]
    expect(await shop(keys, { agents: [other] }).outcome(both)).toBe(other)
    const { outcome } = shop(keys, { agents: [AGENT, other] })
    expect([await outcome(both), await outcome(first)]).toEqual([AGENT, 'replayed'])
  })
})

describe('serving the directory', () => {
  const directoryOf = (keyring = createKeyring()) =>
    serveKeyDirectory(keyring, { sender: 'crawler', agent: AGENT })

  test('each key signs for the configured authority, whatever the Host (pitfalls 4 and 13)', async () => {
    const keyring = createKeyring(
      [key, ecKey].map((pair, at) => ({ ...pair, sender: 'crawler', keyId: `k${at}` })),
    )
    const response = await directoryOf(keyring)(new Request(DIRECTORY.replace('agent', 'other')))
    const [body, headers] = [await response.text(), Object.fromEntries(response.headers)]
    expect(headers).toMatchObject({
      'content-type': 'application/http-message-signatures-directory+json',
      'cache-control': 'public, max-age=60, no-transform',
      'content-digest': `sha-256=:${createHash('sha256').update(body).digest('base64')}:`,
    })
    expect(JSON.parse(body).keys).toEqual(
      [ecKey, key].map((pair) => ({ ...pair.publicKey, kid: pair.keyId, use: 'sig' })),
    )
    for (const { alg, keyId, publicKey } of [key, ecKey]) {
      const nodeKey = {
        key: createPublicKey({ key: publicKey, format: 'jwk' }),
        dsaEncoding: 'ieee-p1363',
      } as const
      const check = async (data: Buffer, signature: Buffer) =>
        verify(alg === 'ES256' ? 'sha256' : null, data, nodeKey, signature)
      const keyLookup = async ({ keyid, tag }: { keyid?: string; tag?: string }) =>
        keyid === keyId && tag === 'http-message-signatures-directory' ? { verify: check } : null
      const holdsFor = (url: string) =>
        httpbis.verifyMessage({ keyLookup }, { status: 200, headers }, { method: 'GET', url, headers: {} })
      expect([await holdsFor(DIRECTORY), await holdsFor('https://other.example/')]).toEqual([true, false])
    }
  })

  test('it lists no secret, no revoked or ended key, and no key of another sender', async () => {
    const records = [
      { sender: 'crawler', keyId: 'secret', alg: 'HS256', secret: generateSecret() } as const,
      { sender: 'crawler', ...(await agentKey()), status: 'revoked' } as const,
      { sender: 'crawler', ...(await agentKey()), notAfterMs: START_MS },
      { sender: 'other', ...ecKey },
      { sender: 'crawler', ...key, privateKey: undefined, notBeforeMs: 5000, notAfterMs: START_MS + 1000 },
    ]
    const response = await directoryOf(createKeyring(records, { now }))(new Request(DIRECTORY))
    const dates = { nbf: 5, exp: START_MS / 1000 + 1 }
    expect(await response.json()).toEqual({
      keys: [{ ...key.publicKey, kid: key.keyId, use: 'sig', ...dates }],
    })
  })

  test('it answers only GET and HEAD, at its path', async () => {
    const requests = [
      new Request(DIRECTORY, { method: 'HEAD' }),
      new Request(DIRECTORY, { method: 'PUT' }),
      new Request(AGENT),
    ]
    expect((await Promise.all(requests.map(directoryOf()))).map(({ status }) => status)).toEqual([
      200, 405, 404,
    ])
  })

  test('no request is lost in a rotation, and a revoked key stops within the cache time', async () => {
    const { clock, outcome, fetch } = shop([])
    const keyring = createKeyring([], { now: () => clock.nowMs })
    fetch.mockImplementation((url) => directoryOf(keyring)(new Request(url)))
    const sender = createSender({ id: 'crawler', key: keyring, now: keyring.now, ttlMs: 120_000 })
    const sign = () => signRequest(sender, new Request(SHOP), { scheme: webBotAuth({ agent: AGENT }) })
    await keyring.rotate('crawler')
    const { keyId } = await keyring.rotate('crawler')
    for (let step = 0; step < 10; step++, clock.nowMs += 20_000)
      expect(await outcome(await sign())).toBe(AGENT)
    const request = await sign()
    keyring.revoke('crawler', keyId)
    clock.nowMs += 60_000
    expect(await outcome(request)).toBe('unknown_key')
  })
})
