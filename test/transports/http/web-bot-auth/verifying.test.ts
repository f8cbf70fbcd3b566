import { createHmac, createPrivateKey, sign } from 'node:crypto'
import fc from 'fast-check'
import { describe, expect, test, vi } from 'vitest'
import { fetchHandler } from '../../../../src/transports/http/index.js'
import { webBotAuth } from '../../../../src/transports/http/rfc9421/index.js'
import { readList } from '../../../../src/transports/http/rfc9421/signature-input.js'
import { readAgent } from '../../../../src/transports/http/rfc9421/web-bot-auth/signature-agent.js'
import { AGENT, DIRECTORY, SHOP, START_MS, agentKey, directoryOf, shop } from './support.js'

const key = await agentKey()
const KEYS = [key.publicKey]
const NOW = START_MS / 1000
const DAY = 86_400
const WHOLE = '"signature-agent"'
const MEMBER = '"signature-agent";key="sig1"'

/** Signs as a crawler does, without Sealwire. `covered` gives the line of each component. */
function crawl({
  agent = `"${AGENT}"`,
  covered = { [WHOLE]: agent } as Record<string, string>,
  authority = { '"@authority"': 'shop.example' } as object,
  parameters = `;created=${NOW};expires=${NOW + 60}`,
  tag = 'web-bot-auth',
  url = `${SHOP}/page`,
  init = {} as RequestInit,
  signer = (base: Buffer) => sign(null, base, createPrivateKey({ key: key.privateKey, format: 'jwk' })),
} = {}) {
  const lines = Object.entries({ ...authority, ...covered })
  const input = `(${lines.map(([id]) => id).join(' ')})${parameters};keyid="${key.keyId}";tag="${tag}"`
  const base = [...lines, ['"@signature-params"', input]].map((line) => line.join(': ')).join('\n')
  const signature = `sig1=:${signer(Buffer.from(base)).toString('base64')}:`
  const headers = { ...init.headers, 'signature-agent': agent, 'signature-input': `sig1=${input}`, signature }
  return new Request(url, { ...init, headers })
}
const member = (value: string, rest = '') => ({ agent: `sig1=${value}${rest}`, covered: { [MEMBER]: value } })

