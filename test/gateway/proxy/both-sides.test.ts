import { createHash, randomBytes } from 'node:crypto'
import { once } from 'node:events'
import { request as post } from 'node:http'
import { setTimeout as sleep } from 'node:timers/promises'
import { gzipSync } from 'node:zlib'
import { describe, expect, test } from 'vitest'
import { type Handler, echo, endless, send, startUpstream, useProxies } from './support.js'

const { startService, startClient } = useProxies()

async function startPair(handler?: Handler, service: object = {}, client: object = {}) {
  const { proxy, upstream } = await startService(service, handler)
  const { url, log } = await startClient(proxy.url, client)
  return { url, log, proxy, upstream }
}

describe.each(['sealwire', 'rfc9421'])('through two proxies with the scheme %s', (scheme) => {
  const client = { scheme }
  const start = (handler?: Handler, service?: object) => startPair(handler, service, client)

  test.each([0, 1000, 700_000])('%i binary bytes pass both ways', async (size) => {
    const { url } = await start((request, response) => request.pipe(response.writeHead(207)))
    const body = randomBytes(size)
    const { status, bytes } = await send(url, '/', { method: 'PUT', body })
    expect([status, bytes.equals(body)]).toEqual([207, true])
  })

  test("the service's status and headers pass, each cookie on its own line", async () => {
    const passed = {
      'set-cookie': ['a=1; Expires=Thu, 01 Jan 2099 00:00:00 GMT', 'b=2'],
      'x-name': 'caf\xe9',
    }
    const { url } = await start((_, response) => {
      response.writeEarlyHints({ link: '</a.css>; rel=preload' })
      response.writeHead(401, { ...passed, connection: 'x-hop', 'x-hop': '1' }).end(Buffer.from('no'))
    })
    const { status, headers, text } = await send(url, '/')
    expect({ status, headers, text }).toMatchObject({ status: 401, headers: passed, text: 'no' })
    expect(Object.keys(headers).filter((name) => /x-hop|7h3|signature/.test(name))).toEqual([])
  })

  test.each([407, 421])('the status %i passes, though fetch would act on it', async (status) => {
    const { url } = await start((_, response) => response.writeHead(status).end('no'))
    expect(await send(url, '/')).toMatchObject({ status, text: 'no' })
  })

  test("a request gets no browser's headers, and a DELETE keeps its body", async () => {
    const { url } = await start(echo)
    const headers = { 'if-none-match': '"a"', 'content-length': 2 }
    const seen = (await send(url, '/', { method: 'DELETE', headers, body: 'ab' })).json()
    expect(seen.body).toBe('ab')
    expect(Object.keys(seen.headers).filter((name) => /agent|cache|pragma|language|sec-/.test(name))).toEqual(
      [],
    )
  })

  test.each([
    ['HEAD', 200, '99999'],
    ['HEAD', 200, '5'],
    ['GET', 204, undefined],
    ['GET', 304, undefined],
    ['GET', 304, '100'],
  ])('%s answered with %i has no body', async (method, status, length) => {
    const { url } = await start((_, response) =>
      response.writeHead(status, length ? { 'content-length': length } : {}).end(),
    )
    const answer = await send(url, '/', { method })
    expect([answer.status, answer.headers['content-length'], answer.text]).toEqual([status, length, ''])
  })

  test.each([
    ['/next?a=1', '/next?a=1'],
    ['UPSTREAM/next?a=1#b', '/next?a=1#b'],
    ['UPSTREAM//other.example/', '/.//other.example/'],
    ['https://other.example/', 'https://other.example/'],
  ])('a redirect to %s is not followed, and arrives as %s', async (location, expected) => {
    const { url, upstream } = await start(({ headers }, response) =>
      response.writeHead(302, { location: location.replace('UPSTREAM', `http://${headers.host}`) }).end(),
    )
    const { status, headers } = await send(url, '/')
    expect([status, headers.location, upstream.seen]).toEqual([302, expected, ['/']])
  })

  test.each([100, 600_000])('a compressed body of %i bytes arrives decoded', async (size) => {
    const body = randomBytes(size)
    const { url } = await start((_, response) =>
      response.setHeader('content-encoding', 'gzip').end(gzipSync(body)),
    )
    const { headers, bytes } = await send(url, '/', { headers: { 'accept-encoding': 'gzip' } })
    expect([headers['content-encoding'], bytes.equals(body)]).toEqual([undefined, true])
  })

  test.each<[string, Handler, number]>([
    ['hangs up', (_, response) => response.destroy(), 502],
    [
      'cuts a short body',
      (_, response) => response.setHeader('content-length', 9).write('a', () => response.destroy()),
      502,
    ],
    ['is silent', () => {}, 504],
  ])('a service that %s gives a signed failure', async (_, handler, expected) => {
    const { url, proxy } = await start(handler, { timeoutMs: 300 })
    const { status, headers } = await send(url, '/')
    expect([status, headers['x-sealwire-unverified']]).toEqual([expected, undefined])
    expect(proxy.log).toMatchObject([{ event: 'forward_failed', sender: 'shop' }])
  })

  test('a service or a proxy that is down gives 502, without its address', async () => {
    const { url, upstream, proxy } = await start()
    for (const stop of [upstream.stop, proxy.close]) {
      await stop()
      const { status, text } = await send(url, '/')
      expect([status, text]).toEqual([502, expect.not.stringContaining('127.0.0.1')])
    }
  })

  test('a client that leaves ends the request at the service', async () => {
    const { url, upstream, log, proxy } = await start(() => {})
    const stop = new AbortController()
    fetch(url, { signal: stop.signal }).catch(() => {})
    await expect.poll(() => upstream.open.size).toBe(1)
    stop.abort()
    await expect.poll(() => upstream.open.size).toBe(0)
    expect([...log, ...proxy.log]).toEqual([])
  })

  test('a body over the limit of either proxy gets 413', async () => {
    const { url, upstream } = await start(undefined, { maxBodyBytes: 1000 })
    for (const size of [1001, 3_000_000])
      expect((await send(url, '/', { method: 'POST', body: Buffer.alloc(size) })).status).toBe(413)
    expect(upstream.seen).toEqual([])
  })

  test('a response that is unsigned, or signed by another key, never reaches the client', async () => {
    const impostor = await startUpstream((_, response) => response.setHeader('x-lie', '1').end('a lie'))
    const other = await startService({ id: 'orders', key: 'eve.key' })
    for (const service of [impostor, other.proxy]) {
      const { status, headers, text } = await send((await startClient(service.url, client)).url, '/')
      expect([status, headers['x-lie'], headers['x-sealwire-unverified']]).toEqual([
        502,
        undefined,
        JSON.parse(text).error,
      ])
    }
  })

  test('events arrive as they are written, and a cut stream does not look whole', async () => {
    const { url, upstream, log } = await start(endless)
    const reader = (await fetch(url)).body!.getReader()
    expect(Buffer.from((await reader.read()).value!).toString()).toBe('data: 1\n\n')
    upstream.stop()
    await expect(reader.read()).rejects.toThrow('terminated')
    await expect.poll(() => log).toMatchObject([{ message: expect.stringContaining('cut short') }])
  })

  test('a slow reader holds the service back, and its leaving ends the stream', async () => {
    let written = 0
    const { url, upstream, log } = await start((_, response) => {
      const fill = () => {
        do written += 65_536
        while (response.write(Buffer.alloc(65_536)))
      }
      response.on('drain', fill)
      fill()
    })
    const reader = (await fetch(url)).body!.getReader()
    for (let before = -1; before !== written && written < 1e8; await sleep(300)) before = written
    expect(written).toBeLessThan(1e8)
    const held = written
    while (written === held) await reader.read()
    await reader.cancel()
    await expect.poll(() => upstream.open.size).toBe(0)
    expect(log).toEqual([])
  })
})

