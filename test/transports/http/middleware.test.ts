// One contract, on every framework and both crypto providers.
import { getRequestListener } from '@hono/node-server'
import express from 'express'
import Fastify from 'fastify'
import { randomBytes } from 'node:crypto'
import { PassThrough } from 'node:stream'
import { createSender } from 'sealwire'
import {
  expressMiddleware,
  fastifyHook,
  honoMiddleware,
  nodeHandler,
  signRequest,
  verifiedRequest,
} from 'sealwire/http'
import { describe, expect, test } from 'vitest'
import { PROVIDERS } from '../../support/matrix.js'
import { SECRET } from '../../support/parties.js'
import { honoApp } from './hono-app.js'
import { api, client, listen, startRequest } from './support.js'

function route(request: any, response: any) {
  const [, name, code] = request.url.split('?')[0].split('/')
  if (name === 'echo') request.pipe(response.setHeader('x-sender', verifiedRequest(request).sender))
  else if (name === 'status') response.writeHead(Number(code)).end('dropped where no body is allowed')
  else if (name === 'large') response.end('x'.repeat(300_000))
  else if (name === 'events')
    response.writeHead(200, { 'content-type': 'text/event-stream' }).write('data: 1\n\n')
  else response.writeHead(404).end()
}

function endless() {
  const stream = new PassThrough()
  stream.write('data: 1\n\n')
  return stream
}

async function fastifyApp(options: any) {
  const app = Fastify()
  app.addHook('onRequest', fastifyHook(options))
  app.removeAllContentTypeParsers()
  app.addContentTypeParser('*', { parseAs: 'buffer' }, (_request, body, done) => done(null, body))
  app.all('/echo', async (request, reply) => {
    reply.header('x-sender', verifiedRequest(request).sender).send(request.body)
  })
  app.get('/status/:code', (request: any, reply) => reply.code(Number(request.params.code)).send())
  app.get('/large', async () => 'x'.repeat(300_000))
  app.get('/events', (_request, reply) => reply.type('text/event-stream').send(endless()))
  await app.ready()
  return app.routing
}

const FRAMEWORKS = {
  'node:http': (options: any) => nodeHandler(options, route),
  Express: (options: any) => express().use(expressMiddleware(options), route),
  Fastify: fastifyApp,
  Hono: (options: any) => getRequestListener(honoApp(options).fetch, { overrideGlobalObjects: false }),
}
const BINARY = { 'content-type': 'application/octet-stream' }
const cases = Object.entries(FRAMEWORKS).flatMap(([framework, build]) =>
  PROVIDERS.map(({ name, crypto }) => ({ title: `${framework} on ${name}`, build, crypto })),
)

