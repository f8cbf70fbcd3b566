import fc from 'fast-check'
import { createHash } from 'node:crypto'
import {
  createEnvelope,
  createMemoryReplayStore,
  createReceiver,
  createSender,
  generateKeyPair,
  signEnvelopeHmac,
} from 'sealwire'
import { refusalResponse, signRequest, signResponse, verifyRequest, verifyResponse } from 'sealwire/http'
import { describe, expect, test } from 'vitest'
import { PROVIDERS, describeOnBackends } from '../../support/matrix.js'
import { SECRET, party } from '../../support/parties.js'
import { JSON_TYPE, api, client } from './support.js'

const URL = 'http://127.0.0.1/orders?limit=1'
const POST = { method: 'POST', headers: JSON_TYPE, body: '{"n":1}' }
const withEnvelope = (envelope: string) => new Request(URL, { headers: { 'x-7h3-envelope': envelope } })

describeOnBackends('requests', () => {
  test.each(PROVIDERS)('are accepted once, and stay readable, on $name', async ({ crypto }) => {
    const { receiver } = api({ crypto })
    const signed = await client().sign(`${URL}#fragment`, POST)
    const result: any = await verifyRequest(receiver, signed)
    expect(result).toMatchObject({ ok: true, sender: 'client', bound: true })
    expect(Buffer.from(result.body).toString()).toBe(POST.body)
    expect(await verifyRequest(receiver, signed)).toMatchObject({ code: 'replayed' })
    expect(await signed.text()).toBe(POST.body)
  })

  test('carry any id in a header of printable ASCII', async () => {
    const id = 'агент 🙂\r\nx-injected: 1\u007f'
    const keys = await generateKeyPair()
    const sender = createSender({ id, key: { alg: 'ED25519', keyId: 'ключ', ...keys } })
    const trusted = [{ sender: id, alg: 'ED25519', keyId: 'ключ', ...keys }] as const
    const receiver = createReceiver({ id: '受信', keys: trusted, replayCache: createMemoryReplayStore() })
    const signed = await signRequest(sender, new Request(`${URL}&q=é\\"`), { recipient: '受信' })
    expect([...signed.headers.keys()]).toEqual(['x-7h3-envelope'])
    expect(signed.headers.get('x-7h3-envelope')).toMatch(/^[ -~]+$/)
    expect(await verifyRequest(receiver, signed)).toMatchObject({ ok: true, sender: id })
  })
})

describe('a request', () => {
  test('has the documented content', async () => {
    const { body } = JSON.parse((await client().sign(URL, POST)).headers.get('x-7h3-envelope')!)
    const digest = createHash('sha256').update(POST.body).digest('base64url')
    expect(body).toEqual({
      intent: 'TASK',
      capability: 'sealwire:http-request/1',
      content: `POST /orders?limit=1 application/json ${digest}`,
      correlationId: '2',
    })
  })

  test.each([
    ['method', URL, { method: 'PUT' }],
    ['path', 'http://127.0.0.1/admin?limit=1', {}],
    ['query', `${URL}0`, {}],
    ['missing query', 'http://127.0.0.1/orders', {}],
    ['body', URL, { body: '{"n":2}' }],
    ['missing body', URL, { body: null }],
    ['content type', URL, { type: 'application/x-www-form-urlencoded' }],
  ])('with another %s is refused, and uses nothing up', async (_, url, { type, ...change }: any) => {
    const { receiver } = api()
    const signed = await client().sign(URL, POST)
    const moved = new Request(url, { ...POST, headers: signed.headers, ...change })
    if (type) moved.headers.set('content-type', type)
    expect(await verifyRequest(receiver, moved)).toMatchObject({ ok: false, code: 'binding_mismatch' })
    expect(await verifyRequest(receiver, signed)).toMatchObject({ ok: true })
  })

  test('needs its recipient, and passes as no other kind of message', async () => {
    const { sender, sign } = client()
    const { receiver } = api()
    await expect(signRequest(sender, new Request(URL), {} as any)).rejects.toThrow(/recipient/)
    const other = await signRequest(sender, new Request(URL), { recipient: 'billing' })
    expect(await verifyRequest(receiver, other)).toMatchObject({ code: 'wrong_recipient' })
    const envelope = (await sign(URL)).headers.get('x-7h3-envelope')!
    expect(await receiver.receive(envelope)).toMatchObject({ code: 'wrong_capability' })
  })

  test('can be signed again, but not once its body is spent', async () => {
    const { sender } = client()
    const request = new Request(URL, POST)
    await signRequest(sender, request, { recipient: 'api' })
    const signed = await signRequest(sender, request, { recipient: 'api' })
    expect(signed.redirect).toBe('manual')
    await signed.text()
    await expect(verifyRequest(api().receiver, signed)).rejects.toMatchObject({ code: 'body_consumed' })
  })

  test('is read no further than the limit, and a broken body is a refusal', async () => {
    const { headers } = await client().sign(URL, POST)
    const streamed = (pull: any) =>
      new Request(URL, { method: 'POST', headers, duplex: 'half', body: new ReadableStream({ pull }) } as any)
    let pulls = 0
    const endless = streamed((stream: any) => (pulls++, stream.enqueue(new Uint8Array(1000))))
    const result: any = await verifyRequest(api().receiver, endless, { maxBodyBytes: 5000 })
    expect(refusalResponse(result).status).toBe(413)
    expect(pulls).toBeLessThan(12)
    const broken = streamed((stream: any) => stream.error(new Error('reset')))
    expect(await verifyRequest(api().receiver, broken)).toMatchObject({ code: 'malformed' })
  })

  test('with any edit to its envelope is refused without a throw', async () => {
    const envelope = (await client().sign(URL)).headers.get('x-7h3-envelope')!
    const { receiver } = api()
    const edits = fc.tuple(
      fc.nat(envelope.length - 1),
      fc.string({ minLength: 1, maxLength: 1 }),
      fc.boolean(),
    )
    await fc.assert(
      fc.asyncProperty(edits, async ([at, character, acceptUnbound]) => {
        fc.pre(envelope[at] !== character)
        const edited = withEnvelope(envelope.slice(0, at) + character + envelope.slice(at + 1))
        expect(await verifyRequest(receiver, edited, { acceptUnbound })).toMatchObject({ ok: false })
      }),
    )
  })
})

