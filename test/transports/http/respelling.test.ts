// Which changes to a request's method and target are only another spelling.
import express from 'express'
import Fastify from 'fastify'
import fc from 'fast-check'
import { expressMiddleware, fastifyHook, verifyRequest } from 'sealwire/http'
import { describe, expect, test } from 'vitest'
import { type Route, SERVERS } from './servers.js'
import { api, client, listen, startRequest } from './support.js'

const ORIGIN = 'http://api.test'

/** The signed target, as the application is told it, or the refusal's code. */
async function arriving(signed: string, received: string, options: object = {}) {
  const { headers } = await client().sign(ORIGIN + signed)
  const request = Object.defineProperty(new Request(ORIGIN, { headers }), 'url', { value: ORIGIN + received })
  const result = await verifyRequest(api().receiver, request, options)
  return result.ok ? result.target : result.code
}

test.each([
  ['/?q=a%20b&ids=1,2&flag', '/?q=a+b&ids=1%2C2&flag='],
  ['/?a=b=c&&d=%zz&', '/?a=b%3Dc&d=%25zz'],
  ['/?q=%ff', '/?q=%FF'],
  ['/a|b[1]~', '/a%7cb%5B1%5D%7E'],
  ['/a%40b%2Cc/%c3%a9', '/a@b,c/%C3%A9'],
  ['/a', '/a?'],
])('%s may arrive as %s', async (signed, received) => {
  expect(await arriving(signed, received)).toBe(signed)
})

test.each([
  ['/?q=a%26b', '/?q=a&b'],
  ['/?q=a&b', '/?q=a%26b'],
  ['/?a%3Db', '/?a=b'],
  ['/?q=a%2Bb', '/?q=a+b'],
  ['/?q=%FF', '/?q=%FE'],
  ['/?q=%FF', '/?q=%EF%BF%BD'],
  ['/?q=%2541', '/?q=%41'],
  ['/?a=1&b=2', '/?b=2&a=1'],
  ['/?a=1', '/?a=1&a=1'],
  ['/a%2Fb', '/a/b'],
  ['/a/b', '/a%2Fb'],
  ['/a%5Cb', '/a\\b'],
  ['/a%3Fb', '/a?b'],
  ['/a%2541', '/a%41'],
  ['/a%20b', '/a+b'],
  ['/admin', '/%61dmin'],
  ['/admin', '/Admin'],
  ['/a', '/a/'],
  ['/a/b', '/a//b'],
  ['/b', '/a/../b'],
])('%s may not arrive as %s', async (signed, received) => {
  expect(await arriving(signed, received)).toBe('binding_mismatch')
})

test('a query may be respelled by URLSearchParams, and may not be changed', () => {
  const pairs = fc.array(fc.tuple(fc.string({ minLength: 1 }), fc.string({ unit: 'grapheme' })), {
    maxLength: 3,
  })
  return fc.assert(
    fc.asyncProperty(pairs, pairs, async (one, other) => {
      const signed = `/?${one.map((pair) => pair.map(encodeURIComponent).join('=')).join('&')}`
      expect(await arriving(signed, `/?${new URLSearchParams(one)}`)).toMatch(/^\//)
      fc.pre(JSON.stringify(one) !== JSON.stringify(other))
      expect(await arriving(signed, `/?${new URLSearchParams(other)}`)).toBe('binding_mismatch')
    }),
  )
})

test.each([
  ['/api/orders?a', '/orders?a', '/orders?a'],
  ['/api?a', '/?a', '/?a'],
  ['/apiary', '/ary', 'binding_mismatch'],
  ['/orders', '/orders', 'binding_mismatch'],
  ['/api/orders', '/api/orders', 'binding_mismatch'],
])('under the basePath /api, %s arriving as %s gives %s', async (signed, received, result) => {
  for (const basePath of ['/api', '/api/'])
    expect(await arriving(signed, received, { basePath })).toBe(result)
})

test.each(['api', '//host', '/a?b', 5])('the basePath %j is refused', async (basePath) => {
  await expect(arriving('/', '/', { basePath })).rejects.toThrow(/basePath must be/)
})

async function send(signed: Request, changes: object) {
  const { outgoing, answer } = startRequest(signed, changes)
  outgoing.end()
  return answer
}

describe.each(Object.entries(SERVERS))('%s', (_, build) => {
  const serve = async (route: Route, options: object = {}) =>
    listen(await build({ ...api(), ...options }, route))

  test('hands the application the spelling that was signed', async () => {
    const origin = await serve(({ url }) => new Response(url.replace(/^\w+:\/\/[^/]*/, '')))
    const signed = await client().sign(`${origin}/x|y?q=a%20b&ids=1,2&flag`)
    const answer = await send(signed, { path: '/x%7Cy?q=a+b&ids=1%2C2&flag=' })
    expect(answer.text).toBe('/x|y?q=a%20b&ids=1,2&flag')
  })

  test.each([true, false])(
    'gives no body for a HEAD that came as a GET (signed: %s)',
    async (signResponses) => {
      const origin = await serve(() => new Response('secret', { headers: { 'content-length': '6' } }), {
        signResponses,
      })
      const { sign } = client()
      expect(await send(await sign(origin, { method: 'HEAD' }), { method: 'GET' })).toEqual({
        status: 200,
        text: '',
      })
      expect((await send(await sign(origin), { method: 'HEAD' })).status).toBe(401)
    },
  )
})

test('Express gets the signed spelling inside a mounted router, and after it', async () => {
  const seen: string[] = []
  const note = (request: any, _response: any, next: any) => (seen.push(request.url), next())
  const app = express().use('/v1', expressMiddleware(api()), note).use(note)
  const signed = await client().sign(`${await listen(app)}/v1/x|y?a=%20`)
  await send(signed, { path: '/v1/x%7Cy?a=+' })
  expect(seen).toEqual(['/x|y?a=%20', '/v1/x|y?a=%20'])
})

test('Fastify runs the route for HEAD, not the one for GET', async () => {
  const ran: string[] = []
  const app = Fastify({ exposeHeadRoutes: false }).addHook('onRequest', fastifyHook(api()))
  for (const method of ['GET', 'HEAD'])
    app.route({ method, url: '/', handler: async () => (ran.push(method), '') })
  await app.ready()
  const answer = await send(await client().sign(await listen(app.routing), { method: 'HEAD' }), {
    method: 'GET',
  })
  expect([answer.status, ran]).toEqual([200, ['HEAD']])
})
