import { setFlagsFromString } from 'node:v8'
import { runInNewContext } from 'node:vm'
import { SealwireError } from 'sealwire'
import {
  UnverifiedResponseError,
  createSignedFetch,
  fetchHandler,
  nodeHandler,
  verifiedRequest,
} from 'sealwire/http'
import { Agent, FormData as UndiciFormData, Request as UndiciRequest, fetch as undiciFetch } from 'undici'
import { expect, onTestFinished, test, vi } from 'vitest'
import { api, client, listen } from './support.js'

const POST = { method: 'POST', body: 'order' }

const redirecting = () =>
  listen(
    nodeHandler(api(), (request: any, response: any) => {
      const query = new URL(request.url, 'http://127.0.0.1').searchParams
      if (query.has('status'))
        response.writeHead(Number(query.get('status')), { location: query.get('to') ?? request.url })
      response.end(
        `${request.method} ${request.headers['content-type']} ${Buffer.from(verifiedRequest(request).body)}`,
      )
    }),
  )

test.each([
  [301, 'GET undefined '],
  [302, 'GET undefined '],
  [303, 'GET undefined '],
  [307, 'POST text/plain;charset=UTF-8 order'],
  [308, 'POST text/plain;charset=UTF-8 order'],
])('follows a signed %i with a new signature', async (status, seen) => {
  const origin = await redirecting()
  const response = await client().fetch(`${origin}/?status=${status}&to=/next`, POST)
  expect([response.url, await response.text()]).toEqual([`${origin}/next`, seen])
})

test('hands back a redirect to another origin, which hears nothing', async () => {
  let calls = 0
  const other = await listen((_request: any, response: any) => response.end(String(++calls)))
  const url = `${await redirecting()}/?status=307&to=${other}`
  expect((await client().fetch(url, POST)).status).toBe(307)
  expect((await fetch(await client().sign(url, POST))).status).toBe(307)
  expect(calls).toBe(0)
})

test('honours the redirect option, and ends a loop', async () => {
  const url = `${await redirecting()}/?status=302`
  const { fetch } = client()
  expect((await fetch(url, { redirect: 'manual' })).status).toBe(302)
  await expect(fetch(url, { redirect: 'error' })).rejects.toThrow(/redirect is 'error'/)
  await expect(fetch(url)).rejects.toMatchObject({ code: 'too_many_redirects' })
})

test('throws on an unsigned response, and never follows one', async () => {
  const paths: string[] = []
  const origin = await listen((request: any, response: any) => {
    paths.push(request.url)
    response.writeHead(307, { location: '/admin' }).end()
  })
  const error = await client()
    .fetch(origin)
    .catch((thrown) => thrown)
  expect(error).toBeInstanceOf(UnverifiedResponseError)
  expect(error).toBeInstanceOf(SealwireError)
  expect(error).toMatchObject({ code: 'missing_signature', status: 307 })
  expect((await client({ verifyResponses: false }).fetch(origin)).status).toBe(307)
  expect(paths).toEqual(['/', '/'])
})

test('throws when a proxy changes the body', async () => {
  const tamper = async (request: Request) => new Response('changed', await fetch(request))
  await expect(client({ fetch: tamper }).fetch(await redirecting())).rejects.toMatchObject({
    code: 'binding_mismatch',
  })
})

test('signs a form with its boundary', async () => {
  const body = new FormData()
  body.set('name', 'größe')
  expect(await (await client().fetch(await redirecting(), { method: 'POST', body })).text()).toContain(
    'größe',
  )
})

test('can be aborted', async () => {
  const controller = new AbortController()
  const origin = await listen(() => controller.abort())
  await expect(client().fetch(origin, { signal: controller.signal })).rejects.toMatchObject({
    name: 'AbortError',
  })
})

test('a signed request keeps its abort signal after the original is collected', async () => {
  setFlagsFromString('--expose-gc')
  const controller = new AbortController()
  const signed = await client().sign('http://127.0.0.1/', { signal: controller.signal })
  for (let round = 0; round < 3; round++) {
    await new Promise((resolve) => setImmediate(resolve))
    runInNewContext('gc')()
  }
  controller.abort()
  expect(signed.signal.aborted).toBe(true)
})

test('checks its options at set-up', () => {
  const { sender, receiver } = client()
  expect(() => createSignedFetch({ sender, recipient: 'api' })).toThrow(/verifyResponses: false/)
  expect(() => createSignedFetch({ sender, receiver } as any)).toThrow(/recipient/)
  expect(() => client({ receiver: api().receiver })).toThrow(/same id/)
  expect(() => client({ ttlMs: '60000' })).toThrow(/ttlMs/)
})

