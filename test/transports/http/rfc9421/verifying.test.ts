// What RFC 9421 leaves to the application: coverage, the body, age, keys and replay.
import fc from 'fast-check'
import { generateKeyPairSync, sign } from 'node:crypto'
import { createMemoryReplayStore, createSender } from 'sealwire'
import { refusalResponse, signHeaders, verifyRequest } from 'sealwire/http'
import { createKeyring, createMemoryRevocationStore, withRevocationCheck } from 'sealwire/keys'
import { rfc9421 } from 'sealwire/rfc9421'
import { describe, expect, test } from 'vitest'
import { readAnyInputs, readStrictInput } from '../../../../src/transports/http/rfc9421/signature-input.js'
import {
  BODY,
  KEY,
  NOW,
  URL,
  VALUES,
  digestOf,
  post,
  receiverWith,
  signatureOver,
  together,
  verdict,
} from './support.js'

const SECONDS = NOW / 1000
const dated = (rest: string) => signatureOver(VALUES, `${rest};keyid="k1";nonce="n1"`)
const without = (id: string) => Object.fromEntries(Object.entries(VALUES).filter(([key]) => key !== id))

describe('coverage', () => {
  test('any label, order and spacing will do', async () => {
    const headers = signatureOver(
      Object.fromEntries(Object.entries(VALUES).reverse()),
      `;nonce="n";x=?0;keyid="k1";created=${SECONDS}`,
      'x.y',
    )
    headers['signature-input'] = headers['signature-input'].replace('(', '(  ').replace(';keyid', '; keyid')
    expect(await verdict(post(headers))).toBe('client')
  })

  test('@target-uri stands for the authority, the path and the query', async () => {
    const values = { '"@method"': 'POST', '"@target-uri"': URL, '"content-digest"': digestOf(BODY) }
    expect(await verdict(post(signatureOver(values)))).toBe('client')
  })

  test.each(Object.keys(VALUES))('a signature that leaves out %s is refused', async (id) => {
    expect(await verdict(post(signatureOver(without(id))))).toBe('binding_mismatch')
  })

  test('a signature of nothing is refused, and the old Digest header is no digest', async () => {
    expect(await verdict(post(signatureOver({})))).toBe('binding_mismatch')
    const values = { ...without('"content-digest"'), '"digest"': 'SHA-256=x' }
    expect(await verdict(post({ digest: 'SHA-256=x', ...signatureOver(values) }))).toBe('binding_mismatch')
  })

  test('a query or a body cannot be added to a request that had none', async () => {
    const headers = signatureOver({
      '"@method"': 'POST',
      '"@authority"': 'api.example',
      '"@path"': '/orders',
    })
    const bare = { method: 'POST', url: 'https://api.example/orders', headers }
    expect(await verdict(bare)).toBe('client')
    for (const added of [{ url: URL }, { body: BODY }])
      expect(await verdict({ ...bare, ...added })).toBe('binding_mismatch')
  })

  test('components adds to what is required, and the result lists what was covered', async () => {
    const options = { components: ['X-Tenant'] }
    expect(await verdict(post({ 'x-tenant': 'a', ...signatureOver() }), options)).toBe('binding_mismatch')
    const request = post({ 'X-Tenant': ' a ', ...signatureOver({ ...VALUES, '"x-tenant"': 'a' }) })
    expect(await verifyRequest(receiverWith(), request, { schemes: [rfc9421(options)] })).toMatchObject({
      scheme: 'rfc9421',
      bound: true,
      signature: {
        label: 'a',
        keyId: 'k1',
        covered: ['@method', '@authority', '@path', '@query', 'content-digest', 'x-tenant'],
      },
    })
  })

  test('a tag chooses among signatures', async () => {
    expect(await verdict(post(signatureOver()), { tag: 'shop' })).toBe('missing_signature')
    expect(await verdict(post(dated(`;created=${SECONDS};tag="shop"`)), { tag: 'shop' })).toBe('client')
  })
})

