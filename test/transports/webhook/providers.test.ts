import fc from 'fast-check'
import { createHash } from 'node:crypto'
import { createMemoryReplayStore, webCrypto } from 'sealwire'
import { nodeCrypto } from 'sealwire/node'
import {
  createWebhookSigner,
  createWebhookVerifier,
  generateWebhookKeyPair,
  generateWebhookSecret,
} from 'sealwire/webhook'
import { Webhook as Svix } from 'svix'
import { describe, expect, test, vi } from 'vitest'
import { NAMES, PROVIDERS, type Provider, eventBody } from './providers.js'
import { SECRETS } from './secrets.js'

const NOW = 1_800_000_000_000
const DAY_MS = 86_400_000
const body = eventBody('evt_1')

function setUp(scheme: Provider, options: object = {}) {
  const clock = { ms: NOW }
  const handler = vi.fn()
  const verifier = createWebhookVerifier({
    name: 'orders',
    scheme,
    secret: SECRETS[scheme],
    replayCache: createMemoryReplayStore(),
    now: () => clock.ms,
    onError() {},
    ...options,
  })
  const sign = (text = body, secret?: string) => PROVIDERS[scheme].sign(text, clock.ms, secret)
  const deliver = async (text = body, headers: object = {}) =>
    (await verifier.handle(text, { ...(await sign(text)), ...headers }, handler)).status
  async function codeOf(headers: Record<string, string>, text = body) {
    const result = await verifier.verify(text, headers)
    return result.ok ? 'ok' : result.code
  }
  return { clock, handler, verifier, sign, deliver, codeOf }
}

function setUpError(scheme: Provider, options: object): any {
  try {
    setUp(scheme, options)
  } catch (error) {
    return error
  }
}

describe.each(NAMES)('%s', (scheme) => {
  const provider = PROVIDERS[scheme]
  const secret = SECRETS[scheme]

  test.each([
    ['WebCrypto', webCrypto],
    ['nodeCrypto', nodeCrypto],
  ])("agrees with the provider's package on %s", (_, crypto) => {
    const signer = createWebhookSigner({ scheme, secret, crypto })
    const replayCache = { claim: () => 'claimed' }
    const { verifier, sign } = setUp(scheme, { crypto, replayCache })
    const texts = fc.oneof(fc.json(), fc.string({ unit: 'grapheme', minLength: 1 }))
    const agrees = fc.asyncProperty(texts, async (text) => {
      expect(await provider.verify(text, await signer.sign({ body: text }))).toBe(true)
      expect((await verifier.verify(Buffer.from(text), new Headers(await sign(text)))).ok).toBe(true)
    })
    return fc.assert(agrees, { numRuns: 50 })
  })

  test('accepts an attempt once, and a forgery does not use it up', async () => {
    const { sign, codeOf } = setUp(scheme)
    const headers = await sign()
    expect(await codeOf(headers, `${body} `)).toBe('bad_signature')
    expect(await codeOf(await sign(body, `${secret}x`))).toBe('bad_signature')
    expect(await codeOf({})).toBe('missing_signature')
    expect([await codeOf(headers), await codeOf(headers)]).toEqual(['ok', 'replayed'])
  })

  test('reads a body in shared memory, which WebCrypto refuses', async () => {
    const { sign, verifier } = setUp(scheme)
    const shared = new Uint8Array(new SharedArrayBuffer(body.length))
    shared.set(Buffer.from(body))
    expect((await verifier.verify(shared, await sign())).ok).toBe(true)
  })

  test('refuses any edit of the signed headers', async () => {
    const { sign, codeOf } = setUp(scheme, { crypto: nodeCrypto })
    const { 'x-github-delivery': _, ...headers } = await sign()
    const characters = fc.constantFrom('', ...'09afAFg =,.-\0ÿİš')
    const edits = fc.tuple(fc.constantFrom(...Object.keys(headers)), fc.nat(), characters)
    await fc.assert(
      fc.asyncProperty(edits, async ([name, place, character]) => {
        const at = place % headers[name]!.length
        const edited = headers[name]!.slice(0, at) + character + headers[name]!.slice(at + 1)
        fc.pre(edited !== headers[name])
        expect(await codeOf({ ...headers, [name]: edited })).not.toBe('ok')
      }),
    )
  })

  test('handles an event once, through a failure and a change of secret', async () => {
    const replayCache = createMemoryReplayStore()
    const before = setUp(scheme, { replayCache })
    before.handler.mockRejectedValueOnce(new Error('down'))
    expect([await before.deliver(), await before.deliver()]).toEqual([500, 204])
    const after = setUp(scheme, { replayCache, secret: `${secret}2` })
    after.clock.ms += 60_000
    expect(await after.deliver(body, await after.sign(body, `${secret}2`))).toBe(204)
    expect([before.handler.mock.calls.length, after.handler.mock.calls.length]).toEqual([2, 0])
  })

  test('remembers an event for as long as the docs say', async () => {
    const { clock, deliver, handler } = setUp(scheme)
    await deliver()
    clock.ms += { stripe: 30, github: 30, slack: 2 }[scheme] * DAY_MS + 300_000
    await deliver()
    expect(handler).toHaveBeenCalledTimes(1)
    clock.ms += 1000
    await deliver()
    expect(handler).toHaveBeenCalledTimes(2)
  })

  test.each(['sk_live_', 'rk_test_', 'ghp_', 'github_pat_', 'xoxb-', 'xapp-'])(
    'refuses a %s token as the secret',
    (prefix) => {
      const error = setUpError(scheme, { secret: `${prefix}NotForAnyErrorMessage` })
      expect(error).toMatchObject({ code: 'invalid_key', message: expect.stringMatching(/API key or token/) })
      expect(error.message).not.toContain('NotFor')
    },
  )

  test('takes a secret from a file, or says what is wrong with it', async () => {
    for (const fromFile of [`${secret}\r\n`, Buffer.from(`${secret}\n`)]) {
      if (scheme === 'github') expect(setUpError(scheme, { secret: fromFile }).message).toMatch(/whitespace/)
      else expect(await setUp(scheme, { secret: fromFile }).deliver()).toBe(204)
    }
    for (const unfit of ['', 'whsec_short', undefined])
      expect(setUpError(scheme, { secret: unfit }).code).toBe('invalid_key')
  })

  test('has no key pairs', async () => {
    const { publicKey, privateKey } = await generateWebhookKeyPair()
    expect(setUpError(scheme, { publicKey }).message).toMatch(/no key pairs/)
    expect(() => createWebhookSigner({ scheme, privateKey })).toThrow(/no key pairs/)
  })
})

