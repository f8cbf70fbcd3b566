// Options that differ by route.
import { getRequestListener } from '@hono/node-server'
import express from 'express'
import Fastify from 'fastify'
import { Hono } from 'hono'
import { expressMiddleware, fastifyHook, fetchHandler, honoMiddleware } from 'sealwire/http'
import { expect, test } from 'vitest'
import { api, client, listen } from './support.js'

const ROUTES = {
  '/admin': { allowedSenders: ['operator'] },
  '/mine': { allowedSenders: ['client'] },
  '/small': { maxBodyBytes: 2 },
}
const LONG = 'x'.repeat(400_000)

const APPS = {
  Express(options: any) {
    const app = express().use(expressMiddleware(options))
    for (const [path, own] of Object.entries(ROUTES))
      app.post(path, expressMiddleware({ ...options, ...own }), (_request, response) => response.end(LONG))
    return app
  },
  async Fastify(options: any) {
    const app = Fastify().addHook('onRequest', fastifyHook(options))
    for (const [path, own] of Object.entries(ROUTES))
      app.post(path, { onRequest: fastifyHook({ ...options, ...own }) }, async () => LONG)
    await app.ready()
    return app.routing
  },
  Hono(options: any) {
    const app = new Hono().use(honoMiddleware(options))
    for (const [path, own] of Object.entries(ROUTES))
      app.post(path, honoMiddleware({ ...options, ...own }), (c) => c.text(LONG))
    return getRequestListener(app.fetch, { overrideGlobalObjects: false })
  },
}

test.each(Object.entries(APPS))("%s: a route's middleware narrows the application's", async (_, build) => {
  const origin = await listen(await build(api()))
  const post = (path: string) => client().fetch(origin + path, { method: 'POST', body: 'abc' })
  expect(await (await post('/mine')).text()).toBe(LONG)
  expect([(await post('/admin')).status, (await post('/small')).status]).toEqual([403, 413])
})

test('a route mounted first may have a higher limit, and a sender that is not allowed uses nothing up', async () => {
  const options = { ...api(), maxBodyBytes: 2 }
  const done = (_request: any, response: any) => response.end()
  const app = express()
    .post('/upload', expressMiddleware({ ...options, maxBodyBytes: 10 }), done)
    .use(expressMiddleware(options), done)
  const origin = await listen(app)
  const post = { method: 'POST', body: 'abc' }
  await expect(client().fetch(origin, post)).rejects.toMatchObject({ code: 'too_large' })
  const signed = await client().sign(`${origin}/upload`, post)
  const closed = await listen(express().use(expressMiddleware({ ...options, allowedSenders: [] })))
  expect((await fetch(`${closed}/upload`, { ...post, headers: signed.headers })).status).toBe(403)
  expect((await fetch(signed)).status).toBe(200)
})

test('allowedSenders must be a list', () => {
  expect(() => expressMiddleware({ ...api(), allowedSenders: 'client' as any })).toThrow(/list of ids/)
})

test('the same Request object is a replay the second time', async () => {
  const ok = () => new Response('ok')
  for (const serve of [
    fetchHandler(api(), ok),
    new Hono().use(honoMiddleware(api()), async () => ok()).fetch,
  ]) {
    const signed = await client().sign('http://api.test/')
    expect([(await serve(signed)).status, (await serve(signed)).status]).toEqual([200, 401])
  }
})