describe('components', () => {
  const covering = (id: string, value: string, headers: object = {}, url = URL) =>
    verdict(post({ ...headers, ...signatureOver({ [id]: value }) }, { url }), { requireOnly: [] })

  test.each([
    ['"@scheme"', 'https', {}],
    ['"@request-target"', '/orders?limit=1', {}],
    ['"x"', '', { x: '' }],
    ['"x"', 'a, b  c', { x: [' a', 'b  c '] }],
    ['"x";sf', 'a=1, b=(c d);e', { x: 'a=1,   b=(c   d);e' }],
    ['"x";key="b"', '"q";e', { x: 'a=1, b="q";e' }],
    ['"x";key="a"', '?1', { x: 'a' }],
    ['"x";bs', ':YSwgYg==:, :6Q==:', { x: ['a, b', 'é'] }],
  ])('%s can be %j', async (id, value, headers) => {
    expect(await covering(id, value, headers)).toBe('client')
  })

  test.each([
    ['"@authority"', 'api.example', 'https://API.example:443/'],
    ['"@authority"', 'api.example:80', 'https://api.example:80/'],
    ['"@path"', '/a/../b%2f', 'https://api.example/a/../b%2f'],
    ['"@query"', "?it's", "https://api.example/?it's"],
    ['"@query"', '?', 'https://api.example/'],
    ['"@query-param";name="a%20b"', '%21%27%7E%20%C3%A9', "https://api.example/?a+b=!'~+%c3%a9&c"],
  ])('%s is %s in %s', async (id, value, url) => {
    expect(await covering(id, value, {}, url)).toBe('client')
  })

  test.each([
    ['"absent"', ''],
    ['"@status"', '200'],
    ['"@unknown"', ''],
    ['"@method";req', 'POST'],
    ['"@method";sf', 'POST'],
    ['"x";other', 'a'],
    ['"x";bs;sf', ':YQ==:'],
    ['"x";key="absent"', ''],
    ['"x";tr', 'a'],
    ['"latin"', 'é'],
    ['"broken"', 'a\n"x": b'],
    ['"@query-param";name="twice"', '1'],
  ])('%s gives no base', async (id, value) => {
    const headers = { x: 'a', latin: 'é', broken: 'a\n"x": b' }
    expect(await covering(id, value, headers, `${URL}&twice=1&twice=1`)).toBe('binding_mismatch')
  })

  test('the quick reader agrees with the library', () => {
    const piece = fc.constantFrom(
      'a=',
      '(',
      ')',
      '"@path"',
      '"x"',
      ' ',
      ';',
      ';key="a)"',
      ';created=1',
      ';created=01',
      ';nonce="\\"',
      ';nonce=""',
      ',',
      '"',
    )
    const typical = fc.array(piece, { maxLength: 4 }).map((pieces) => `a=("@path" "x")${pieces.join('')}`)
    fc.assert(
      fc.property(
        fc.oneof(
          typical,
          fc.array(piece).map((pieces) => pieces.join('')),
        ),
        (header) => {
          const quick = readStrictInput(header)
          if (quick) expect([quick]).toEqual(readAnyInputs(header))
        },
      ),
      { numRuns: 2000 },
    )
  })

  test.each([
    { 'signature-input': 'a=(', signature: 'a=:AA==:' },
    { 'signature-input': 'a=("x" "x");created=1', signature: 'a=:AA==:' },
    { 'signature-input': signatureOver()['signature-input'] },
    signatureOver(VALUES, ';keyid="k1"'),
    signatureOver(VALUES, `;created=${SECONDS}`),
    signatureOver(VALUES, `;created=${SECONDS};keyid="k1";nonce="${'n'.repeat(1025)}"`),
    together(...Array.from({ length: 9 }, (_, index) => signatureOver(VALUES, undefined, `s${index}`))),
  ])('headers %# are malformed', async (headers) => {
    expect(await verdict(post(headers))).toBe('malformed')
  })
})

