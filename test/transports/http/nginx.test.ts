// Every middleware behind real nginx, on its default settings unless the test says otherwise.
import { createHash, randomBytes } from 'node:crypto'
import { describe, expect, test } from 'vitest'
import { nginxPath, startNginx } from '../../support/nginx.js'
import { type Route, SERVERS, openResponse, readText } from './servers.js'
import { api, client, listen } from './support.js'

const CACHE = 'proxy_cache shared; proxy_cache_valid 200 1m;'
const GZIP = 'gzip on; gzip_types *; gzip_min_length 0;'

const describeRequest: Route = ({ method, url }) =>
  new Response(`${method} ${url.replace(/^\w+:\/\/[^/]*/, '')}`, { headers: { 'x-method': method } })

describe.skipIf(!nginxPath).each(Object.entries(SERVERS))('%s behind nginx', (_, build) => {
  async function serve(route: Route, directives = '', options: object = {}) {
    const upstream = await listen(await build({ ...api(), ...options }, route))
    return startNginx(`${directives} location / { proxy_pass ${upstream}; }
      location /api/ { proxy_pass ${upstream}/; }`)
  }

  test('takes a path without its prefix, which nginx also respells', async () => {
    const origin = await serve(describeRequest, '', { basePath: '/api' })
    const { fetch } = client()
    for (const target of ['/', '/orders?q=a%20b', '/users/a%40b.example/x^y/%c3%a9'])
      expect(await (await fetch(`${origin}/api${target}`)).text()).toBe(`GET ${target}`)
    // nginx turns the first into /a/b. The second keeps its prefix, so it is another path.
    for (const target of ['/api/a%2Fb', '/orders'])
      await expect(fetch(origin + target)).rejects.toMatchObject({ status: 401 })
  })

  test.each([true, false])('answers a HEAD that a cache made a GET (signed: %s)', async (isSigned) => {
    const route: Route = ({ method }) =>
      new Response('secret', { headers: { 'x-method': method, 'content-length': '6' } })
    const origin = await serve(route, CACHE, { signResponses: isSigned })
    const response = await client({ verifyResponses: isSigned }).fetch(origin, { method: 'HEAD' })
    expect([response.status, response.headers.get('x-method')]).toEqual([200, 'HEAD'])
    expect(response.headers.get('content-length')).toBeOneOf(isSigned ? ['6'] : [null, '0'])
  })

  test('signs a redirect with a long Location, in a short header', async () => {
    const location = `/next?state=${'s'.repeat(2500)}`
    const origin = await serve((request) =>
      request.url.includes('/next')
        ? new Response('arrived')
        : new Response(null, { status: 302, headers: { location } }),
    )
    const { fetch } = client()
    const redirect = await fetch(origin, { redirect: 'manual' })
    expect(redirect.headers.get('x-7h3-response')!.length).toBeLessThan(900)
    const response = await fetch(origin)
    expect([response.url, await response.text()]).toEqual([origin + location, 'arrived'])
  })

  test.each([
    [{ 'cache-control': 'max-age=60' }, true],
    [{ 'cache-control': 'public, s-maxage=60' }, false],
    [{ 'x-accel-expires': '60' }, true],
    [{}, false],
  ])('keeps a response with %j out of a shared cache (signed: %s)', async (headers, isSigned) => {
    const origin = await serve(() => new Response('secret', { headers }), CACHE, { signResponses: isSigned })
    for (let round = 0; round < 2; round++)
      expect(await (await client({ verifyResponses: isSigned }).fetch(origin)).text()).toBe('secret')
    expect((await fetch(origin)).status).toBe(401)
  })

  test('a refused upload arrives with its own status', async () => {
    const origin = await serve(describeRequest, 'client_max_body_size 0;')
    const init = { method: 'POST', body: Buffer.alloc(12 * 2 ** 20) }
    for (let round = 0; round < 5; round++) {
      await expect(client().fetch(origin, init)).rejects.toMatchObject({ code: 'too_large', status: 413 })
      expect((await fetch(origin, init)).status).toBe(401)
    }
  })

  test.each(['text/event-stream', 'application/x-ndjson'])('%s passes buffering and gzip', async (type) => {
    const stream = openResponse({ 'content-type': type })
    stream.write('first\n')
    const response = await client().fetch(await serve(() => stream.response, GZIP))
    expect(response.headers.get('content-encoding')).toBe('gzip')
    const reader = response.body!.getReader()
    expect(await readText(reader, 'first\n')).toBe('first\n')
    stream.write('second\n')
    expect(await readText(reader, 'second\n')).toBe('second\n')
    await reader.cancel()
    await expect.poll(() => stream.isCancelled).toBe(true)
  })

  test("an idle stream outlives nginx's read timeout", async () => {
    const stream = openResponse()
    stream.write('early, ')
    const origin = await serve(() => stream.response, 'proxy_read_timeout 600ms;', { keepAliveMs: 100 })
    const response = await client().fetch(origin)
    setTimeout(() => (stream.write('late'), stream.end()), 900)
    expect(await response.text()).toBe('early, late')
  })

  // Over HTTP/1.0, nginx's default, a body ends when the connection closes.
  test('a handler that fails midway never looks finished', async () => {
    const stream = openResponse()
    stream.write('half')
    const response = await client().fetch(await serve(() => stream.response))
    stream.fail()
    await expect(response.text()).rejects.toMatchObject({ code: 'truncated' })
  })

  test.each(['', 'proxy_request_buffering off; proxy_http_version 1.1;'])(
    'a streamed upload arrives, or gets its 413 (%s)',
    async (buffering) => {
      const digestOf = (bytes: Uint8Array) => createHash('sha256').update(bytes).digest('hex')
      const route: Route = async (request) => new Response(digestOf(Buffer.from(await request.arrayBuffer())))
      const options = { streamUploads: true, maxBodyBytes: 4_000_000 }
      const origin = await serve(route, `client_max_body_size 0; ${buffering}`, options)
      const { fetch } = client({ streamUploads: true, passErrorStatus: true })
      const body = randomBytes(4_000_000)
      expect(await (await fetch(origin, { method: 'PUT', body })).text()).toBe(digestOf(body))
      expect((await fetch(origin, { method: 'PUT', body: Buffer.alloc(12_000_000) })).status).toBe(413)
    },
  )
})
