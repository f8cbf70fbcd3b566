import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { createSender } from 'sealwire'
import { delegateGrant, issueGrant } from 'sealwire/delegation'
import { checkProxy } from 'sealwire/gateway'
import { createKeyFiles } from 'sealwire/node'
import { beforeAll, expect, test } from 'vitest'
import { runCli } from '../../support/cli.js'
import { endless, send, useProxies } from './support.js'

const { cwd, read, serviceFile, clientFile, startService, startClient, sign } = useProxies()
const MIDDLE = 'plän, b'
const delegates = [{ key: 'middle.pub' }, { key: 'eve.pub' }]
const SETTINGS = { callers: [{ key: 'shop.pub' }], grants: { roots: [{ key: 'admin.pub' }], delegates } }
const senderOf = (name: string) => createSender({ id: read(`${name}.key`).sender, key: read(`${name}.key`) })
const terms = { scopes: [{ pathGlob: '/orders/**' }], ttlMs: 600_000, maxDelegations: 1 }
let grant: string

beforeAll(async () => {
  await createKeyFiles(join(cwd, 'middle'), { id: MIDDLE })
  const first = await issueGrant(senderOf('admin'), { subject: MIDDLE, ...terms })
  grant = await delegateGrant(senderOf('middle'), first, { subject: 'eve' })
  writeFileSync(join(cwd, 'eve.grant'), `\ufeff${grant}\r\n`)
})

async function call(origin: string, id: string, path: string, grant?: string, forged: object = {}) {
  return send(origin, path, { headers: { ...(await sign(id, origin + path, {}, { grant })), ...forged } })
}
const grantHeaders = ({ headers }: any) => Object.entries(headers).filter(([name]) => /grant|7h3/.test(name))

test.each(['sealwire', 'rfc9421'])(
  'the service and the audit log learn who acted for whom (%s)',
  async (scheme) => {
    const { proxy } = await startService({ ...SETTINGS, audit: { file: `${scheme}.jsonl` } })
    const client = await startClient(proxy.url, { key: 'eve.key', grant: 'eve.grant', scheme })
    const { id } = JSON.parse(grant)[1]
    expect(grantHeaders((await send(client.url, '/orders/7')).json())).toEqual([
      ['x-sealwire-grant-root', ['admin']],
      ['x-sealwire-grant-subjects', ['pl%C3%A4n%2C%20b,eve']],
      ['x-sealwire-grant-id', [id]],
    ])
    const refusal = await send(client.url, '/admin')
    expect([refusal.status, refusal.json().error]).toEqual([403, 'grant_denied'])
    expect(proxy.log).toContainEqual(expect.objectContaining({ code: 'grant_denied', sender: 'eve' }))
    await proxy.close()
    const { stdout } = await runCli(['audit', 'query', '--key', 'orders.pub', `${scheme}.jsonl`], { cwd })
    expect(stdout).toContain(`eve eve-1 GET /orders/7 200 for="admin,plän%2C b,eve" grant=${id}\n`)
    expect(stdout).toMatch(/eve .*grant_denied/)
  },
)

test('only callers pass without a grant, and nobody can forge its headers', async () => {
  const { proxy, upstream } = await startService(SETTINGS)
  const forged = { 'X-Sealwire-Grant-Root': 'admin', x_sealwire_grant_id: 'a' }
  expect(grantHeaders((await call(proxy.url, 'shop', '/orders/7', undefined, forged)).json())).toEqual([])
  expect((await call(proxy.url, 'eve', '/orders/7')).json()).toEqual({ error: 'grant_required' })
  expect((await call(proxy.url, 'admin', '/orders/7')).status).toBe(401)
  for (const issuer of ['shop', 'eve']) {
    const own = await issueGrant(senderOf(issuer), { subject: 'eve', ...terms })
    expect((await call(proxy.url, 'eve', '/orders/7', own)).json()).toEqual({ error: 'invalid_grant' })
  }
  expect(upstream.seen).toHaveLength(1)
})

