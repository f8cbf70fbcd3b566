import { createPrivateKey, generateKeyPairSync, sign as signBytes } from 'node:crypto'
import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { createSigner, httpbis } from 'http-message-signatures'
import { rfc9421 } from 'sealwire/rfc9421'
import { expect, test } from 'vitest'
import { send, useProxies } from './support.js'

const { cwd, read, startService, sign } = useProxies()
const ORIGIN = 'https://orders.example'

async function callAs(origin: string, proxyUrl: string) {
  const headers = await sign('shop', `${origin}/`, {}, { scheme: rfc9421() })
  return send(proxyUrl, '/', { headers: { ...headers, host: new URL(origin).host } })
}

test('without origin it takes only loopback, and says why', async () => {
  const { proxy } = await startService()
  const { status, headers, json } = await callAs('http://orders.example', proxy.url)
  expect([status, json().message]).toEqual([401, expect.stringContaining('origin')])
  expect(headers).toHaveProperty('accept-signature')
})

test('with origin it takes no other authority, and schemes can turn it off', async () => {
  const { proxy } = await startService({ origin: ORIGIN })
  expect((await callAs(ORIGIN, proxy.url)).status).toBe(200)
  expect((await callAs('https://other.example', proxy.url)).status).toBe(401)
  await proxy.change({ schemes: ['sealwire'] })
  expect((await callAs(ORIGIN, proxy.url)).status).toBe(401)
})

test.each(['pem', 'jwk'])(
  "another library's request passes, with a P-256 key in a %s file",
  async (format) => {
    const { publicKey, privateKey } = generateKeyPairSync('ec', { namedCurve: 'P-256' })
    const pem = publicKey.export({ format: 'pem', type: 'spki' }).toString().replaceAll('\n', '\r\n')
    writeFileSync(
      join(cwd, format),
      format === 'pem' ? pem : JSON.stringify(publicKey.export({ format: 'jwk' })),
    )
    const callers = [{ id: 'café', key: { file: format, alg: 'ES256', keyId: 'p1' } }]
    const { proxy } = await startService({ callers })
    const { headers: signed } = await httpbis.signMessage(
      {
        key: createSigner(privateKey, 'ecdsa-p256-sha256', 'p1'),
        fields: ['@method', '@authority', '@path', 'x-tenant'],
      },
      { method: 'GET', url: `${proxy.url}/a`, headers: { 'x-tenant': '7' } },
    )
    const { headers, json } = await send(proxy.url, '/a', { headers: { ...signed, connection: 'x-tenant' } })
    expect(json().headers).toMatchObject({ 'x-sealwire-sender': ['caf%C3%A9'], 'x-tenant': ['7'] })
    expect(headers['signature-input']).toContain('keyid="orders-1"')
  },
)

test('a path with dot segments is judged by where it leads', async () => {
  const { proxy, upstream } = await startService({ routes: [{ path: '/pay/**' }] })
  const der = Buffer.from(read('shop.key').privateKey, 'base64url')
  const key = createPrivateKey({ key: der, format: 'der', type: 'pkcs8' })
  const statuses = []
  for (const path of ['/pay/../admin', '/pay/%2e%2e/admin', '/admin/../pay/1']) {
    // By hand, since a URL parser would resolve the path first.
    const input = `("@method" "@authority" "@path");created=${Math.floor(Date.now() / 1000)};keyid="shop-1"`
    const base = `"@method": GET\n"@authority": ${new URL(proxy.url).host}\n"@path": ${path}\n"@signature-params": ${input}`
    const signature = `a=:${signBytes(null, Buffer.from(base), key).toString('base64')}:`
    statuses.push(
      (await send(proxy.url, path, { headers: { 'signature-input': `a=${input}`, signature } })).status,
    )
  }
  expect([statuses, upstream.seen]).toEqual([[403, 403, 200], ['/pay/1']])
})