describe.each(['stripe', 'slack'] as const)('the signed time and id of %s', (scheme) => {
  test('an attempt must be in time, and verify accepts a retry under the same id', async () => {
    const { clock, sign, codeOf, verifier } = setUp(scheme)
    expect(await codeOf(await PROVIDERS[scheme].sign(body, NOW - 301_000))).toBe('expired')
    expect(await codeOf(await PROVIDERS[scheme].sign(body, NOW + 301_000))).toBe('clock_skew')
    for (clock.ms of [NOW, NOW + 1000])
      expect(await verifier.verify(body, await sign())).toEqual({
        ok: true,
        id: 'evt_1',
        timestampMs: clock.ms,
      })
  })

  test('a retry whose body differs is the same event, and a nested id names none', async () => {
    const { clock, deliver, handler } = setUp(scheme)
    const nested = { id: 'evt_2', event_id: 'evt_2' }
    await deliver(JSON.stringify({ first: nested, id: 'evt_1', event_id: 'evt_1', last: nested }))
    clock.ms += 3_600_000
    await deliver(eventBody('evt_1', { pending_webhooks: 1 }))
    await deliver(eventBody('evt_2'))
    expect(handler.mock.calls.map(([{ id }]) => id)).toEqual(['evt_1', 'evt_2'])
  })
})

test("one provider's ids cannot use up another's, even under one name", async () => {
  const replayCache = createMemoryReplayStore()
  for (const { deliver, handler } of [setUp('stripe', { replayCache }), setUp('slack', { replayCache })]) {
    await deliver()
    expect(handler).toHaveBeenCalledOnce()
  }
})

describe('Stripe', () => {
  test('reads the header of a secret roll, and writes one', async () => {
    const { sign, codeOf } = setUp('stripe')
    const other = `${SECRETS.stripe}2`
    const v1 = (await sign())['stripe-signature']!.split(',')[1]!
    const start = (await sign(body, other))['stripe-signature']!
    expect(await codeOf({ 'stripe-signature': `${start},${v1.replace('v1', 'v0')}` })).toBe('bad_signature')
    expect(await codeOf({ 'stripe-signature': `${start},${v1},v0=00,destination=we_1` })).toBe('ok')
    expect(await codeOf(await sign())).toBe('replayed')
    const signer = createWebhookSigner({ scheme: 'stripe', secret: [other, SECRETS.stripe] })
    expect(PROVIDERS.stripe.verify(body, await signer.sign({ body }))).toBe(true)
  })

  test('takes one time, and 4,096 characters', async () => {
    const { sign, codeOf } = setUp('stripe')
    const header = (await sign())['stripe-signature']!
    for (const unfit of [
      `${header},t=1800000001`,
      header.slice(2),
      header.replace('t=', 't=0'),
      header.padEnd(4097, ','),
    ])
      expect(await codeOf({ 'stripe-signature': unfit })).toBe('malformed')
    expect(await codeOf({ 'stripe-signature': header.padEnd(4096, ',') })).toBe('ok')
  })

  test('a thin event has its own id, not that of its object', async () => {
    const { deliver, handler } = setUp('stripe')
    await deliver(
      JSON.stringify({ related_object: { id: 'mtr_1' }, id: 'evt_test_1', object: 'v2.core.event' }),
    )
    expect(handler.mock.calls[0]![0].id).toBe('evt_test_1')
  })

  test('refuses a secret without its prefix, or in quotes', () => {
    for (const secret of [SECRETS.stripe.slice(6), `"${SECRETS.stripe}"`])
      expect(setUpError('stripe', { secret }).message).toMatch(/whsec_/)
  })
})