describe('Signature-Agent', () => {
  const KEYS_URL = `${AGENT}/keys.json`

  test.each([
    [{ agent: `"${AGENT}"` }, AGENT, DIRECTORY],
    [{ agent: `"${AGENT}/"` }, AGENT, DIRECTORY],
    [{ agent: `"${AGENT}/about"` }, AGENT, DIRECTORY],
    [{ agent: `other="${AGENT}"` }, AGENT, DIRECTORY],
    [member(`"https://AGENT.example:443"`), AGENT, DIRECTORY],
    [member(`"${DIRECTORY}"`), AGENT, DIRECTORY],
    [member(`"${AGENT}"`, ', sig0="https://other.example"'), AGENT, DIRECTORY],
    [member(`"${KEYS_URL}?v=2"`), KEYS_URL, `${KEYS_URL}?v=2`],
    [member(`"${KEYS_URL}?v=2";type=jwks_uri`), KEYS_URL, `${KEYS_URL}?v=2`],
  ])('%j names %s, and no home page is fetched (pitfall 16)', async (signed, sender, url) => {
    const { outcome, fetch } = shop(KEYS, { agents: [AGENT, `${KEYS_URL}?v=2`] })
    expect(await outcome(crawl(signed))).toBe(sender)
    expect(fetch.mock.calls.map(([asked]) => asked)).toEqual([url])
  })

  test.each([
    [{ agent: AGENT }, 'malformed'],
    [{ agent: '"http://agent.example"' }, 'malformed'],
    [{ agent: '"https://user@agent.example"' }, 'malformed'],
    [member(`"${AGENT}";type=cimd`), 'malformed'],
    [member(AGENT), 'malformed'],
    [{ covered: {} }, 'binding_mismatch'],
    [{ agent: `sig1="${AGENT}"`, covered: {} }, 'binding_mismatch'],
    [{ agent: '"https://agent.example.other.example"' }, 'unknown_key'],
    [{ agent: '"https://agent.example:8443"' }, 'unknown_key'],
    [member(`"${AGENT}/uploads/keys.json"`), 'unknown_key'],
    // Only the covered member counts, even if another has the signature's label.
    [
      {
        agent: `sig1="${AGENT}", b="https://b.example"`,
        covered: { '"signature-agent";key="b"': '"https://b.example"' },
      },
      'unknown_key',
    ],
  ])('%j is refused as %s without a fetch', async (signed, code) => {
    const { outcome, fetch } = shop(KEYS)
    expect(await outcome(crawl(signed))).toBe(code)
    expect(fetch).not.toHaveBeenCalled()
  })

  test('any header gives a fault or an https URL', () => {
    const parts = fc.constantFrom(
      'sig1=',
      '"',
      AGENT,
      `"${AGENT}`,
      '/k',
      '?',
      '#',
      '@',
      ';',
      ', ',
      '(',
      ')',
      '\\',
      ':',
    )
    const property = fc.property(fc.array(parts), fc.constantFrom(WHOLE, MEMBER), (header, id) => {
      const agent = readAgent(header.join(''), { label: 'sig1', components: readList(`(${id})`)! })
      expect('code' in agent ? agent.code : agent.url).toMatch(/^(malformed|binding_mismatch|https:[^#]+)$/)
    })
    fc.assert(property, { seed: 1, numRuns: 2000 })
  })

  test("one agent's key does not speak for another (pitfall 13)", async () => {
    const fetch = async (url: string) => directoryOf(url === DIRECTORY ? KEYS : [])
    const { outcome } = shop([], { agents: [AGENT, 'https://b.example'], fetch })
    expect([await outcome(crawl()), await outcome(crawl({ agent: '"https://b.example"' }))]).toEqual([
      AGENT,
      'unknown_key',
    ])
  })

  test('any public host is fetched only on request, and only at public addresses', async () => {
    const lookup = vi.fn(async (host: string) => [host === 'agent.example' ? '1.1.1.1' : '10.0.0.1'])
    const { outcome, fetch } = shop(KEYS, { agents: 'any-public-host', lookup })
    const outcomes = []
    for (const host of ['agent.example', 'inside.example', 'localhost', '127.0.0.1', 'agent.example:22'])
      outcomes.push(await outcome(crawl({ agent: `"https://${host}"` })))
    expect(outcomes).toEqual([AGENT, 'key_lookup_failed', 'unknown_key', 'unknown_key', 'unknown_key'])
    expect([lookup.mock.calls.length, fetch.mock.calls.length]).toEqual([2, 1])
    expect(await shop(KEYS, { lookup: async () => ['10.0.0.1'] }).outcome(crawl())).toBe('key_lookup_failed')
  })
})

describe('the profile', () => {
  test.each([
    ['no components (pitfall 2)', { authority: {}, covered: {} }, 'binding_mismatch'],
    ['no authority', { authority: {} }, 'binding_mismatch'],
    ['the target URI in its place', { authority: { '"@target-uri"': `${SHOP}/page` } }, AGENT],
    ['no expires', { parameters: `;created=${NOW}` }, 'malformed'],
    ['a past expires (pitfall 3)', { parameters: `;created=${NOW - 90};expires=${NOW - 1}` }, 'expired'],
    [
      'a future created (pitfall 3)',
      { parameters: `;created=${NOW + 90};expires=${NOW + 99}` },
      'clock_skew',
    ],
    ['another port (pitfall 5)', { url: `${SHOP}:8443/page` }, 'bad_signature'],
    ['another tag', { tag: 'agent-payer-auth' }, 'missing_signature'],
    [
      'another alg',
      { parameters: `;created=${NOW};expires=${NOW + 9};alg="ecdsa-p256-sha256"` },
      'unknown_key',
    ],
    [
      'an HMAC',
      { signer: (base: Buffer) => createHmac('sha256', key.publicKey.x!).update(base).digest() },
      'unknown_key',
    ],
  ])('a signature with %s', async (_name, signed, expected) => {
    expect(await shop(KEYS).outcome(crawl(signed))).toBe(expected)
  })

  test('the result says what was left out (pitfall 1)', async () => {
    expect(await shop(KEYS).verify(crawl({ init: { method: 'POST', body: 'unsigned' } }))).toMatchObject({
      sender: AGENT,
      scheme: 'web-bot-auth',
      bound: false,
      signature: { keyId: key.keyId, covered: ['@authority', 'signature-agent'], reusable: false },
    })
  })

  test('a signature without a nonce is reusable for GET and HEAD only (pitfall 14)', async () => {
    const { verify, outcome } = shop(KEYS)
    for (const method of ['GET', 'GET', 'HEAD'])
      expect(await verify(crawl({ init: { method } }))).toMatchObject({ signature: { reusable: true } })
    const post = (site = outcome) => site(crawl({ init: { method: 'POST' } }))
    // It does not cover the method, so this POST could be one of those GETs with another.
    expect(await post()).toBe('nonce_required')
    const other = shop(KEYS).outcome
    expect([await post(other), await post(other), await other(crawl())]).toEqual([
      AGENT,
      'nonce_required',
      AGENT,
    ])
    const withNonce = () => outcome(crawl({ parameters: `;created=${NOW};expires=${NOW + 9};nonce="n"` }))
    expect([await withNonce(), await withNonce()]).toEqual([AGENT, 'replayed'])
    const strict = shop(KEYS, { maxReuseMs: 0 })
    expect([await strict.outcome(crawl()), await strict.outcome(crawl())]).toEqual([AGENT, 'nonce_required'])
  })

  test('a reusable signature lasts a day unless allowed more, and any other five minutes', async () => {
    const aged = (seconds: number, rest = '', method = 'GET') =>
      crawl({ parameters: `;created=${NOW - seconds};expires=${NOW + DAY}${rest}`, init: { method } })
    const requests = [aged(DAY - 1), aged(DAY + 1), aged(301, ';nonce="n"'), aged(301, '', 'POST')]
    expect(await Promise.all(requests.map(shop(KEYS).outcome))).toEqual([
      AGENT,
      'expired',
      'expired',
      'expired',
    ])
    expect(await shop(KEYS, { maxReuseMs: 90 * DAY * 1000 }).outcome(aged(89 * DAY))).toBe(AGENT)
  })

  test('a server goes by its origin and not by Host, and asks for a signature (pitfall 6)', async () => {
    const ask = (origin: string | undefined, request: Request) => {
      const { receiver, schemes } = shop(KEYS, { origin })
      return fetchHandler({ receiver, schemes }, () => new Response('in'))(request)
    }
    expect((await ask(SHOP, crawl({ url: 'http://backend:8080/page' }))).status).toBe(200)
    expect((await ask('https://other.example', crawl())).status).toBe(401)
    expect(await (await ask(undefined, crawl())).text()).toMatch(/option origin/)
    expect((await ask(SHOP, new Request(SHOP))).headers.get('accept-signature')).toMatch(
      /^sig1=\("@authority" "signature-agent";key="sig1"\);created;.*tag="web-bot-auth";expires$/,
    )
  })
})

test.each([
  [undefined, /needs agent to sign, or agents/],
  [{ agents: [] }, /agents must list/],
  [{ agents: AGENT }, /agents must list/],
  [{ agents: ['agent.example'] }, /https origin/],
  [{ agents: ['https://*.example'] }, /no wildcard/],
  [{ allowedAgents: [AGENT] }, /did you mean agents/],
  [{ agents: [AGENT], timeoutMs: 0 }, /timeoutMs/],
  [{ agent: AGENT, form: 'list' }, /form must be/],
  [{ agent: `${AGENT}/keys.json`, form: 'string' }, /needs the form 'url'/],
])('the options %j throw at set-up', (options, message) => {
  expect(() => webBotAuth(options as never)).toThrow(message)
})

test('a scheme that can only sign is refused by a server', () => {
  const options = { receiver: shop([]).receiver, schemes: [webBotAuth({ agent: AGENT })] }
  expect(() => fetchHandler(options, () => new Response())).toThrow(/To verify, list/)
})
