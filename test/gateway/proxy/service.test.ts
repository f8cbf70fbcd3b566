import { describe, expect, test } from 'vitest'
import { send, useProxies } from './support.js'

const { startService, sign } = useProxies()
const ADMIN_ONLY = [{ path: '/admin', senders: ['admin'] }, { path: '/**' }]

test('refuses a stranger, a changed body and a replay, and logs the cause and the fix', async () => {
  const { proxy, upstream } = await startService()
  const post = { method: 'POST', body: 'one' }
  const headers = await sign('shop', `${proxy.url}/a`, post)
  const statuses = []
  for (const changes of [
    {},
    { headers: await sign('eve', `${proxy.url}/a`, post) },
    { headers, body: 'two' },
    { headers },
    { headers },
  ])
    statuses.push((await send(proxy.url, '/a', { ...post, ...changes })).status)
  expect(statuses).toEqual([401, 401, 401, 200, 401])
  expect(upstream.seen).toEqual(['/a'])
  expect(proxy.log.map(({ code }) => code)).toEqual([
    'missing_signature',
    'unknown_key',
    'binding_mismatch',
    'replayed',
  ])
  expect(proxy.log[1]).toMatchObject({
    sender: 'eve',
    message: expect.stringContaining('list its public key'),
  })
})

describe('routes', () => {
  test('deny by default, and an empty list of senders admits nobody', async () => {
    const { call, upstream } = await startService({ routes: [{ path: '/closed', senders: [] }] })
    for (const path of ['/other', '/closed'])
      expect(await (await call('shop', path)).json()).toMatchObject({ error: 'forbidden' })
    expect(upstream.seen).toEqual([])
  })

  test.each([
    '/admin?x=1',
    '/admin%3F',
    '/admin%20',
    '/admin/',
    '/ADMIN',
    '/admin;x',
    '//admin',
    '/%61dmin',
    '/admin.',
  ])('%s falls under /admin', async (path) => {
    const { call, upstream } = await startService({ routes: ADMIN_ONLY })
    expect([(await call('shop', path)).status, upstream.seen]).toEqual([403, []])
    expect((await call('admin', path)).status).toBe(200)
  })

  test('neither a backslash nor U+2028 reaches an open route', async () => {
    const routes = [{ path: '/admin/**', senders: ['admin'] }, { path: '/**' }]
    const { call, upstream } = await startService({ routes })
    expect((await call('shop', '/public/..%5Cadmin')).status).toBe(400)
    expect((await call('shop', '/admin/a\u2028b')).status).toBe(403)
    expect(upstream.seen).toEqual([])
  })

  test('the path that was matched is forwarded, with the query untouched', async () => {
    const { call, upstream } = await startService({ routes: [{ path: '/a/*' }] })
    await call('shop', '//%61//b/?q=%2F..%ff&&q=a+b')
    expect(upstream.seen).toEqual(['/a/b/?q=%2F..%ff&&q=a+b'])
  })

  test('a method picks among routes of one path, and never falls through to a later path', async () => {
    const routes = [
      { path: '/orders', methods: ['DELETE'], senders: ['admin'] },
      { path: '/orders', methods: ['GET'] },
      { path: '/**' },
    ]
    const { call } = await startService({ routes })
    const statusOf = async (id: string, method: string) => (await call(id, '/orders', { method })).status
    const asShop = await Promise.all(
      ['GET', 'HEAD', 'DELETE', 'PUT'].map((method) => statusOf('shop', method)),
    )
    expect([...asShop, await statusOf('admin', 'DELETE')]).toEqual([200, 200, 403, 403, 200])
  })

  test('rates count verified requests, for each sender and route, across a reload', async () => {
    const rateLimit = { limit: 1, windowMs: 60_000 }
    const { call, proxy, upstream } = await startService({
      routes: ['/a', '/b'].map((path) => ({ path, rateLimit })),
    })
    await send(proxy.url, '/a', { headers: await sign('shop', `${proxy.url}/b`) })
    for (const [id, path] of [
      ['shop', '/a'],
      ['shop', '/b'],
      ['admin', '/a'],
    ])
      expect((await call(id, path)).status).toBe(200)
    await proxy.reload()
    const refused = await call('shop', '/a')
    expect([refused.status, upstream.seen.length]).toEqual([429, 3])
    expect(Number(refused.headers.get('retry-after'))).toBeGreaterThan(30)
  })
})

describe('headers', () => {
  async function headersSeen(added: object) {
    const { proxy, upstream } = await startService()
    const post = { method: 'POST', body: '{}', headers: { 'content-type': 'application/json' } }
    const headers = { ...(await sign('shop', `${proxy.url}/`, post)), ...added }
    const { host, connection, ...seen } = (await send(proxy.url, '/', { ...post, headers })).json().headers
    expect([`http://${host}`, connection]).toEqual([upstream.url, ['keep-alive']])
    return seen
  }
  const PLAIN = {
    'content-type': ['application/json'],
    'content-length': ['2'],
    'x-sealwire-sender': ['shop'],
  }

  test('a client cannot name the sender, or override the method, the path or its address', async () => {
    const names =
      `X-Sealwire-Sender x_sealwire_sender X.Sealwire_Sender x-7h3-sender x-7h3-verified content_type
      X-HTTP-Method-Override x_http_method X-Method-Override X-Original-URL X-Rewrite-URL X-Forwarded-For
      x-forwarded-prefix Forwarded X-Real-IP Proxy Proxy-Authorization TE Keep-Alive Upgrade`.split(/\s+/)
    expect(await headersSeen(Object.fromEntries(names.map((name) => [name, 'admin'])))).toEqual(PLAIN)
  })

  test("Connection removes a hop's own header, but not the sender or a signed one", async () => {
    const connection = 'X-Hop, x-sealwire-sender, Content-Type'
    expect(await headersSeen({ connection, 'x-hop': '1' })).toEqual(PLAIN)
  })

  test('of two content types, only the verified one passes', async () => {
    expect(await headersSeen({ 'content-type': ['application/json', 'text/xml'] })).toEqual(PLAIN)
  })

  test('other headers pass, repeated ones line by line', async () => {
    const others = { 'x-tag': ['a, b', 'c'], api_key: ['k'], authorization: ['Bearer t'] }
    expect(await headersSeen(others)).toEqual({ ...PLAIN, ...others })
  })
})

test('a WebSocket is refused in words', async () => {
  const { proxy } = await startService()
  const { status, json } = await send(proxy.url, '/', {
    headers: { connection: 'upgrade', upgrade: 'websocket' },
  })
  expect([status, json().error]).toEqual([501, 'upgrade_not_supported'])
})

test("a sender's open requests are bounded, and do not hold back another's", async () => {
  const { proxy, upstream, call } = await startService(
    {},
    ({ url }, response) => url === '/' && response.end(),
  )
  for (let count = 128; count <= 1024; count += 128) {
    for (let index = 0; index < 128; index++)
      void send(proxy.url, '/wait', { headers: await sign('shop', `${proxy.url}/wait`) }).catch(() => {})
    await expect.poll(() => upstream.open.size, { timeout: 30_000 }).toBe(count)
  }
  expect([(await call('shop', '/')).status, (await call('admin', '/')).status]).toEqual([429, 200])
})
