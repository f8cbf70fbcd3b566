import * as grpc from '@grpc/grpc-js'
import fc from 'fast-check'
import { once } from 'node:events'
import { createServer } from 'node:http'
import { promisify } from 'node:util'
import {
  GRPC_METADATA_KEY as KEY,
  RESPONSE_HEADER,
  signGrpcCall,
  signQueueMessage,
  signResponse,
  verifyGrpcCall,
  verifyQueueBatch,
  verifyQueueMessage,
  verifyResponse,
  withGrpcVerification,
  wrapWebSocket,
} from 'sealwire/7h3'
import { createKeyring } from 'sealwire/keys'
import { createQueueConsumer } from 'sealwire/queue'
import { describe, expect, onTestFinished, test, vi } from 'vitest'
import { SECRET, party } from '../../support/parties.js'
import { Notes, dial, serve } from '../../transports/grpc/rig.js'
import { json, open, seal } from './peer.mjs'
import { FAULTS, TEXT, node } from './support.js'

const verdict = (result: any) => result.ok || (result.rejection ?? result).code
const wrap = (content: string, payload: unknown, fields?: object) =>
  JSON.stringify({ envelope: seal(content, fields), payload })
const responseHeaders = (body: string, fields?: object) => ({
  [RESPONSE_HEADER]: json(body, { intent: 'RESULT', ...fields }),
})

describe.each<[string, (fields?: object) => any, (wire: any, options: any) => Promise<any>]>([
  [
    'a response',
    (fields) => responseHeaders('hi', fields),
    (headers, options) => verifyResponse('hi', headers, options),
  ],
  ['a gRPC call', (fields) => ({ [KEY]: json('grpc-call', fields) }), verifyGrpcCall],
  ['a queue message', (fields) => wrap('job', 'job', fields), verifyQueueMessage],
])('%s', (_, make, verify) => {
  test('is accepted once, also without a recipient', async () => {
    const options = node()
    for (const wire of [make(), make({ recipient: undefined })])
      expect([verdict(await verify(wire, options)), verdict(await verify(wire, options))]).toEqual([
        true,
        'replayed',
      ])
  })

  test.each(FAULTS)('is refused as %s, before the claim, and telemetry hears of it', async (code, fields) => {
    const [claim, telemetry] = [vi.fn(), vi.fn()]
    const { receiver } = node('new', { replayCache: { claim }, telemetry })
    const result = await verify(make(fields), { receiver, peer: 'old' })
    expect([verdict(result), result.envelope]).toEqual([code, undefined])
    expect(claim).not.toHaveBeenCalled()
    expect(telemetry).toHaveBeenLastCalledWith(expect.objectContaining({ code }))
  })

  test("obeys the receiver's policy and size limit", async () => {
    expect(verdict(await verify(make(), node('new', { policy: () => false })))).toBe('policy_denied')
    expect(verdict(await verify(make(), node('new', { maxBytes: 200 })))).toBe('too_large')
  })

  test("7h3's options point to ours", async () => {
    await expect(verify(make(), { publicKey: 'x' })).rejects.toThrow('did you mean receiver')
    await expect(verify(make(), { keyRegistry: {} })).rejects.toThrow('did you mean receiver')
    for (const pin of [{ sender: 'old' }, { publicKey: 'x' }, { pear: 'old' }])
      await expect(verify(make(), { ...node(), ...pin })).rejects.toThrow('peer')
  })
})

test('no junk is accepted or throws', () =>
  fc.assert(
    fc.asyncProperty(fc.oneof(fc.string(), fc.json(), fc.uint8Array(), fc.anything()), async (junk: any) => {
      const options = node()
      const results = await Promise.all([
        verifyResponse('', { [RESPONSE_HEADER]: junk }, options),
        verifyGrpcCall({ [KEY]: junk }, options),
        verifyQueueMessage(junk, options),
        verifyQueueMessage({ envelope: junk, payload: junk }, options),
      ])
      expect(results.some(({ ok }) => ok)).toBe(false)
    }),
  ))

test('where 7h3 reads only Ed25519, a secret is refused', async () => {
  const secret = party('new', 'old')
  const keyring = createKeyring([{ sender: 'new', alg: 'HS256', keyId: 'k1', secret: SECRET }])
  for (const options of [secret, party('new', 'old', { key: keyring })])
    for (const sign of [signResponse, signQueueMessage])
      await expect(sign('x', options)).rejects.toThrow('only Ed25519')
  expect(() => wrapWebSocket({} as any, secret)).toThrow('only Ed25519')
  expect((await verifyGrpcCall(await signGrpcCall(secret), party('old', 'new'))).ok).toBe(true)
  await expect(signGrpcCall({ privateKey: 'x' } as any)).rejects.toThrow('did you mean sender')
})

