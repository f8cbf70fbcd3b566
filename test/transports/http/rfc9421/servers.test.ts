// The scheme in every middleware, and in the signed fetch.
import compression from 'compression'
import express from 'express'
import { generateKeyPairSync } from 'node:crypto'
import { gzipSync } from 'node:zlib'
import { createSender } from 'sealwire'
import { expressMiddleware, nodeHandler, signRequest, verifiedRequest } from 'sealwire/http'
import { rfc9421 } from 'sealwire/rfc9421'
import { describe, expect, test } from 'vitest'
import { party } from '../../../support/parties.js'
import { type Route, SERVERS, openResponse, readText } from '../servers.js'
import { api, client, listen, startRequest } from '../support.js'
import { BODY, KEY, digestOf, signatureOver } from './support.js'

const scheme = rfc9421()
const echo: Route = async (request) => new Response(`${request.method} ${await request.text()}`)
const sign = (url: string, init?: RequestInit) =>
  signRequest(client().sender, new Request(url, init), { scheme })

describe.each(Object.entries(SERVERS))('%s', (_, build) => {
  const serve = async (route: Route, options: object = {}) =>
    listen(await build({ ...api(), schemes: ['sealwire', scheme], ...options }, route))

  test('takes both schemes, and answers each in its own', async () => {
    const origin = await serve(echo)
    for (const [chosen, header] of [
      [scheme, 'signature'],
      ['sealwire', 'x-7h3-response'],
    ] as const) {
      const response = await client({ scheme: chosen }).fetch(`${origin}/a?b=c`, {
        method: 'POST',
        body: BODY,
      })
      expect([await response.text(), response.headers.has(header)]).toEqual([`POST ${BODY}`, true])
      expect((await client({ scheme: chosen }).fetch(origin, { method: 'HEAD' })).status).toBe(200)
    }
  })

  test('refuses a replay and an envelope that it was not told to take, with Accept-Signature', async () => {
    const origin = await serve(echo, { schemes: [scheme] })
    const signed = await sign(origin)
    expect((await fetch(signed)).status).toBe(200)
    for (const refusal of [await fetch(signed), await fetch(await client().sign(origin))])
      expect([refusal.status, refusal.headers.get('accept-signature')]).toEqual([
        401,
        expect.stringContaining('"@authority"'),
      ])
  })

  test('does not take its name from Host', async () => {
    const sendTo = async (server: string, signedFor: string) => {
      const signed = await sign(`${signedFor}/api/a`)
      const headers = { ...Object.fromEntries(signed.headers), host: new URL(signedFor).host }
      const { outgoing, answer } = startRequest(new Request(`${server}/a`), { headers })
      outgoing.end()
      return answer
    }
    const unnamed = await sendTo(await serve(echo), 'http://other.example')
    expect([unnamed.status, JSON.parse(unnamed.text).message]).toEqual([
      401,
      expect.stringContaining('origin'),
    ])
    const origin = ['https://api.example', 'https://api.example:8443']
    const named = await serve(echo, { schemes: [rfc9421({ origin })], basePath: '/api' })
    for (const own of origin) expect((await sendTo(named, own)).status).toBe(200)
    expect(await sendTo(named, 'https://other.example')).toEqual({
      status: 401,
      text: '{"error":"unauthorized"}',
    })
  })

  test('follows a redirect, and reads a body that the handler compressed', async () => {
    const origin = await serve(({ url }) =>
      url.endsWith('/new')
        ? new Response(gzipSync('squeezed'), { headers: { 'content-encoding': 'gzip' } })
        : new Response(null, { status: 303, headers: { location: '/new' } }),
    )
    const response = await client({ scheme }).fetch(origin, { method: 'POST', body: BODY })
    expect([await response.text(), response.headers.get('content-digest')]).toEqual([
      'squeezed',
      digestOf('squeezed'),
    ])
  })

  test('streams verified records to our client, and unsigned events to any other', async () => {
    let stream!: ReturnType<typeof openResponse>
    const origin = await serve(() => ((stream = openResponse()).write('one'), stream.response))
    const reader = (await client({ scheme }).fetch(origin)).body!.getReader()
    expect(await readText(reader, 'one')).toBe('one')
    stream.fail()
    await expect(reader.read()).rejects.toMatchObject({ code: 'truncated' })
    const plain = await fetch(await sign(origin))
    expect([plain.headers.has('signature'), await readText(plain.body!.getReader(), 'one')]).toEqual([
      false,
      'one',
    ])
  })
})