test('a proxy with grants needs no callers, and its log cites no option of the library', async () => {
  const { proxy } = await startService({ ...SETTINGS, callers: undefined })
  expect((await call(proxy.url, 'eve', '/orders/7', grant)).status).toBe(200)
  expect((await call(proxy.url, 'eve', '/orders/7')).status).toBe(403)
  expect(JSON.stringify(proxy.log)).toMatch(/shows no grant(?!.*directSenders)/)
  const { path } = serviceFile('http://127.0.0.1:1', { callers: undefined })
  await expect(checkProxy(path)).rejects.toThrow(/set callers, grants or both/)
})

test("a caller's key issues nothing in the name of a root", async () => {
  const { proxy } = await startService({ ...SETTINGS, callers: [{ id: 'admin', key: 'shop.pub' }] })
  const forged = await issueGrant(createSender({ id: 'admin', key: read('shop.key') }), {
    subject: 'eve',
    ...terms,
  })
  expect((await call(proxy.url, 'eve', '/orders/7', forged)).json()).toEqual({ error: 'invalid_grant' })
})

test('routes and rates still apply', async () => {
  const routes = [
    { path: '/orders/secret', senders: ['shop'] },
    { path: '/**', rateLimit: { limit: 1, windowMs: 60_000 } },
  ]
  const { proxy } = await startService({ ...SETTINGS, routes })
  const statuses = []
  for (const name of ['secret', '7', '7'])
    statuses.push((await call(proxy.url, 'eve', `/orders/${name}`, grant)).status)
  expect(statuses).toEqual([403, 200, 429])
})

test.each([
  ['root', { roots: [], delegates }],
  ['delegating key', { ...SETTINGS.grants, delegates: [{ key: 'middle.pub', revoked: true }, delegates[1]] }],
])('a reload without the %s ends open requests, and refuses a known grant', async (_, grants) => {
  const { proxy, upstream } = await startService(SETTINGS, endless)
  const client = await startClient(proxy.url, { key: 'eve.key', grant: 'eve.grant' })
  const reading = (await fetch(`${client.url}/orders/7`)).text().catch(() => 'cut')
  expect(await proxy.change({})).toBe(true)
  expect(proxy.log.map(({ event }) => event)).toEqual(['reloaded'])
  expect(await proxy.change({ grants })).toBe(true)
  expect(await reading).toBe('cut')
  expect((await call(proxy.url, 'eve', '/orders/7', grant)).status).toBe(403)
  expect(upstream.seen).toHaveLength(1)
})

test('the client side takes a new grant at a reload', async () => {
  const { proxy } = await startService(SETTINGS)
  const renew = async (pathGlob: string) =>
    writeFileSync(
      join(cwd, 'new.grant'),
      await issueGrant(senderOf('admin'), { ...terms, subject: 'eve', scopes: [{ pathGlob }] }),
    )
  await renew('/a')
  const client = await startClient(proxy.url, { key: 'eve.key', grant: 'new.grant' })
  await renew('/b')
  expect((await send(client.url, '/b')).status).toBe(403)
  await client.reload()
  expect((await send(client.url, '/b')).status).toBe(200)
})

test('--check shows grants, and names mistakes', async () => {
  const ORIGIN = 'http://127.0.0.1:1'
  const check = async ({ path }: { path: string }) =>
    (await runCli(['proxy', '--check', '--config', path])).stdout
  const shown = await check(serviceFile(ORIGIN, { ...SETTINGS, routes: [{ path: '/**', senders: ['eve'] }] }))
  expect(shown).toContain(`Callers: shop\nRoots: admin\nDelegates, only with a grant: ${MIDDLE}, eve\n`)
  expect(shown).not.toContain('no caller')
  expect(await check(clientFile(ORIGIN, { key: 'eve.key', grant: 'eve.grant' }))).toContain(
    `Grant: admin > "${MIDDLE}" > eve until`,
  )
  const both = serviceFile(ORIGIN, { ...SETTINGS, callers: [{ key: 'eve.pub' }] })
  await expect(checkProxy(both.path)).rejects.toThrow(/eve is a caller/)
  await expect(checkProxy(clientFile(ORIGIN, { grant: 'eve.grant' }).path)).rejects.toThrow(/grant for eve/)
  await expect(checkProxy(clientFile(ORIGIN, { grant: 'eve.pub' }).path)).rejects.toThrow(
    /eve.pub: A grant must/,
  )
})
