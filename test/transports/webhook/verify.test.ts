import fc from 'fast-check'
import { createHmac, createPublicKey, generateKeyPairSync, sign, verify } from 'node:crypto'
import { runInNewContext } from 'node:vm'
import { createMemoryReplayStore, generateKeyPair } from 'sealwire'
import {
  createWebhookSigner,
  createWebhookVerifier,
  generateWebhookKeyPair,
  generateWebhookSecret,
} from 'sealwire/webhook'
import { Webhook } from 'standardwebhooks'
import { describe, expect, test } from 'vitest'
import { PROVIDERS } from '../../support/matrix.js'

const secret = generateWebhookSecret()
const NOW = 1_800_000_000_000
const body = '{"total":"9 €"}'
const codeOf = async (result: any) => (await result).code ?? 'ok'

describe.each(PROVIDERS)('on $name', ({ crypto }) => {
  const signer = (options: object = {}) => createWebhookSigner({ secret, crypto, now: () => NOW, ...options })
  const verifier = (options: object = {}) =>
    createWebhookVerifier({
      secret,
      crypto,
      now: () => NOW,
      replayCache: createMemoryReplayStore(),
      ...options,
    })

  /** Headers over exactly these texts, as a careless sender would write them. */
  const rawHeaders = (id: string, timestamp: string, text: string) => ({
    'webhook-id': id,
    'webhook-timestamp': timestamp,
    'webhook-signature': `v1,${createHmac('sha256', Buffer.from(secret.slice(6), 'base64'))
      .update(`${id}.${timestamp}.${text}`)
      .digest('base64')}`,
  })

  describe('Standard Webhooks', () => {
    test.each([body, '', '\ufeffnot JSON\r\n', Buffer.from([0xff, 0, 0xfe]), 'é'.repeat(200_000)])(
      'agrees with standardwebhooks in both directions (%#)',
      async (payload) => {
        const theirs = new Webhook(secret)
        const headers = await signer({ now: Date.now }).sign({ id: 'msg_1', body: payload })
        expect(() => theirs.verify(payload, headers, { jsonParse: false })).not.toThrow()
        const signature = theirs.sign('msg_2', new Date(NOW), payload)
        const sent = {
          'webhook-id': 'msg_2',
          'webhook-timestamp': String(NOW / 1000),
          'webhook-signature': signature,
        }
        expect(await verifier().verify(payload, sent)).toEqual({ ok: true, id: 'msg_2', timestampMs: NOW })
      },
    )

    test('v1a is plain Ed25519 over the same bytes', async () => {
      const { publicKey, privateKey } = await generateWebhookKeyPair()
      const point = Buffer.from(publicKey.slice(5), 'base64')
      const key = createPublicKey({
        format: 'jwk',
        key: { kty: 'OKP', crv: 'Ed25519', x: point.toString('base64url') },
      })
      const long = `whsk_${Buffer.concat([Buffer.from(privateKey.slice(5), 'base64'), point]).toString('base64')}`
      for (const spelling of [privateKey, long]) {
        const headers = await signer({ secret: undefined, privateKey: spelling }).sign({ id: 'a', body })
        const [label, signature] = headers['webhook-signature'].split(',')
        expect(label).toBe('v1a')
        expect(
          verify(null, Buffer.from(`a.${NOW / 1000}.${body}`), key, Buffer.from(signature, 'base64')),
        ).toBe(true)
        const { verify: check } = verifier({ secret: undefined, publicKey })
        expect([await codeOf(check(`${body} `, headers)), await codeOf(check(body, headers))]).toEqual([
          'bad_signature',
          'ok',
        ])
      }
    })

    test('any key of a rotation will do, and its other signatures are no second message', async () => {
      const next = generateWebhookSecret()
      const { publicKey, privateKey } = await generateKeyPair()
      const headers = await signer({ secret: [secret, next], privateKey }).sign({ id: 'a', body })
      for (const keys of [
        { secret },
        { secret: [generateWebhookSecret(), next] },
        { secret: undefined, publicKey },
      ])
        expect(await codeOf(verifier(keys).verify(body, headers))).toBe('ok')
      expect(await codeOf(verifier({ secret: generateWebhookSecret() }).verify(body, headers))).toBe(
        'bad_signature',
      )

      const all = verifier({ secret: [secret, next], publicKey })
      const codes = []
      for (const one of headers['webhook-signature'].split(' '))
        codes.push(await codeOf(all.verify(body, { ...headers, 'webhook-signature': `v9,later ${one}` })))
      expect(codes).toEqual(['ok', 'replayed', 'replayed'])
    })

    test('refuses a repeated attempt to its last instant, and takes a retry', async () => {
      let now = NOW
      const { verify } = verifier({ now: () => now })
      const { sign } = signer({ now: () => now })
      const headers = await sign({ id: 'a', body })
      expect(await codeOf(verify('forged', headers))).toBe('bad_signature')
      const copies = await Promise.all([1, 2, 3].map(() => codeOf(verify(body, headers))))
      expect(copies.sort()).toEqual(['ok', 'replayed', 'replayed'])
      now += 300_000
      expect(await codeOf(verify(body, headers))).toBe('replayed')
      expect(await codeOf(verify(body, await sign({ id: 'a', body })))).toBe('ok')
    })

    test.each([
      [300_000, 'ok'],
      [300_001, 'expired'],
      [-300_000, 'ok'],
      [-300_001, 'clock_skew'],
    ])('at an age of %i ms is %s', async (age, code) => {
      const headers = await signer().sign({ id: 'a', body })
      expect(await codeOf(verifier({ now: () => NOW + age }).verify(body, headers))).toBe(code)
    })

    test('refuses an attempt that expires while it is being verified', async () => {
      const readings = [NOW, NOW + 300_001]
      const headers = await signer().sign({ id: 'a', body })
      expect(await codeOf(verifier({ now: () => readings.shift() }).verify(body, headers))).toBe('expired')
    })

    test('takes no second split of the signed bytes', async () => {
      const seconds = String(NOW / 1000)
      const headers = await signer().sign({ id: 'a', body: `${seconds}.rest` })
      expect(await codeOf(verifier().verify('rest', { ...headers, 'webhook-id': `a.${seconds}` }))).toBe(
        'malformed',
      )
      const shifted = { ...headers, 'webhook-timestamp': `${seconds}.${seconds}` }
      expect(await codeOf(verifier().verify('rest', shifted))).toBe('malformed')
    })

    test.each(['01800000000', '+1800000000', '18e8', '0x6b49d200', '1800000000 ', '1800000000.0'])(
      'refuses the timestamp %j, even when signed',
      async (timestamp) => {
        expect(await codeOf(verifier().verify(body, rawHeaders('a', timestamp, body)))).toBe('malformed')
      },
    )

    test('takes one spelling of a signature', async () => {
      const headers = await signer().sign({ id: 'a', body })
      const good = headers['webhook-signature']
      const spareBits = `${good.slice(0, -2)}${String.fromCharCode(good.charCodeAt(good.length - 2) + 1)}=`
      for (const bad of [
        `${good}=`,
        good.slice(0, -1),
        `${good}\n`,
        spareBits,
        good.replace('v1', 'v1a'),
        'v1,',
      ])
        expect(await codeOf(verifier().verify(body, { ...headers, 'webhook-signature': bad }))).toBe(
          'bad_signature',
        )
    })

    test('reads headers and bytes in every form', async () => {
      const headers = await signer().sign({ id: 'a', body })
      const recased = Object.fromEntries(
        Object.entries(headers).map(([name, value]) => [name.toUpperCase(), [value]]),
      )
      const bytes = Buffer.from(body)
      for (const [payload, given] of [
        [bytes, new Headers(headers)],
        [new Uint8Array(bytes).buffer, recased],
        [runInNewContext('Uint8Array').from(bytes), headers],
      ])
        expect(await codeOf(verifier().verify(payload, given))).toBe('ok')
      expect(await codeOf(verifier().verify(body, {}))).toBe('missing_signature')
    })

    test('keeps calls in flight apart', async () => {
      const { sign } = signer()
      const { verify } = verifier()
      const bodies = [1, 300_000, 2, 100_000, 3].map((size) => 'x'.repeat(size))
      const headers = await Promise.all(bodies.map((text, index) => sign({ id: `m${index}`, body: text })))
      const codes = await Promise.all(bodies.map((text, index) => codeOf(verify(text, headers[index]))))
      expect(codes).toEqual(bodies.map(() => 'ok'))
    })

    test('limits the body, the id and the signatures', async () => {
      const headers = await signer().sign({ id: 'a', body })
      const check = (change: object) => codeOf(verifier().verify(body, { ...headers, ...change }))
      expect(await codeOf(verifier({ maxBodyBytes: body.length }).verify(body, headers))).toBe('too_large')
      expect(await check({ 'webhook-id': 'a'.repeat(1025) })).toBe('malformed')
      expect(await check({ 'webhook-signature': 'v1,AAAA '.repeat(600) })).toBe('malformed')
      expect(await check({ 'webhook-signature': 'v1a,AAAA '.repeat(9) })).toBe('malformed')
    })

    test('does not let a lone surrogate stand for U+FFFD', async () => {
      const headers = rawHeaders('\ufffd', String(NOW / 1000), '\ufffd')
      expect(await codeOf(verifier().verify('\ud83d', headers))).toBe('malformed')
      expect(await codeOf(verifier().verify('\ufffd', { ...headers, 'webhook-id': '\ud83d' }))).toBe(
        'malformed',
      )
      await expect(signer().sign({ id: 'a', body: '\ud83d' })).rejects.toThrow(/surrogate/)
    })

    test('carries any allowed id through real headers', async () => {
      const ids = fc.string({
        unit: fc.oneof(fc.string({ unit: 'grapheme', maxLength: 1 }), fc.constantFrom('%', '25', 'a')),
      })
      await fc.assert(
        fc.asyncProperty(ids, async (middle) => {
          fc.pre(!/[."]/.test(middle))
          const id = `<${middle}>`
          const headers = new Headers(await signer().sign({ id, body }))
          expect(await verifier().verify(body, headers)).toMatchObject({ ok: true, id })
        }),
      )
    })

    test('never throws on, or accepts, a changed header', async () => {
      const headers = await signer().sign({ id: 'a', body })
      const { verify } = verifier()
      const names = fc.constantFrom(...Object.keys(headers))
      await fc.assert(
        fc.asyncProperty(
          names,
          fc.oneof(fc.string({ unit: 'binary' }), fc.anything()),
          async (name, value: any) => {
            fc.pre(value !== headers[name] && value?.[0] !== headers[name])
            expect(await verify(body, { ...headers, [name]: value })).toMatchObject({ ok: false })
          },
        ),
      )
    })
  })

  describe("7h3's scheme", () => {
    const options = { scheme: '7h3', secret: 'a text secret, keyed as UTF-8' }
    const bytes = Buffer.from([0xff, 0xfe, 1])
    const signed = Buffer.concat([Buffer.from(`${NOW}.`), bytes])

    test('signs raw bytes with an HMAC, and refuses a replay however it is spelt', async () => {
      const headers = await signer(options).sign({ body: bytes })
      const mac = createHmac('sha256', options.secret).update(signed).digest('base64url')
      expect(headers).toEqual({ 'x-7h3-ts': String(NOW), 'x-7h3-sig': mac })
      const { verify } = verifier(options)
      expect(await codeOf(verify(bytes, headers))).toBe('ok')
      expect(await codeOf(verify(bytes, headers))).toBe('replayed')
      expect(await codeOf(verify(bytes, { ...headers, 'x-7h3-sig': `${mac}=` }))).toBe('bad_signature')
      expect(await codeOf(verify(body, await signer(options).sign({ body })))).toBe('ok')
    })

    test('verifies Ed25519', async () => {
      const pair = generateKeyPairSync('ed25519')
      const publicKey = pair.publicKey.export({ format: 'der', type: 'spki' }).toString('base64url')
      const headers = {
        'x-7h3-ts': String(NOW),
        'x-7h3-sig': sign(null, signed, pair.privateKey).toString('base64url'),
      }
      expect(
        await codeOf(verifier({ scheme: '7h3', secret: undefined, publicKey }).verify(bytes, headers)),
      ).toBe('ok')
    })

    test('refuses the future, other number forms, and the other scheme', async () => {
      const { verify } = verifier(options)
      const future = await signer({ ...options, now: () => NOW + 300_001 }).sign({ body })
      expect(await codeOf(verify(body, future))).toBe('clock_skew')
      for (const timestamp of ['18e11', `0x${NOW.toString(16)}`])
        expect(await codeOf(verify(body, { ...future, 'x-7h3-ts': timestamp }))).toBe('malformed')
      expect(await codeOf(verify(body, await signer().sign({ id: 'a', body })))).toBe('missing_signature')
    })
  })
})

describe('set-up', async () => {
  const pair = await generateWebhookKeyPair()
  const create = (options: object) =>
    createWebhookVerifier({ replayCache: createMemoryReplayStore(), ...options })

  test.each([
    undefined,
    null,
    '',
    [],
    'whsec_',
    'whsec_c2hvcnQ=',
    `${secret}!`,
    'not a secret at all, just words',
    7,
    pair.publicKey,
    pair.privateKey,
    [secret, undefined],
  ])('refuses a malformed secret without repeating it (%#)', (bad) => {
    for (const build of [create, createWebhookSigner as typeof create]) {
      expect(() => build({ secret: bad })).toThrow(
        expect.objectContaining({
          code: 'invalid_key',
          message: expect.not.stringMatching(/[\w+/]{30}|just words/),
        }),
      )
    }
  })

  test.each([
    `${secret}\r\n`,
    `\ufeff ${secret}\n\n`,
    secret.slice(6),
    secret.slice(0, -1),
    Buffer.from(secret.slice(6), 'base64'),
  ])('reads a secret as people paste it (%#)', async (pasted) => {
    const headers = await createWebhookSigner({ secret }).sign({ id: 'a', body })
    expect(await codeOf(create({ secret: pasted }).verify(body, headers))).toBe('ok')
  })

  test('names each other mistake', async () => {
    expect(() => create({ publicKey: pair.privateKey })).toThrow(/pass the public half/)
    expect(() => createWebhookSigner({ privateKey: pair.publicKey })).toThrow(/pass the private half/)
    expect(() => create({ publicKey: `whpk_${Buffer.alloc(32).toString('base64')}` })).toThrow(/small order/)
    expect(() => create({ scheme: '7h3', secret: pair.publicKey })).toThrow(/publicKey/)
    expect(() => createWebhookSigner({ scheme: '7h3', secret: [secret, secret] })).toThrow(/at most 1/)
    expect(() => create({ secret, replayCache: undefined })).toThrow(/replayCache/)
    expect(() => create({ secret, toleranceMs: 300 })).toThrow(/milliseconds/)
    expect(() => create({ secret, scheme: 'toString' })).toThrow(/scheme/)
    await expect(create({ secret }).verify({ parsed: true } as any, {})).rejects.toThrow(/express\.raw/)
    for (const id of [undefined, '', 'a.b', 'a\r\nx-injected: 1', ' a', '{"body"', 'é'.repeat(200)])
      await expect(createWebhookSigner({ secret }).sign({ id, body })).rejects.toThrow(/^id must/)
  })
})