test('shows that it was redirected, and keeps its options on every hop', async () => {
  const origin = await redirecting()
  const paths: string[] = []
  const agent = new Agent()
  onTestFinished(() => agent.destroy())
  const dispatcher = agent.compose(
    (dispatch) => (options, handler) => (paths.push(options.path), dispatch(options, handler)),
  )
  const seen: unknown[] = []
  const send = (request: Request, init: any) => (
    seen.push([request.cache, init.own]),
    undiciFetch(request as any, init)
  )
  const init = { dispatcher, cache: 'no-store', own: 1 } as RequestInit
  const response = await client({ fetch: send }).fetch(`${origin}/?status=302&to=/next`, init)
  expect([response.redirected, response.clone().redirected, response.url]).toEqual([
    true,
    true,
    `${origin}/next`,
  ])
  expect(paths).toEqual(['/?status=302&to=/next', '/next'])
  expect(seen).toEqual(Array(2).fill(['no-store', 1]))
  expect((await client().fetch(origin)).redirected).toBe(false)
})

test("works with undici's fetch, Request and FormData", async () => {
  const origin = await redirecting()
  const { fetch } = client({ fetch: undiciFetch })
  const request: any = new UndiciRequest(`${origin}/?status=307&to=/next`, POST)
  expect(await (await fetch(request)).text()).toBe('POST text/plain;charset=UTF-8 order')
  const body: any = new UndiciFormData()
  body.set('name', 'größe')
  expect(await (await fetch(origin, { method: 'POST', body })).text()).toMatch(/multipart[^]*größe/)
})

test('does not iterate over web streams, which Safari cannot', async () => {
  const prototype: any = ReadableStream.prototype
  const server = fetchHandler(api(), async (request) => new Response((await request.text()).repeat(100_000)))
  const spies = [Symbol.asyncIterator, 'values'].map((name) => vi.spyOn(prototype, name as any))
  onTestFinished(() => spies.forEach((spy) => spy.mockRestore()))
  const { fetch } = client({ fetch: (request: Request) => server(request) })
  for (const body of ['x', 'large'])
    expect(await (await fetch('http://api.test/', { method: 'POST', body })).text()).toBe(
      body.repeat(100_000),
    )
  for (const spy of spies) expect(spy).not.toHaveBeenCalled()
})

test.each([
  [401, 'unauthorized'],
  [403, 'forbidden'],
  [409, 'possibly_replayed'],
  [413, 'too_large'],
  [502, 'host_unavailable'],
  [404, 'missing_signature'],
])('an unsigned %i is %s, and shows nothing but its status', async (status, code) => {
  const origin = await listen((_request: any, response: any) =>
    response.writeHead(status, { 'x-note': 'forged' }).end('forged'),
  )
  await expect(client().fetch(origin)).rejects.toMatchObject({ code, status })
  const response = await client({ passErrorStatus: true }).fetch(origin)
  expect([response.status, response.headers.get('x-sealwire-unverified')]).toEqual([status, code])
  expect(JSON.stringify([...response.headers]) + (await response.text())).not.toContain('forged')
})

test('an unsigned success still throws with passErrorStatus', async () => {
  const origin = await listen((_request: any, response: any) => response.end('forged'))
  await expect(client({ passErrorStatus: true }).fetch(origin)).rejects.toMatchObject({
    code: 'missing_signature',
  })
})

test('keeps a coding that fetch may not know out of Accept-Encoding', async () => {
  const origin = await listen((request: any, response: any) =>
    response.end(request.headers['accept-encoding']),
  )
  const accepted = async (value: string) =>
    (await client({ verifyResponses: false }).fetch(origin, { headers: { 'accept-encoding': value } })).text()
  expect([await accepted('gzip;q=0.5, zstd, br'), await accepted('zstd, *')]).toEqual([
    'gzip;q=0.5, br',
    'identity',
  ])
})

test('an abort ends the wait for a body that stalls, and cancels it', async () => {
  const cancelled: unknown[] = []
  const init = () => ({
    method: 'POST',
    duplex: 'half' as const,
    signal: AbortSignal.timeout(20),
    body: new ReadableStream({ cancel: (reason) => void cancelled.push(reason) }),
  })
  await expect(client().fetch('http://api.test/', init())).rejects.toMatchObject({ name: 'TimeoutError' })
  expect(cancelled).toHaveLength(1)
  await expect(client().sign('http://api.test/', init())).rejects.toMatchObject({ name: 'TimeoutError' })
})