describe.each(cases)('$title', ({ build, crypto }) => {
  const serve = async (options: object = {}, receiverOptions: object = {}) =>
    listen(await build({ ...api({ crypto, ...receiverOptions }), ...options }))

  test.each([0, 1, 1024, 2 ** 20])('hands a binary body of %i bytes to the handler', async (size) => {
    const body = randomBytes(size)
    const response = await client().fetch(`${await serve()}/echo?q=é x`, {
      method: 'POST',
      headers: BINARY,
      body,
    })
    expect(response.headers.get('x-sender')).toBe('client')
    expect(Buffer.from(await response.arrayBuffer()).equals(body)).toBe(true)
  })

  test.each([[[]], [['a', 'bc', 'def']]])('hands on the chunked body %j', async (chunks: string[]) => {
    const signed = await client().sign(`${await serve()}/echo`, { method: 'POST', body: chunks.join('') })
    signed.headers.set('transfer-encoding', 'chunked')
    const { outgoing, answer } = startRequest(signed)
    for (const chunk of chunks) await new Promise((written) => outgoing.write(chunk, written))
    outgoing.end()
    expect(await answer).toEqual({ status: 200, text: chunks.join('') })
  })

  test('signs HEAD, 204, 205, 304, 404 and large responses', async () => {
    const origin = await serve()
    const { fetch } = client()
    expect((await fetch(`${origin}/large`, { method: 'HEAD' })).status).toBe(200)
    for (const status of [204, 205, 304])
      expect((await fetch(`${origin}/status/${status}`)).status).toBe(status)
    expect((await fetch(`${origin}/nowhere`)).status).toBe(404)
    expect(await (await fetch(`${origin}/large?`)).text()).toHaveLength(300_000)
  })

  test('gives every forgery the same 401, and the genuine request still passes once', async () => {
    const url = `${await serve()}/echo?n=1`
    const init = { method: 'POST', body: 'pay 1' }
    const { headers } = await client().sign(url, init)
    const signedBy = (id: string, secret: string) =>
      signRequest(createSender({ id, key: { alg: 'HS256', keyId: 'k1', secret } }), new Request(url, init), {
        recipient: 'api',
      })
    const refusals = [
      await fetch(url, init),
      await fetch(url, { ...init, headers: { 'x-7h3-envelope': '{' } }),
      await fetch(await signedBy('stranger', SECRET)),
      await fetch(await signedBy('client', 'a guess at the secret')),
      await fetch(url, { ...init, headers, method: 'PUT' }),
      await fetch(url, { ...init, headers, body: 'pay 9' }),
      await fetch(`${url}0`, { ...init, headers }),
      await fetch(url.replace('echo', 'large'), { ...init, headers }),
    ]
    expect((await fetch(url, { ...init, headers })).status).toBe(200)
    refusals.push(await fetch(url, { ...init, headers }))
    for (const refusal of refusals)
      expect([refusal.status, await refusal.text()]).toEqual([401, '{"error":"unauthorized"}'])
  })

  test('refuses what the router would read after a #', async () => {
    const { outgoing, answer } = startRequest(await client().sign(`${await serve()}/echo?n=1`), {
      path: '/echo?n=1#&admin=1',
    })
    outgoing.end()
    expect([400, 401]).toContain((await answer).status)
  })

  test.each([{ 'content-length': '5000' }, {}])(
    'answers 413 before the body has ended (%j)',
    async (length) => {
      const signed = await client().sign(`${await serve({ maxBodyBytes: 1000 })}/echo`, {
        method: 'POST',
        body: '',
      })
      const { outgoing, answer } = startRequest(signed, {
        headers: { ...Object.fromEntries(signed.headers), ...length },
      })
      outgoing.write('x'.repeat(1001))
      expect((await answer).status).toBe(413)
    },
  )

  test('answers 503 while the store is down', async () => {
    const origin = await serve({}, { replayCache: { claim: () => Promise.reject(new Error('down')) } })
    const response = await fetch(await client().sign(`${origin}/echo`))
    expect([response.status, response.headers.get('retry-after')]).toEqual([503, '1'])
  })

  test('survives an upload that is cut off, which uses nothing up', async () => {
    const events: any[] = []
    const origin = await serve({}, { telemetry: (event: any) => events.push(event.code ?? event.phase) })
    const signed = await client().sign(`${origin}/echo`, { method: 'POST', body: 'whole' })
    const { outgoing, answer } = startRequest(signed)
    answer.catch(() => {})
    outgoing.write('who')
    await expect.poll(() => events, { timeout: 30_000 }).toContain('decoded')
    outgoing.destroy()
    await expect.poll(() => events, { timeout: 30_000 }).toContain('malformed')
    expect(await (await fetch(signed)).text()).toBe('whole')
  })

  test.each([
    ['large', 'maxResponseBytes'],
    ['events', 'createSignedFetch'],
  ])('answers 500 and names the fix when /%s cannot be signed whole', async (path, fix) => {
    const errors: any[] = []
    const origin = await serve({
      maxResponseBytes: 1000,
      onError: (error: any) => errors.push(error.message),
    })
    const response = await fetch(await client().sign(`${origin}/${path}`))
    expect([response.status, response.headers.has('x-7h3-response')]).toEqual([500, false])
    expect(errors).toEqual([expect.stringContaining(fix)])
  })

  test('leaves responses alone when told to', async () => {
    const origin = await serve({ sender: undefined, signResponses: false })
    const response = await client({ verifyResponses: false }).fetch(`${origin}/large`)
    expect([response.status, response.headers.has('x-7h3-response')]).toEqual([200, false])
  })
})

test.each([expressMiddleware, fastifyHook, honoMiddleware])('%o checks its options at set-up', (create) => {
  expect(() => create(undefined as any)).toThrow(/createReceiver/)
  expect(() => create({ receiver: api().receiver })).toThrow(/signResponses: false/)
  expect(() => create({ ...api(), sender: client().sender })).toThrow(/same id/)
  expect(() => create({ ...api(), maxBodyBytes: '1000' as any })).toThrow(/maxBodyBytes/)
})

test('verifiedRequest throws for a request that no middleware saw', () => {
  expect(() => verifiedRequest({ headers: {} })).toThrow(/not verified/)
})