test("ttlMs comes from the call, or else from the sender, or else is 7h3's", async () => {
  const ttlOf = async (options: any) => open(JSON.parse(await signQueueMessage('x', options)).envelope).ttlMs
  const set = node('new', {}, { ttlMs: 5000 })
  expect(await Promise.all([{ ...set, ttlMs: 7 }, set, node()].map(ttlOf))).toEqual([7, 5000, 3_600_000])
})

describe('responses', () => {
  async function fetchWith(headers: Record<string, string>, body: string) {
    const server = createServer((_, response) => response.writeHead(200, headers).end(Buffer.from(body)))
    onTestFinished(() => void server.close().closeAllConnections())
    await once(server.listen(0, '127.0.0.1'), 'listening')
    return fetch(`http://127.0.0.1:${(server.address() as any).port}`)
  }

  test('7h3 reads ours, with any text, up to the limit', async () => {
    const body = TEXT + 'x'.repeat(11_500)
    const { headers } = await signResponse(body, { ...node(), recipient: 'old', correlationId: 'm1' })
    const fields = open((await fetchWith(headers, body)).headers.get(RESPONSE_HEADER))
    expect(fields).toMatchObject({
      intent: 'RESULT',
      content: body,
      ttlMs: 60_000,
      recipient: 'old',
      correlationId: 'm1',
    })
    expect(fields.capability).toBeUndefined()
    await expect(signResponse('漢'.repeat(2100), node())).rejects.toThrow('sealwire/http')
    expect(await signResponse('漢'.repeat(2100), { ...node(), maxHeaderBytes: 20_000 })).toHaveProperty(
      'headers',
    )
    await expect(signResponse(Uint8Array.of(0xff), node())).rejects.toThrow('UTF-8')
  })

  test.each([
    ['UTF-8', '\ufeffé 漢 🙂', (header: string) => Buffer.from(header).toString('latin1')],
    ['Latin-1', 'café', (header: string) => header],
  ])("7h3's unescaped header is read when it travels as %s", async (_, body, encode) => {
    const response = await fetchWith({ [RESPONSE_HEADER]: encode(json(body, { intent: 'RESULT' })) }, body)
    expect(verdict(await verifyResponse(await response.arrayBuffer(), response.headers, node()))).toBe(true)
  })

  test("refusals have 7h3's reasons, and use nothing up", async () => {
    const { receiver } = node()
    const headers = responseHeaders('hi', { correlationId: 'm1', timestampMs: Date.now() - 5000 })
    const reason = async (body: any, given: any, options?: object) =>
      ((await verifyResponse(body, given, { receiver, ...options })) as any).reason
    expect([
      await reason('hi', {}),
      await reason('hi', { [RESPONSE_HEADER]: '{' }),
      await reason('ho', headers),
      await reason(Uint8Array.of(0xff), headers),
      await reason('hi', headers, { maxAgeMs: 1000 }),
      await reason('hi', headers, { correlationId: 'm2' }),
      await reason('hi', headers, { correlationId: 'm1', maxAgeMs: 50_000 }),
    ]).toEqual([
      'missing-header',
      'malformed-envelope',
      'content-mismatch',
      'content-mismatch',
      'ttl-expired',
      'binding_mismatch',
      undefined,
    ])
    await expect(reason({ parsed: true }, headers)).rejects.toThrow('Uint8Array')
  })
})