describe('uploads', () => {
  const UPLOADS = { streamUploads: true }

  test('an upload has no size limit with streamUploads', async () => {
    const hashing: Handler = (request, response) => request.pipe(createHash('sha256')).pipe(response)
    const { url } = await startPair(hashing, UPLOADS, UPLOADS)
    const body = randomBytes(5_000_000)
    expect((await send(url, '/', { method: 'PUT', body })).bytes).toEqual(
      createHash('sha256').update(body).digest(),
    )
  })

  test('a cut upload never looks whole to the service', async () => {
    const outcomes: boolean[] = []
    const watch: Handler = (request) => request.resume().on('close', () => outcomes.push(request.complete))
    const { url, upstream } = await startPair(watch, UPLOADS, UPLOADS)
    const upload = post(url, { method: 'PUT' }).on('error', () => {})
    upload.write('the start')
    await expect.poll(() => upstream.open.size).toBe(1)
    upload.destroy()
    await expect.poll(() => outcomes).toEqual([false])
  })

  test.each([
    ['a route', { routes: [] }, 403],
    ['the service', {}, 422],
  ])('an early refusal by %s reaches the uploader', async (_, settings, status) => {
    const { url } = await startPair(
      (_, response) => response.writeHead(422).end(),
      { ...UPLOADS, ...settings },
      UPLOADS,
    )
    const upload = post(url, { method: 'PUT' }).on('error', () => {})
    upload.write(Buffer.alloc(600_000))
    expect((await once(upload, 'response'))[0].statusCode).toBe(status)
    upload.destroy()
  })

  test.each([2, 200_000])('an early refusal of %i bytes in chunks arrives whole', async (size) => {
    const refuse: Handler = (_, response) => response.writeHead(413).end(Buffer.alloc(size))
    const upload = post((await startPair(refuse, UPLOADS, UPLOADS)).url, { method: 'PUT' }).on(
      'error',
      () => {},
    )
    upload.write(Buffer.alloc(600_000))
    const [response] = await once(upload, 'response')
    // With a length, a client that has stopped uploading need not wait for the end.
    expect(response.headers['content-length']).toBe(size === 2 ? '2' : undefined)
    let received = 0
    response.on('data', (chunk: Buffer) => (received += chunk.length)).on('error', () => {})
    await expect.poll(() => received).toBe(size)
    upload.destroy()
  })
})

