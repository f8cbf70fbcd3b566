import { once } from 'node:events'
import { readFileSync, writeFileSync } from 'node:fs'
import { request } from 'node:http'
import { join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { createKeyFiles } from 'sealwire/node'
import { describe, expect, test, vi } from 'vitest'
import { AuditFileStore } from '../../../src/platform/node/audit-file-store.js'
import { endless, send, startUpstream, useProxies } from './support.js'

const { cwd, startService, startClient, sign } = useProxies()
const ADMIN = { key: 'admin.pub' }

describe('reload', () => {
  test.each([
    ['is removed', { callers: [ADMIN] }],
    ['is revoked', { callers: [ADMIN, { key: 'deleted.pub', revoked: true }] }],
    ['gets another key', { callers: [ADMIN, { id: 'shop', key: { file: 'eve.pub', keyId: 'shop-1' } }] }],
    ['loses its route', { routes: [{ path: '/**', senders: ['admin'] }] }],
  ])('a caller that %s is out at once, and the others stay', async (_, changes) => {
    const { proxy, call, upstream } = await startService({}, endless)
    const [shop, admin] = await Promise.all(
      ['shop', 'admin'].map(async (id) => (await call(id, '/')).body!.getReader()),
    )
    await Promise.all([shop.read(), admin.read()])
    expect(await proxy.change(changes)).toBe(true)
    await expect(shop.read()).rejects.toMatchObject({ code: 'truncated' })
    await expect.poll(() => upstream.open.size).toBe(1)
    for (const response of upstream.open) response.write('more')
    expect(Buffer.from((await admin.read()).value!).toString()).toBe('more')
    expect((await call('shop', '/').catch((error) => error)).status).toBeOneOf([401, 403])
  })

  test('a request whose body was still arriving is judged by the new file', async () => {
    const { proxy, upstream } = await startService()
    const headers = await sign('shop', `${proxy.url}/`, { method: 'POST', body: 'ab' })
    const slow = request(proxy.url, { method: 'POST', headers: { ...headers, expect: '100-continue' } })
    await once(slow, 'continue')
    await proxy.change({ callers: [] })
    expect([(await once(slow.end('ab'), 'response'))[0].statusCode, upstream.seen]).toEqual([403, []])
  })

  test('a request that the service already has is not answered as if it had been refused', async () => {
    const { proxy, call, upstream } = await startService({}, () => {})
    const answer = call('shop', '/pay', { method: 'POST' })
    await expect.poll(() => upstream.seen).toEqual(['/pay'])
    await proxy.change({ routes: [] })
    expect(await (await answer).json()).toMatchObject({ error: 'access_withdrawn' })
    expect(proxy.log[0]).toMatchObject({ code: 'access_withdrawn', sender: 'shop' })
  })

  test('a new key is refused while it would also have to sign the old audit log', async () => {
    await createKeyFiles(join(cwd, 'orders-3'), { id: 'orders', keyId: 'orders-3' })
    const { proxy } = await startService({ audit: { file: 'c.jsonl' } })
    expect(await proxy.change({ key: 'orders-3.key' })).toBe(false)
    expect(proxy.log[0]!.message).toMatch('audit.key')
    expect(await proxy.change({ key: 'orders-3.key', audit: { file: 'c.jsonl', key: 'orders.key' } })).toBe(
      true,
    )
  })

  test("a client that lacks the service's key says which setting to change", async () => {
    const { url } = (await startService()).proxy
    const client = await startClient(url, { service: { url, id: 'orders', keys: ['eve.pub'] } })
    expect((await send(client.url, '/')).json().message).toMatch('service.keys')
  })

  test('a bad file is reported, and the old one stays', async () => {
    const { proxy, call } = await startService()
    expect(await proxy.change({ routes: [], callers: [{ key: 'missing.pub' }] })).toBe(false)
    writeFileSync(proxy.path, '{')
    expect(await proxy.reload()).toBe(false)
    expect(proxy.log.map(({ message }) => message)).toEqual([
      expect.stringMatching('missing.pub'),
      expect.stringMatching('not valid JSON'),
    ])
    expect((await call('shop', '/')).status).toBe(200)
  })

  test('a setting that needs a restart is named, and the rest is taken', async () => {
    const { proxy, call } = await startService()
    await proxy.change({ metrics: true, routes: [] })
    expect(proxy.log[0]).toMatchObject({ event: 'restart_needed', message: 'Restart to change metrics' })
    expect((await call('shop', '/')).status).toBe(403)
  })

  test('a new upstream gets new requests, while the old one finishes its own', async () => {
    const { proxy, call, upstream } = await startService({}, () => {})
    const earlier = call('shop', '/old')
    await expect.poll(() => upstream.open.size).toBe(1)
    await proxy.change({ upstream: (await startUpstream()).url })
    expect(await (await call('shop', '/new')).json()).toMatchObject({ url: '/new' })
    for (const response of upstream.open) response.end('late')
    expect(await (await earlier).text()).toBe('late')
  })

  test("the proxy's own key is rotated without a failed request", async () => {
    await createKeyFiles(join(cwd, 'orders-2'), { id: 'orders', keyId: 'orders-2' })
    const { proxy } = await startService()
    const client = await startClient(proxy.url)
    const trust = (...keys: string[]) => client.change({ service: { url: proxy.url, keys } })
    const statuses = new Set()
    for (const step of [
      () => trust('orders.pub', 'orders-2.pub'),
      () => proxy.change({ key: 'orders-2.key' }),
      () => trust('orders-2.pub'),
    ]) {
      let isDone = false
      const traffic = async () => {
        do statuses.add((await send(client.url, '/')).status)
        while (!isDone)
      }
      await Promise.all([traffic(), traffic(), step().finally(() => (isDone = true))])
      statuses.add((await send(client.url, '/')).status)
    }
    expect([...statuses]).toEqual([200])
  })
})

describe('status pages', () => {
  test("a signed request gets the service's own /healthz", async () => {
    const { proxy, call } = await startService()
    const statuses = ['/healthz', '/readyz?probe', '/metrics'].map(
      async (path) => (await send(proxy.url, path)).status,
    )
    expect(await Promise.all(statuses)).toEqual([200, 200, 401])
    expect(await (await call('shop', '/healthz')).json()).toMatchObject({ url: '/healthz' })
  })

  test('statusPrefix moves them out of the way', async () => {
    const { url } = await startClient((await startService()).proxy.url, { statusPrefix: '/_proxy' })
    expect([(await send(url, '/_proxy/healthz')).text, (await send(url, '/healthz')).json().url]).toEqual([
      'ok\n',
      '/healthz',
    ])
  })

  test('metrics count verdicts and statuses, and name no caller or path', async () => {
    const { proxy, call } = await startService({ metrics: true })
    await call('shop', '/private')
    await call('eve', '/private').catch(() => {})
    const { text } = await send(proxy.url, '/metrics')
    for (const line of [
      '{status="200"} 1',
      '{status="401"} 1',
      'code="unknown_key"',
      'sealwire_open_calls 0',
    ])
      expect(text).toContain(line)
    expect(text).not.toMatch(/shop|eve\b|private/)
  })
})

test('a flood of refusals is logged in part, and the rest counted', async () => {
  const { proxy } = await startService()
  vi.useFakeTimers({ toFake: ['Date'] })
  try {
    for (let count = 0; count < 30; count++) await send(proxy.url, '/')
    vi.advanceTimersByTime(10_000)
    await send(proxy.url, '/')
  } finally {
    vi.useRealTimers()
  }
  expect([proxy.log.length, proxy.log.at(-1)!.skipped]).toEqual([21, 10])
})

test('closing lets a request finish within drainMs, and answers a slower one with 503', async () => {
  const { proxy, call, upstream } = await startService({ drainMs: 600 }, async ({ url }, response) => {
    if (url === '/quick') await sleep(200).then(() => response.end())
  })
  const calls = ['/quick', '/slow'].map(async (path) => (await call('shop', path)).status)
  await expect.poll(() => upstream.seen.length).toBe(2)
  await proxy.close()
  expect(await Promise.all(calls)).toEqual([200, 503])
})

describe('audit', () => {
  test('a request is on disk before the service sees it, and its outcome follows', async () => {
    const read = () => readFileSync(join(cwd, 'a.jsonl'), 'utf8')
    const settings = { audit: { file: 'a.jsonl' }, routes: [{ path: '/a' }] }
    const { proxy, call } = await startService(settings, (_, response) => response.writeHead(201).end(read()))
    expect(await (await call('shop', '/a?token=secret')).text()).toMatch(
      /call-started.*"shop-1"|"shop-1".*call-started/,
    )
    await call('shop', '/b?token=secret')
    await proxy.close()
    expect(read()).toMatch(
      /"responseStatus":201[^]*"path":"\/b","method":"GET","failReason":"forbidden","keyId":"shop-1"/,
    )
    expect(proxy.log[0]!.message).toMatch(/^GET \/b: No route/)
    expect(read()).not.toContain('secret')
  })

  test('a response that was cut short is marked as an error', async () => {
    const { proxy, call } = await startService({ audit: { file: 'd.jsonl' } }, endless)
    await call('shop', '/')
    await proxy.close()
    expect(readFileSync(join(cwd, 'd.jsonl'), 'utf8')).toMatch(/"responseStatus":200,.*"isError":true/)
  })

  test('while the log cannot be written, nothing is forwarded and the proxy is not ready', async () => {
    const { proxy, call, upstream } = await startService({ audit: { file: 'b.jsonl' } })
    const append = vi
      .spyOn(AuditFileStore.prototype, 'append')
      .mockRejectedValue(new Error('The disk is full'))
    expect([(await call('shop', '/')).status, upstream.seen]).toEqual([503, []])
    expect((await send(proxy.url, '/readyz')).text).toBe('not ready: audit\n')
    append.mockRestore()
    await expect.poll(async () => (await call('shop', '/')).status, { timeout: 10_000 }).toBe(200)
  })
})