test.each([
  ['body', (response: Response) => new Response('other', response)],
  ['status', (response: Response) => new Response(response.body, { status: 201, headers: response.headers })],
])('a response with another %s is refused', async (_, change) => {
  const origin = await listen(SERVERS.Express!({ ...api(), schemes: [scheme] }, echo))
  const send = async (request: Request) => change(await fetch(request))
  await expect(client({ scheme, fetch: send }).fetch(origin)).rejects.toMatchObject({
    name: 'UnverifiedResponseError',
  })
})

test('a response must answer this very request, and come from the recipient', async () => {
  const origin = await listen(SERVERS.Express!({ ...api(), schemes: [scheme] }, echo))
  let kept: Response | undefined
  const swap = async (request: Request) => (kept ??= await fetch(request)).clone()
  await client({ scheme, fetch: swap }).fetch(origin)
  await expect(client({ scheme, fetch: swap }).fetch(origin)).rejects.toMatchObject({ code: 'bad_signature' })
  await expect(client({ scheme, recipient: 'billing' }).fetch(origin)).rejects.toMatchObject({
    code: 'unknown_key',
  })
})

test('a server with a P-256 key signs a large body whole, through compression()', async () => {
  const pair = generateKeyPairSync('ec', { namedCurve: 'P-256' })
  const [privateKey, publicKey] = [pair.privateKey, pair.publicKey].map((key) =>
    key.export({ format: 'jwk' }),
  )
  const sender = createSender({ id: 'api', key: { alg: 'ES256', keyId: 'ec', privateKey: privateKey! } })
  const text = 'x'.repeat(600_000)
  const app = express().use(
    compression(),
    expressMiddleware({ ...api(), sender, schemes: [scheme] }),
    (_request, response) => response.send(text),
  )
  const { receiver } = party(
    'client',
    'api',
    {},
    { keys: [{ sender: 'api', alg: 'ES256', keyId: 'ec', publicKey }] },
  )
  const response = await client({ scheme, receiver }).fetch(await listen(app), {
    headers: { 'accept-encoding': 'gzip' },
  })
  expect([response.headers.get('content-encoding'), await response.text()]).toEqual([null, text])
})

test("a route's own scheme can require more than the application's", async () => {
  const options = { ...api(), schemes: ['sealwire', scheme] as const }
  const strict = rfc9421({ components: ['x-tenant'] })
  const app = express().use(
    expressMiddleware(options),
    expressMiddleware({ ...options, schemes: [strict] }),
    (_request, response) => response.end(),
  )
  const origin = await listen(app)
  const statusWith = async (chosen: unknown) =>
    (await client({ scheme: chosen }).fetch(origin, { headers: { 'x-tenant': 'a' } })).status
  expect([await statusWith(strict), await statusWith(scheme), await statusWith('sealwire')]).toEqual([
    200, 401, 401,
  ])
})

test('a digest may come as a trailer on Node', async () => {
  const options = { ...api(), signResponses: false, schemes: [rfc9421({ origin: 'https://api.example' })] }
  const origin = await listen(
    nodeHandler(options, (request: any, response: any) => response.end(verifiedRequest(request).body)),
  )
  const values = {
    '"@method"': 'POST',
    '"@target-uri"': 'https://api.example/',
    '"content-digest";tr': digestOf(BODY),
  }
  const headers = signatureOver(values, `;created=${Math.floor(Date.now() / 1000)};keyid="${KEY.keyId}"`)
  const { outgoing, answer } = startRequest(new Request(origin, { method: 'POST', headers }))
  outgoing.write(BODY)
  outgoing.addTrailers({ 'content-digest': digestOf(BODY) })
  outgoing.end()
  expect(await answer).toEqual({ status: 200, text: BODY })
})

test('a second signer adds its signature, and the first replaces its own', async () => {
  const other = createSender({ id: 'proxy', key: { ...KEY, keyId: 'k2' } })
  const twice = await signRequest(other, await sign('http://127.0.0.1/'), { scheme })
  const again = await signRequest(client().sender, twice, { scheme })
  const labels = (request: Request) => request.headers.get('signature')!.match(/sig1[\w-]*(?==:)/g)
  expect([labels(twice), labels(again)]).toEqual([
    ['sig1', 'sig1-2'],
    ['sig1-2', 'sig1'],
  ])
})
