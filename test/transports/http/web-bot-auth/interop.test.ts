import { describe, expect, test } from 'vitest'
import { signatureHeaders, verify } from 'web-bot-auth'
import { signerFromJWK, verifierFromJWK } from 'web-bot-auth/crypto'
import { createSender } from '../../../../src/index.js'
import { createKeyring } from '../../../../src/keys/index.js'
import { signRequest } from '../../../../src/transports/http/index.js'
import { serveKeyDirectory, webBotAuth } from '../../../../src/transports/http/rfc9421/index.js'
import { hasUpstreamVectors, readVectors } from '../../../support/vectors.js'
import { AGENT, SHOP, agentKey, shop } from './support.js'

describe('the web-bot-auth package', async () => {
  const key = await agentKey()

  test.each([`"${AGENT}"`, `sig1="${AGENT}"`])('signs with %s, and we verify (pitfall 8)', async (agent) => {
    const request = new Request(`${SHOP}/page`, { headers: { 'signature-agent': agent } })
    const dates = { created: new Date(), expires: new Date(Date.now() + 60_000) }
    const headers = await signatureHeaders(request, await signerFromJWK(key.privateKey), dates)
    for (const [name, value] of Object.entries(headers)) request.headers.set(name, value)
    const { outcome } = shop([key.publicKey], {}, Date.now())
    expect([await outcome(request), await outcome(request)]).toEqual([AGENT, 'replayed'])
  })

  test.each([
    ['/page', {}],
    ['/cart?id=1', { method: 'POST', body: 'tea' }],
  ])('verifies what we sign by default for %s', async (path, init) => {
    const scheme = webBotAuth({ agent: AGENT })
    const request = await signRequest(createSender({ id: 'crawler', key }), new Request(SHOP + path, init), {
      scheme,
    })
    const verifier = await verifierFromJWK(key.publicKey)
    await expect(verify(request, verifier)).resolves.toBeUndefined()
    request.headers.set('signature-agent', '"https://other.example"')
    await expect(verify(request, verifier)).rejects.toThrow(/invalid signature/)
  })
})

describe.skipIf(!hasUpstreamVectors)('vectors', () => {
  const SIGNER = 'https://signature-agent.test'
  const publicHalf = ({ kty, crv, x, n, e }: JsonWebKey) => ({ kty, crv, x, n, e })
  const outcomeOf = (jwk: JsonWebKey, nowMs: number, url: string, headers: HeadersInit) =>
    shop([publicHalf(jwk)], { agents: [SIGNER] }, nowMs).outcome(new Request(url, { headers }))
  const draft = () => readVectors('rfc9421/web-bot-auth-draft.json') as any[]
  const keyNamed = (name: string) => readVectors('rfc9421/rfc9421-keys.json')[name]

  test("the draft's requests verify", async () => {
    const outcomes = draft()
      .filter(({ request }) => !request)
      .map(({ key, verifyAt, message }) =>
        outcomeOf(keyNamed(key), verifyAt * 1000, message.url, message.headers),
      )
    expect(await Promise.all(outcomes)).toEqual(Array(4).fill(SIGNER))
  })

  test("we serve the draft's directory, and sign the same components", async () => {
    const { key, message, request, base } = draft().find(({ id }) => id === 'directory-response')
    const [privateKey, publicKey] = [keyNamed(key), publicHalf(keyNamed(key))]
    const keyring = createKeyring([{ sender: 'a', keyId: 'k1', alg: 'ED25519', privateKey, publicKey }])
    const response = await serveKeyDirectory(keyring, { sender: 'a', agent: SIGNER })(
      new Request(request.url),
    )
    expect(await response.json()).toEqual(JSON.parse(message.body))
    const [list, ...parameters] = base.match(/\(.*\)|keyid="[^"]*"|tag="[^"]*"/g)
    for (const part of [list, ...parameters]) expect(response.headers.get('signature-input')).toContain(part)
  })

  test.each(['v1', 'v2'])("Cloudflare's %s requests verify if they name an agent", async (version) => {
    const outcomes = readVectors(`rfc9421/web_bot_auth_architecture_${version}.json`).map((vector: any) =>
      outcomeOf(vector.key, vector.created_ms, vector.target_url, {
        signature: vector.signature,
        'signature-input': vector.signature_input,
        ...(vector.signature_agent && { 'signature-agent': vector.signature_agent }),
      }),
    )
    expect(await Promise.all(outcomes)).toEqual(['binding_mismatch', SIGNER, 'binding_mismatch', SIGNER])
  })
})