describe("a 7h3 peer's request", () => {
  const peerRequest = async () => {
    const envelope = createEnvelope({ sender: 'client', intent: 'TASK', content: URL })
    return withEnvelope(JSON.stringify(await signEnvelopeHmac(envelope, SECRET, 'k1')))
  }

  test('is accepted only on request, once, and marked as unbound', async () => {
    const { receiver } = api()
    const request = await peerRequest()
    expect(await verifyRequest(receiver, request)).toMatchObject({ ok: false })
    expect(await verifyRequest(receiver, request, { acceptUnbound: true })).toMatchObject({
      ok: true,
      bound: false,
    })
    expect(await verifyRequest(receiver, request, { acceptUnbound: true })).toMatchObject({
      code: 'replayed',
    })
  })

  test('does not loosen a bound request, even one dressed up as unbound', async () => {
    const { receiver } = api()
    const envelope = (await client().sign(`${URL}0`)).headers.get('x-7h3-envelope')!
    const verify = (text: string) => verifyRequest(receiver, withEnvelope(text), { acceptUnbound: true })
    expect(await verify(envelope)).toMatchObject({ code: 'binding_mismatch' })
    expect(await verify(envelope.replace('sealwire:', '\\u0073ealwire:'))).toMatchObject({
      code: 'wrong_capability',
    })
  })
})

describe('a response', () => {
  async function exchange(signer = api().sender) {
    const caller = client()
    const request = await caller.sign(URL, POST)
    const verified: any = await verifyRequest(api().receiver, request)
    const answer = new Response('made', { status: 201, headers: { location: '/orders/1' } })
    return { caller, request, response: await signResponse(signer, answer, verified) }
  }

  test('is accepted, stays readable and is kept out of caches', async () => {
    const { caller, request, response } = await exchange()
    expect(await verifyResponse(caller.receiver, response, request)).toMatchObject({ ok: true })
    expect(await response.text()).toBe('made')
    expect(response.headers.get('cache-control')).toBe('no-store')
  })

  test('is refused with another status, body, location or request', async () => {
    const { caller, request, response } = await exchange()
    const { headers } = response
    const elsewhere = { ...Object.fromEntries(headers), location: '/admin' }
    for (const [moved, asked] of [
      [new Response('made', { status: 200, headers }), request],
      [new Response('lost', { status: 201, headers }), request],
      [new Response('made', { status: 201, headers: elsewhere }), request],
      [response, await caller.sign(URL, POST)],
    ] as const) {
      expect(await verifyResponse(caller.receiver, moved, asked)).toMatchObject({ code: 'binding_mismatch' })
    }
    expect(await verifyResponse(caller.receiver, response, request)).toMatchObject({ ok: true })
  })

  test('must come from the recipient that was asked, not just from a trusted party', async () => {
    const { request, response } = await exchange(party('billing', 'client').sender)
    const result = await verifyResponse(party('client', 'billing').receiver, response, request)
    expect(result).toMatchObject({ code: 'binding_mismatch', message: expect.stringMatching(/recipient/) })
  })

  test('does not pass as a request, nor with its timestamp as text', async () => {
    const { caller, request, response } = await exchange()
    const envelope = response.headers.get('x-7h3-response')!
    const asRequest = await verifyRequest(caller.receiver, withEnvelope(envelope), { acceptUnbound: true })
    expect(asRequest).toMatchObject({ code: 'wrong_capability' })
    response.headers.set('x-7h3-response', envelope.replace(/("timestampMs":)(\d+)/, '$1"$2"'))
    expect(await verifyResponse(caller.receiver, response, request)).toMatchObject({ ok: false })
  })

  test('is capped, and needs the signed request', async () => {
    const { caller, request, response } = await exchange()
    const capped = await verifyResponse(caller.receiver, response, request, { maxResponseBytes: 3 })
    expect(capped).toMatchObject({ code: 'too_large' })
    await expect(verifyResponse(caller.receiver, response, new Request(URL))).rejects.toThrow(/signRequest/)
    await expect(signResponse(api().sender, response, request as any)).rejects.toThrow(/verifyRequest/)
  })
})