describe('the body', () => {
  const withDigest = (digest: string, id = '"content-digest"', value = digest) =>
    post({ 'content-digest': digest, ...signatureOver({ ...without('"content-digest"'), [id]: value }) })

  test('that fails its digest uses nothing up', async () => {
    const receiver = receiverWith()
    for (const body of ['{"n":2}', ''])
      expect(await verdict(post(signatureOver(), { body }), {}, receiver)).toBe('binding_mismatch')
    expect(await verdict(post(signatureOver()), {}, receiver)).toBe('client')
  })

  test('needs a covered digest that we know, and no wrong one', async () => {
    const both = `${digestOf(BODY, 'sha512')}, md5=:AA==:`
    expect(await verdict(withDigest(both))).toBe('client')
    expect(await verdict(withDigest('md5=:AA==:'))).toBe('binding_mismatch')
    expect(await verdict(withDigest(`${digestOf(BODY)}, ${digestOf('other', 'sha512')}`))).toBe(
      'binding_mismatch',
    )
    expect(await verdict(withDigest(both, '"content-digest";key="md5"', ':AA==:'))).toBe('binding_mismatch')
  })
})

test.each([
  [`;created=${SECONDS - 300}`, 'client'],
  [`;created=${SECONDS - 301};expires=${SECONDS + 999}`, 'expired'],
  [`;created=${SECONDS - 5};expires=${SECONDS - 1}`, 'expired'],
  [`;created=${SECONDS + 30}`, 'client'],
  [`;created=${SECONDS + 31}`, 'clock_skew'],
  [`;created=${NOW}`, 'malformed'],
  [`;created=${SECONDS};alg="hmac-sha256"`, 'client'],
  [`;created=${SECONDS};alg="ed25519"`, 'unknown_key'],
])('the parameters %s give %s', async (parameters, expected) => {
  expect(await verdict(post(dated(parameters)))).toBe(expected)
})

describe('keys', () => {
  const withKeys = (keys: unknown, options: object = {}) =>
    verdict(post(signatureOver()), options, receiverWith({ keys }))

  test('an id that could mean two senders is refused', async () => {
    expect(await withKeys([KEY, { ...KEY, sender: 'other' }])).toBe('unknown_key')
  })

  test('a keyring, a revocation and a resolver work as for envelopes', async () => {
    const store = createMemoryRevocationStore()
    const keys = withRevocationCheck(createKeyring([KEY]).resolve, store)
    expect(await withKeys(keys)).toBe('client')
    await store.revoke('client', 'k1')
    expect(await withKeys(keys)).toBe('unknown_key')
    await expect(withKeys(() => KEY)).rejects.toThrow(/senderOf/)
    expect(await withKeys(() => KEY, { senderOf: () => 'named' })).toBe('named')
  })

  test('the policy and telemetry see the request', async () => {
    const events: any[] = []
    const options = {
      telemetry: (event: any) => events.push([event.phase, event.sender]),
      policy: ({ body }: any) => body.content !== 'POST /orders?limit=1',
    }
    expect(await verdict(post(signatureOver()), {}, receiverWith(options))).toBe('policy_denied')
    expect(events).toEqual([
      ['decoded', 'client'],
      ['rejected_validation', 'client'],
    ])
    const sender = createSender({ id: 'client', key: KEY, policy: options.policy })
    await expect(signHeaders(sender, post({}), { scheme: rfc9421() })).rejects.toMatchObject({
      code: 'policy_denied',
    })
  })
})

