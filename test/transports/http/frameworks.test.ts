// What is particular to each framework.
import { getRequestListener } from '@hono/node-server'
import express from 'express'
import Fastify from 'fastify'
import { Hono } from 'hono'
import { compress } from 'hono/compress'
import { streamSSE } from 'hono/streaming'
import { once } from 'node:events'
import { connect } from 'node:http2'
import { Readable } from 'node:stream'
import { pipeline } from 'node:stream/promises'
import { brotliCompressSync, deflateSync, gzipSync } from 'node:zlib'
import { createSender } from 'sealwire'
import {
  expressMiddleware,
  fastifyHook,
  honoMiddleware,
  keepRawBody,
  nodeHandler,
  verifyResponse,
} from 'sealwire/http'
import { describe, expect, onTestFinished, test } from 'vitest'
import { PROVIDERS } from '../../support/matrix.js'
import { honoApp } from './hono-app.js'
import { JSON_TYPE, api, client, listen, startRequest } from './support.js'

const POST = { method: 'POST', headers: JSON_TYPE, body: '{ "n": 1.0 }' }
const echoParsed = (request: any, response: any) => response.json({ got: request.body })
const showError = (error: any, _request: any, response: any, _next: any) =>
  response.status(500).json({ code: error.code, message: error.message })
const later = (_request: any, _response: any, next: any) => setTimeout(next, 10)

describe.each(PROVIDERS)('Express on $name', ({ crypto }) => {
  const guard = () => expressMiddleware(api({ crypto }))
  const serve = (...stack: any[]) => listen(express().use(...stack, showError))
  const keepingParser = () => express.json({ verify: keepRawBody })

  test.each([
    ['after', () => [guard(), express.json()]],
    ['after, with waits on both sides', () => [later, guard(), later, express.json()]],
    ['before, keeping the raw body', () => [keepingParser(), guard()]],
  ])('works with express.json() %s', async (_, stack) => {
    const origin = await serve(...stack(), echoParsed)
    const { fetch: signedFetch, sign } = client()
    expect(await (await signedFetch(origin, POST)).json()).toEqual({ got: { n: 1 } })
    const long = JSON.stringify(['é'.repeat(45_000)])
    expect(await (await signedFetch(origin, { ...POST, body: long })).text()).toBe(`{"got":${long}}`)
    expect((await signedFetch(origin, { ...POST, body: '' })).status).toBe(200)
    expect((await signedFetch(origin, { method: 'POST', body: 'not JSON' })).status).toBe(200)
    const { headers } = await sign(origin, POST)
    expect((await fetch(origin, { ...POST, headers, body: '{"n":1}' })).status).toBe(401)
  })

  test('names the fix when a parser has spent the body', async () => {
    const spent = await fetch(await client().sign(await serve(express.json(), guard(), echoParsed), POST))
    expect(await spent.json()).toEqual({
      code: 'body_consumed',
      message: expect.stringContaining('keepRawBody'),
    })
  })

  test('takes a compressed request, or names the fix when the parser came first', async () => {
    const init = { ...POST, headers: { ...JSON_TYPE, 'content-encoding': 'gzip' }, body: gzipSync(POST.body) }
    const send = async (...stack: any[]) =>
      (await fetch(await client().sign(await serve(...stack, echoParsed), init))).json()
    expect(await send(guard(), express.json())).toEqual({ got: { n: 1 } })
    expect(await send(keepingParser(), guard())).toMatchObject({ code: 'body_consumed' })
  })

  test('binds the whole path under a mounted router, and may meet a request twice', async () => {
    const shared = guard()
    const router = express.Router().use(shared).post('/orders', shared, express.json(), echoParsed)
    const origin = await listen(express().use(['/v1', '/v2'], router))
    const { fetch: signedFetch, sign } = client()
    expect((await signedFetch(`${origin}/v1/orders`, POST)).status).toBe(200)
    for (const path of ['/v1/orders', '/orders']) {
      const { headers } = await sign(origin + path, POST)
      expect((await fetch(`${origin}/v2/orders`, { ...POST, headers })).status).toBe(401)
    }
  })

  test('refuses a path that only normalises to the signed one', async () => {
    const signed = await client().sign(`${await serve(guard(), echoParsed)}/public`)
    const { outgoing, answer } = startRequest(signed, { path: '/admin/../public' })
    outgoing.end()
    expect((await answer).status).toBe(401)
  })

  test.each([{}, { 'transfer-encoding': 'chunked' }])(
    'lets a late reader see an empty body end (%j)',
    async (extra) => {
      const origin = await serve(guard(), later, (request: any, response: any) =>
        request.on('end', () => response.end('ended')).resume(),
      )
      const signed = await client().sign(origin, { method: 'POST' })
      const { outgoing, answer } = startRequest(signed, {
        headers: { ...Object.fromEntries(signed.headers), ...extra },
      })
      outgoing.end()
      expect((await answer).text).toBe('ended')
    },
  )

  test('closes a request whose body nobody read', async () => {
    let closed: any
    const origin = await serve(guard(), (request: any, response: any) => {
      closed = once(request, 'close')
      response.end()
    })
    await client().fetch(origin, POST)
    expect(await closed).toEqual([])
  })

  test('signs error pages, files and conditional answers', async () => {
    const app = express().use(guard(), express.static(import.meta.dirname))
    const origin = await listen(app.get('/throws', () => Promise.reject(new Error('broken'))))
    const { fetch } = client()
    expect((await fetch(`${origin}/throws`)).status).toBe(500)
    const file = await fetch(`${origin}/support.ts`)
    expect(await file.text()).toContain('export function client')
    const headers = { 'if-none-match': file.headers.get('etag')!, 'cache-control': 'max-age=0' }
    expect((await fetch(`${origin}/support.ts`, { headers })).status).toBe(304)
  })

  test('does not sign half an answer when the handler then throws', async () => {
    const app = express().use(guard(), (_request, response) => {
      response.write('half')
      throw new Error('broken')
    })
    await expect(client().fetch(await listen(app))).rejects.toThrow('fetch failed')
  })
})