describe('gRPC', () => {
  function metadataOf(...values: string[]) {
    const metadata = new grpc.Metadata()
    for (const value of values) metadata.add(KEY, Buffer.from(value))
    return metadata
  }

  test('7h3 reads ours, under any key', async () => {
    const metadata = await signGrpcCall({ ...node(), recipient: 'ölд', metadataKey: 'x-auth' })
    expect(metadata['x-auth']).toMatch(/^[ -~]+$/)
    expect(open(metadata['x-auth'])).toMatchObject({ intent: 'TASK', content: 'grpc-call', ttlMs: 60_000 })
    expect((await verifyGrpcCall(metadata, { ...node('ölд'), metadataKey: 'x-auth' })).ok).toBe(true)
  })

  test("takes every shape of metadata, and gives 7h3's statuses", async () => {
    const status = async (metadata: any) => ((await verifyGrpcCall(metadata, node())) as any).code
    const call = json('grpc-call')
    for (const metadata of [metadataOf(call), metadataOf(call).getMap(), { [KEY]: [call] }])
      expect(await status(metadata)).toBeUndefined()
    const late = json('grpc-call', { timestampMs: 1e12 })
    const refused = [[], ['{'], [call, call], [late], [json('grpc-call', { sender: 'x' })], [json('a job')]]
    expect(await Promise.all(refused.map((values) => status(metadataOf(...values))))).toEqual([
      16, 3, 3, 4, 16, 16,
    ])
  })

  test('guards the handlers of a real server', async () => {
    const options = node()
    const server = new grpc.Server()
    const senderOf = (call: any) => ({ text: call['7h3Envelope'].header.sender })
    server.addService(Notes.service, {
      Unary: withGrpcVerification((call, reply: any) => reply(null, senderOf(call)), options),
      Download: withGrpcVerification((call: any) => (call.write(senderOf(call)), call.end()), options),
    })
    const client = dial(await serve(server), [])
    const calls = [
      (metadata: grpc.Metadata) => promisify(client.Unary.bind(client))({}, metadata),
      async (metadata: grpc.Metadata) => (await client.Download({}, metadata).toArray())[0],
    ]
    for (const call of calls) {
      const metadata = metadataOf(json('grpc-call'))
      expect(await call(metadata)).toEqual({ text: 'old' })
      await expect(call(metadata)).rejects.toMatchObject({ code: 16 })
    }
    await expect(withGrpcVerification(() => 1, options)({ metadata: {} })).rejects.toMatchObject({ code: 16 })
  })

  const error = new Error('/etc/secret')
  const raise = () => {
    throw error
  }
  test.each([
    ['throws', raise],
    ['rejects', async () => raise()],
  ])('a handler that %s ends only its call', async (_, handler) => {
    const errors: unknown[] = []
    const guarded = withGrpcVerification(handler, { ...node(), onError: (seen) => errors.push(seen) })
    const server = new grpc.Server()
    server.addService(Notes.service, { Unary: guarded, Download: guarded })
    const client = dial(await serve(server), [])
    const metadata = () => metadataOf(json('grpc-call'))
    const status = { code: grpc.status.UNKNOWN, details: 'Unknown error' }
    await expect(promisify(client.Unary.bind(client))({}, metadata())).rejects.toMatchObject(status)
    await expect(client.Download({}, metadata()).toArray()).rejects.toMatchObject(status)
    expect(errors).toEqual([error, error])
    await expect(guarded({ metadata: metadata() })).rejects.toBe(error)
  })
})

describe('queues', () => {
  test.each([Uint8Array.of(1), Buffer.of(1), new ArrayBuffer(1)])('bytes are no payload %#', (bytes) =>
    expect(signQueueMessage(bytes, node())).rejects.toThrow('base64'),
  )

  test('7h3 and Sealwire read whatever we write', () =>
    fc.assert(
      fc.asyncProperty(
        fc.oneof(fc.jsonValue(), fc.date({ noInvalidDate: true }), fc.constant(TEXT)),
        async (value) => {
          const text = await signQueueMessage(value, { ...node(), recipient: 'old' })
          const { envelope, payload } = JSON.parse(text)
          expect(open(envelope).content).toBe(typeof payload === 'string' ? payload : JSON.stringify(payload))
          expect(verdict(await verifyQueueMessage(text, node('old')))).toBe(true)
        },
      ),
    ))

  test('the payload comes from the signed content, however it is spelt or typed outside', async () => {
    const content = String.raw`{"name":"\u00e9","price":1.0}`
    const envelope = json(content)
    for (const payload of [content, JSON.stringify(content)]) {
      const text = `{"envelope":${envelope},"payload":${payload}}`
      for (const form of [text, Buffer.from(text), JSON.parse(text)])
        expect(await verifyQueueMessage(form, node())).toMatchObject({ payload: { name: 'é', price: 1 } })
    }
    expect(await verifyQueueMessage(wrap('null', null), node())).toMatchObject({ ok: true, payload: null })
  })

  test('a swapped, missing or bottomless payload is refused, and uses nothing up', async () => {
    const envelope = json('{"pay":10}')
    const tails = [
      ',"payload":{"pay":99}',
      '',
      `,"payload":${'['.repeat(1e5)}${']'.repeat(1e5)}`,
      ',"payload":{"pay":10}',
    ]
    const texts = tails.map((tail) => `{"envelope":${envelope}${tail}}`)
    const results = await verifyQueueBatch(texts, node())
    expect(results.map(verdict)).toEqual([...Array(3).fill('binding_mismatch'), true])
    expect(results[0]).toMatchObject({ raw: texts[0], error: expect.stringContaining('payload') })
  })

  test('a WebSocket frame is no job', async () => {
    expect(verdict(await verifyQueueMessage(wrap('x', 'x', { correlationId: '1' }), node()))).toBe(
      'binding_mismatch',
    )
  })

  test('what cannot be carried throws', async () => {
    await expect(signQueueMessage('x'.repeat(530_000), node())).rejects.toMatchObject({ code: 'too_large' })
    await expect(signQueueMessage(undefined, node())).rejects.toThrow('JSON')
  })

  test("Sealwire's own consumer takes ours only if it is told to", async () => {
    const text = await signQueueMessage('job', { ...node(), recipient: 'old' })
    const consume = (acceptUnbound: boolean) =>
      createQueueConsumer(node('old').receiver, { onMessage() {}, onDeadLetter() {}, acceptUnbound })(text)
    expect([(await consume(false)).status, (await consume(true)).status]).toEqual(['dead_letter', 'handled'])
  })
})