test('Slack: a command runs again when it is signed again, and is forgotten once it is too old to replay', async () => {
  const replayCache = createMemoryReplayStore()
  const commit = vi.spyOn(replayCache, 'commit')
  const { clock, deliver, handler } = setUp('slack', { replayCache })
  const command = 'command=%2Froll&text={"event_id":"Ev1"}'
  await deliver(command)
  await deliver(command)
  expect(handler).toHaveBeenCalledTimes(1)
  expect(commit.mock.calls[0]![0].expiresAtMs).toBe(NOW + 300_000)
  clock.ms += 1000
  await deliver(command)
  expect(handler).toHaveBeenCalledTimes(2)
})

describe('GitHub', () => {
  const under = (id: string) => ({ 'x-github-delivery': id })

  test('a handled body gets 204 under its id and 409 under any other, however often', async () => {
    const events: string[] = []
    const { deliver, handler } = setUp('github', {
      telemetry: (event: any) => events.push(event.code ?? event.phase),
    })
    const statuses = []
    for (const id of ['a', 'b', 'b', '', 'a']) statuses.push(await deliver(body, under(id)))
    expect(statuses).toEqual([204, 409, 409, 409, 204])
    expect(await Promise.all([...'abab'].map((id) => deliver(body, under(id))))).toEqual([204, 409, 204, 409])
    expect(handler).toHaveBeenCalledOnce()
    expect(events).toEqual(['accepted', ...Array(8).fill('replayed')])
  })

  test('only the id that succeeded is known', async () => {
    const { deliver, handler } = setUp('github')
    handler.mockReturnValueOnce(new Response(null, { status: 502 }))
    const statuses = []
    for (const id of 'abab') statuses.push(await deliver(body, under(id)))
    expect(statuses).toEqual([502, 204, 409, 204])
  })

  test("a captured body cannot use up another delivery's id, or its body's", async () => {
    const { deliver, handler } = setUp('github')
    const next = 'payload=%7B%7D'
    const digest = createHash('sha256').update(next).digest('base64url')
    await deliver(eventBody('captured'), under('next'))
    await deliver(body, under(digest))
    expect(await deliver(next, { ...under('next'), 'x-github-event': 'push' })).toBe(204)
    expect(structuredClone(handler.mock.calls[2]![0])).toEqual({
      id: digest,
      timestampMs: NOW,
      body: new TextEncoder().encode(next),
      mayBeRepeat: false,
    })
  })

  test('limits the delivery id, and ignores the SHA-1 header', async () => {
    const { deliver, codeOf } = setUp('github')
    expect(await deliver(body, under('a'.repeat(1025)))).toBe(401)
    expect(await deliver(body, under('a'.repeat(1024)))).toBe(204)
    expect(await codeOf({ 'x-hub-signature': `sha1=${'0'.repeat(40)}` })).toBe('missing_signature')
  })

  test('a store that fails over the delivery id neither runs the handler again nor gives a false 409', async () => {
    const store = createMemoryReplayStore()
    const onlyEvents = (method: 'claim' | 'commit') => (entry: any, nowMs: number, lease: any) =>
      entry.nonce === 'event' ? store[method](entry, nowMs, lease) : Promise.reject(new Error('down'))
    const onError = vi.fn()
    const { deliver, handler } = setUp('github', {
      onError,
      replayCache: { claim: onlyEvents('claim'), commit: onlyEvents('commit') },
    })
    expect([await deliver(), await deliver()]).toEqual([204, 503])
    expect([handler.mock.calls.length, onError.mock.calls.length]).toEqual([1, 1])
  })
})

test('svix- headers are Standard Webhooks under other names', async () => {
  const secret = generateWebhookSecret()
  const { verify } = createWebhookVerifier({ secret, replayCache: createMemoryReplayStore() })
  const date = new Date()
  const values = {
    id: 'msg_1',
    timestamp: String(Math.floor(+date / 1000)),
    signature: new Svix(secret).sign('msg_1', date, body),
  }
  const named = (prefix: string) =>
    Object.fromEntries(Object.entries(values).map(([name, value]) => [prefix + name, value]))
  expect(await verify(body, { ...named('Svix-'), 'webhook-id': 'stray' })).toMatchObject({
    ok: true,
    id: 'msg_1',
  })
  expect(await verify(body, named('webhook-'))).toMatchObject({ code: 'replayed' })
  const ours = await createWebhookSigner({ secret }).sign({ id: 'msg_2', body })
  expect(new Svix(secret).verify(body, ours)).toEqual(JSON.parse(body))
})