describe.each(PROVIDERS)('node:http on $name', ({ crypto }) => {
  const call = async (handler: any, options: object = {}) =>
    client().fetch(await listen(nodeHandler({ ...api({ crypto }), ...options }, handler)))

  test('keeps every way of writing a response', async () => {
    let ended: any
    const response = await call(async (_request: any, response: any) => {
      response.writeHead(202, 'Taken', ['set-cookie', 'a=1', 'set-cookie', 'b=2']).flushHeaders()
      const reused = Buffer.from('one ')
      await new Promise((written) => response.write(reused, written))
      response.write(reused.fill('two '))
      ended = new Promise((done) => response.end('e9', 'hex', done))
    })
    expect([response.status, response.statusText, response.headers.getSetCookie()]).toEqual([
      202,
      'Taken',
      ['a=1', 'b=2'],
    ])
    expect(Buffer.from(await response.arrayBuffer()).toString('latin1')).toBe('one two é')
    await ended
  })

  test('signs a piped stream', async () => {
    const lines = Array.from({ length: 2000 }, (_, index) => `line ${index}\n`)
    const response = await call((_request: any, response: any) => pipeline(Readable.from(lines), response))
    expect(await response.text()).toBe(lines.join(''))
  })

  test.each([
    ['gzip', gzipSync],
    ['deflate', deflateSync],
    ['br', brotliCompressSync],
    ['gzip, br', (text: string) => brotliCompressSync(gzipSync(text))],
    ['identity', (text: string) => text],
  ])('signs a response that the handler encoded as %s', async (coding, encode) => {
    const response = await call((_request: any, response: any) =>
      response.writeHead(200, { 'content-encoding': coding }).end(encode('squeezed')),
    )
    expect(await response.text()).toBe('squeezed')
  })

  test('caps a response after decompression', async () => {
    const errors: any[] = []
    const handler = (_request: any, response: any) =>
      response.setHeader('content-encoding', 'gzip').end(gzipSync('x'.repeat(5000)))
    const options = { maxResponseBytes: 1000, onError: (error: any) => errors.push(error.code) }
    await expect(call(handler, options)).rejects.toMatchObject({ status: 500 })
    expect(errors).toEqual(['too_large'])
  })

  test('answers 500 when it has no key to sign with', async () => {
    const errors: any[] = []
    const sender = createSender({
      id: 'api',
      key: { signingKey: () => Promise.reject(new Error('no key')) } as any,
    })
    const options = { sender, onError: (error: any) => errors.push(error.message) }
    await expect(call((_request: any, response: any) => response.end('ok'), options)).rejects.toMatchObject({
      status: 500,
    })
    expect(errors).toEqual(['no key'])
  })
})