describe('beside a client', () => {
  test.each([
    { host: 'rebound.example:8080' },
    { host: 'localhost.example' },
    { origin: 'null' },
    { 'sec-fetch-site': 'cross-site' },
  ])('a web page that sends %j gets nothing', async (headers) => {
    const { url, upstream } = await startPair()
    for (const path of ['/', '/healthz']) expect((await send(url, path, { headers })).status).toBe(403)
    expect(upstream.seen).toEqual([])
  })

  test('no target leads to another host', async () => {
    const other = await startUpstream()
    const { url, upstream } = await startPair()
    const { host } = new URL(other.url)
    expect((await send(url, `${other.url}/a`)).status).toBe(400)
    expect((await send(url, `//${host}/a`)).status).toBe(200)
    expect([other.seen, upstream.seen]).toEqual([[], [`/${host}/a`]])
  })

  test('a GET with a body is refused, not sent without it', async () => {
    const { url } = await startPair()
    expect((await send(url, '/', { headers: { 'content-length': 1 }, body: 'a' })).json().error).toBe(
      'invalid_request',
    )
  })

  test("a refusal keeps its status, and the log points to the service's", async () => {
    const { url, log } = await startPair(undefined, {}, { key: 'eve.key' })
    expect((await send(url, '/')).status).toBe(401)
    expect(log).toMatchObject([{ code: 'unauthorized' }])
  })

  test('a silent service gives 504', async () => {
    const { url } = await startPair(() => {}, {}, { timeoutMs: 50 })
    expect((await send(url, '/')).status).toBe(504)
  })
})