describe('replay', () => {
  const first = signatureOver()
  const second = signatureOver(VALUES, `;created=${SECONDS};keyid="k1";nonce="n2"`, 'b')
  const schemes = ['sealwire', rfc9421()] as const
  const envelope = () =>
    signHeaders(createSender({ id: 'client', key: KEY, now: () => NOW }), post({}), { recipient: 'api' })
  function server(options: object = {}) {
    const receiver = receiverWith(options)
    return async (headers: object) => {
      const result = await verifyRequest(receiver, post(headers), { schemes })
      return result.ok ? result.scheme : result.code
    }
  }

  test('a signature is accepted once, under any label', async () => {
    const send = server()
    expect([
      await send(together(first, signatureOver(VALUES, undefined, 'copy'))),
      await send(signatureOver(VALUES, undefined, 'z')),
    ]).toEqual(['rfc9421', 'replayed'])
  })

  test('every signature of a request is used up, in every scheme', async () => {
    const [send, own] = [server(), await envelope()]
    expect(await send({ ...own, ...together(first, second) })).toBe('sealwire')
    for (const alone of [own, first, second]) expect(await send(alone)).toBe('replayed')
  })

  test('a used signature spoils its request, and the others stay unused', async () => {
    const [send, own] = [server(), await envelope()]
    expect([await send(own), await send({ ...own, ...second })]).toEqual(['sealwire', 'replayed'])
    expect([
      await send(first),
      await send(together(second, first)),
      await send(together(first, second)),
    ]).toEqual(['rfc9421', 'replayed', 'replayed'])
    expect(await send(second)).toBe('rfc9421')
  })

  test("a forged signature, or a stranger's, spoils nothing", async () => {
    const forged = signatureOver(VALUES, undefined, 'f', 'a guess at the secret')
    const foreign = signatureOver(VALUES, `;created=${SECONDS + 999};keyid="other"`, 'g')
    expect(await server()({ 'x-7h3-envelope': '{', ...together(forged, foreign, first) })).toBe('rfc9421')
  })

  test('a genuine signature that may pass later stops the request now', async () => {
    expect(
      await server()(together(first, signatureOver(VALUES, `;created=${SECONDS + 60};keyid="k1"`, 'early'))),
    ).toBe('clock_skew')
  })

  test('after an outage the same request passes', async () => {
    const store = createMemoryReplayStore()
    let isDown = true
    const claim = (entry: any, nowMs: number, lease: any) =>
      isDown && !lease ? 'unavailable' : store.claim(entry, nowMs, lease)
    const send = server({
      replayCache: { claim, commit: store.commit.bind(store), release: store.release.bind(store) },
    })
    expect(await send(together(first, second))).toBe('store_unavailable')
    isDown = false
    expect(await send(together(first, second))).toBe('rfc9421')
  })

  test('a repeat without a nonce gets a 429 that asks for one', async () => {
    const [receiver, request] = [
      receiverWith(),
      post(signatureOver(VALUES, `;created=${SECONDS};keyid="k1"`)),
    ]
    expect(await verdict(request, {}, receiver)).toBe('client')
    const result: any = await verifyRequest(receiver, request, { schemes })
    const answer = refusalResponse(result)
    expect([result.code, answer.status]).toEqual(['nonce_required', 429])
    expect(answer.headers.get('accept-signature')).toMatch(
      /^sig1=\("@method" "@authority" "@path" "@query" "content-digest"\);created;nonce="\w+"$/,
    )
  })

  test("ECDSA's second signature of the same base is a repeat", async () => {
    const pair = generateKeyPairSync('ec', { namedCurve: 'P-256' })
    const input = `(${Object.keys(VALUES).join(' ')});created=${SECONDS};keyid="ec"`
    const base = `${Object.entries(VALUES)
      .map((line) => line.join(': '))
      .join('\n')}\n"@signature-params": ${input}`
    const signed = () =>
      post({
        'signature-input': `a=${input}`,
        signature: `a=:${sign('sha256', Buffer.from(base), { key: pair.privateKey, dsaEncoding: 'ieee-p1363' }).toString('base64')}:`,
      })
    const receiver = receiverWith({
      keys: [
        { sender: 'client', keyId: 'ec', alg: 'ES256', publicKey: pair.publicKey.export({ format: 'jwk' }) },
      ],
    })
    expect([await verdict(signed(), {}, receiver), await verdict(signed(), {}, receiver)]).toEqual([
      'client',
      'nonce_required',
    ])
  })
})

test.each([
  [{ origin: 'api.example' }, /origin must be/],
  [{ origin: 'https://api.example/v1' }, /basePath/],
  [{ components: 'x-tenant' }, /list of components/],
  [{ components: ['a b'] }, /list of components/],
  [{ label: 'Sig' }, /lower case/],
  [{ maxAge: 5 }, /maxAgeMs/],
])('the options %j are refused', (options, message) => {
  expect(() => rfc9421(options as any)).toThrow(message)
})