describe('Fastify', () => {
  function build(options: any = {}) {
    const app = Fastify(options).addHook('onRequest', fastifyHook(api()))
    onTestFinished(() => app.close())
    return app.post('/', async (request) => ({ got: request.body }))
  }

  test('parses JSON as usual, also through inject()', async () => {
    const app = build()
    const origin = await app.listen({ host: '127.0.0.1', port: 0 })
    expect(await (await client().fetch(origin, POST)).json()).toEqual({ got: { n: 1 } })
    const headers = Object.fromEntries((await client().sign(origin, POST)).headers)
    const injected = await app.inject({ method: 'POST', url: '/', headers, payload: POST.body })
    expect([injected.body, 'x-7h3-response' in injected.headers]).toEqual(['{"got":{"n":1}}', true])
  })

  test('serves HTTP/2, where a body needs no length', async () => {
    const origin = await build({ http2: true }).listen({ host: '127.0.0.1', port: 0 })
    const session = connect(origin)
    onTestFinished(() => session.destroy())
    const caller = client()
    const signed = await caller.sign(origin, POST)
    async function send(body: string) {
      const stream = session.request({ ':method': 'POST', ...Object.fromEntries(signed.headers) }).end(body)
      const [{ ':status': status, 'x-7h3-response': envelope = '' }] = await once(stream, 'response')
      return new Response(Buffer.concat(await stream.toArray()), {
        status,
        headers: { 'x-7h3-response': envelope },
      })
    }
    expect((await send('{"n":2}')).status).toBe(401)
    const response = await send(POST.body)
    expect(await verifyResponse(caller.receiver, response, signed)).toMatchObject({ ok: true })
    expect(await response.json()).toEqual({ got: { n: 1 } })
  })
})

describe('Hono on Node, with its own Request and Response', () => {
  test.each(['before', 'after'])('works with compress() mounted %s', async (order) => {
    const stack = [compress({ threshold: 0 }), honoMiddleware(api())]
    const app = new Hono().use(...(order === 'before' ? stack : stack.reverse()))
    app.post('/', async (c) => c.json(await c.req.json()))
    const response = await client().fetch(await listen(getRequestListener(app.fetch)), POST)
    expect([response.headers.get('content-encoding'), await response.json()]).toEqual(['gzip', { n: 1 }])
  })

  test('signs error pages', async () => {
    const origin = await listen(getRequestListener(honoApp(api()).fetch))
    expect(await (await client().fetch(`${origin}/throws`)).text()).toBe('failed')
  })

  test('names the fix when the body has been spent', async () => {
    const app = new Hono().use(async (c, next) => (await c.req.json(), next()), honoMiddleware(api()))
    app.onError((error: any, c) => c.text(error.code, 500))
    const signed = await client().sign(await listen(getRequestListener(app.fetch)), POST)
    expect(await (await fetch(signed.url, { ...POST, headers: signed.headers })).text()).toBe('body_consumed')
  })
})

test('a streamed upload arrives over HTTP/2', async () => {
  const app = Fastify({ http2: true }).addHook('onRequest', fastifyHook({ ...api(), streamUploads: true }))
  onTestFinished(() => app.close())
  const session = connect(
    await app.post('/', async ({ body }: any) => body.length).listen({ host: '127.0.0.1', port: 0 }),
  )
  onTestFinished(() => session.destroy())
  async function send(request: Request) {
    const stream = session.request({ ':method': 'POST', ...Object.fromEntries(request.headers) })
    Readable.fromWeb(request.body as any).pipe(stream)
    return new Response(Buffer.concat(await stream.toArray()))
  }
  const { fetch } = client({ streamUploads: true, verifyResponses: false, fetch: send })
  for (const size of [500_000, 600_000])
    expect(await (await fetch('http://api.test/', { method: 'POST', body: 'x'.repeat(size) })).json()).toBe(
      size,
    )
})

test.each([0, 30])(
  'an error page is never added to an answer that has begun (after %i ms)',
  async (delayMs) => {
    async function failMidway(raw: any, fail: () => unknown) {
      raw.write('part')
      if (delayMs) await new Promise((resolve) => setTimeout(resolve, delayMs))
      return fail()
    }
    const fastify = Fastify().addHook('onRequest', fastifyHook(api()))
    await fastify
      .get('/', (_request, reply) => failMidway(reply.raw, () => Promise.reject(new Error('broken'))))
      .ready()
    const app = express().use(expressMiddleware(api()), (_request, response) =>
      failMidway(response, () => response.status(500).json({})),
    )
    for (const listener of [fastify.routing, app])
      await expect(
        client()
          .fetch(await listen(listener))
          .then((response) => response.text()),
      ).rejects.toThrow(/fetch failed|cut short/)
  },
)

test("Hono's error page does not inherit the headers of an event stream that cannot be signed", async () => {
  const app = new Hono().use(honoMiddleware(api())).get('/', (c) => streamSSE(c, () => new Promise(() => {})))
  const origin = await listen(getRequestListener(app.onError((_error, c) => c.text('failed', 500)).fetch))
  expect(await (await fetch(origin, { headers: (await client().sign(origin)).headers })).text()).toBe(
    'failed',
  )
})
