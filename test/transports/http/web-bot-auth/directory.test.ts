import fc from 'fast-check'
import { describe, expect, test, vi } from 'vitest'
import { webCrypto } from '../../../../src/index.js'
import { DirectoryCache } from '../../../../src/transports/http/rfc9421/web-bot-auth/directory-cache.js'
import { readDirectory } from '../../../../src/transports/http/rfc9421/web-bot-auth/directory.js'
import type { Fetch } from '../../../../src/transports/http/rfc9421/web-bot-auth/public-hosts.js'
import { DIRECTORY, START_MS, agentKey, directoryOf } from './support.js'

const [key, next] = [await agentKey(), await agentKey('ES256')]
const read = (document: unknown) => readDirectory(Buffer.from(JSON.stringify(document)), webCrypto)

describe('reading', () => {
  test('keys are named by their thumbprints, whatever their kid (pitfall 15)', async () => {
    const keys = await read({ keys: [{ ...key.publicKey, kid: next.keyId }, next.publicKey] })
    expect(keys?.map(({ thumbprint }) => thumbprint)).toEqual([key.keyId, next.keyId])
  })

  test('secrets, private keys, weak keys and the like are skipped', async () => {
    const cryptoKey = { type: 'public', algorithm: { name: 'Ed25519' }, usages: ['verify'] }
    const keys = [
      { kty: 'oct', k: key.publicKey.x },
      key.privateKey,
      { ...key.publicKey, x: 'A'.repeat(43) },
      { ...key.publicKey, crv: 'X25519' },
      { ...key.publicKey, use: 'enc' },
      { ...key.publicKey, exp: '1' },
      { kty: 'OKP', ...cryptoKey },
      { kty: 'OKP', x: { toString: 1 } },
      null,
    ]
    expect(await read({ keys })).toEqual([])
  })

  test('no JSON makes it throw, or spoils the key beside it', () => {
    const members = fc.dictionary(
      fc.constantFrom('kty', 'crv', 'x', 'y', 'n', 'e', 'd', 'nbf'),
      fc.jsonValue(),
    )
    const jwks = fc.constantFrom<object>(key.publicKey, next.publicKey, { kty: 'RSA', e: 'AQAB' })
    const property = fc.asyncProperty(jwks, members, async (jwk, changes) => {
      const keys = await read({ keys: [key.publicKey, { ...jwk, ...changes }] })
      expect(keys![0]!.thumbprint).toBe(key.keyId)
    })
    return fc.assert(property, { seed: 1, numRuns: 200 })
  })
})

function setUp(answer: Fetch, isOpen = false) {
  const clock = { nowMs: START_MS }
  const [fetch, onError] = [vi.fn(answer), vi.fn()]
  const now = () => clock.nowMs
  const cache = new DirectoryCache({ fetch, onError, isOpen, now, timeoutMs: 200, crypto: webCrypto })
  async function findAt(seconds: number, { keyId } = key, url = DIRECTORY) {
    clock.nowMs = START_MS + seconds * 1000
    const found = await cache.find(url, keyId)
    return 'code' in found ? found.code : 'found'
  }
  return { fetch, onError, findAt }
}
const serve = (headers?: Record<string, string>) => async () => directoryOf([key.publicKey], headers)

describe('fetching', () => {
  test('concurrent requests share one fetch', async () => {
    const { fetch, findAt } = setUp(serve())
    expect(await Promise.all([findAt(0), findAt(0), findAt(0, next)])).toEqual([
      'found',
      'found',
      'unknown_key',
    ])
    expect(fetch.mock.calls).toEqual([[DIRECTORY, expect.objectContaining({ redirect: 'manual' })]])
  })

  test.each([
    [{}, 300],
    [{ 'cache-control': 'public, s-maxage=9, max-age=100' }, 100],
    [{ 'cache-control': 'max-age=100', age: '40' }, 60],
    [{ 'cache-control': 'max-age=99999999' }, 3600],
    [{ 'cache-control': 'max-age=100, no-store' }, 30],
    [{ date: new Date(0).toUTCString(), expires: new Date(90_000).toUTCString() }, 90],
    [{ expires: 'never' }, 30],
  ])('with %j it is reused for %i seconds', async (headers, seconds) => {
    const { fetch, findAt } = setUp(serve(headers))
    expect([await findAt(0), await findAt(seconds - 1), fetch.mock.calls.length]).toEqual([
      'found',
      'found',
      1,
    ])
    expect([await findAt(seconds), fetch.mock.calls.length]).toEqual(['found', 2])
  })

  test('an unknown key causes a fetch every 30 seconds, which replaces the keys', async () => {
    const { fetch, findAt } = setUp(serve())
    await findAt(0)
    fetch.mockImplementation(async () => directoryOf([next.publicKey]))
    expect([await findAt(29, next), await findAt(30, next)]).toEqual(['unknown_key', 'found'])
    expect([await findAt(31), fetch.mock.calls.length]).toEqual(['unknown_key', 2])
  })

  test('a key is valid from nbf until exp', async () => {
    const nbf = START_MS / 1000 + 5
    const { findAt } = setUp(async () => directoryOf([{ ...key.publicKey, nbf, exp: nbf + 5 }]))
    expect([await findAt(4), await findAt(5), await findAt(10)]).toEqual([
      'unknown_key',
      'found',
      'unknown_key',
    ])
  })

  const endless = (pull: UnderlyingDefaultSource['pull']) => async () =>
    new Response(new ReadableStream({ pull }))
  test.each<[string, Fetch]>([
    ['a redirect', async () => Response.redirect('https://elsewhere.example/', 302)],
    ['status 203', async () => Response.json({ keys: [] }, { status: 203 })],
    ['a web page', async () => new Response('<html>')],
    ['33 keys', async () => directoryOf(Array(33).fill(key.publicKey))],
    ['an endless body', endless((stream) => stream.enqueue(new Uint8Array(9999)))],
    ['a stalled body', endless(() => new Promise(() => {}))],
    ['a network error', () => Promise.reject(new Error('down'))],
  ])('%s fails, is remembered, and evicts nothing for a day', async (_name, answer) => {
    const { fetch, onError, findAt } = setUp(answer)
    expect([await findAt(0), await findAt(29)]).toEqual(['key_lookup_failed', 'key_lookup_failed'])
    expect(fetch).toHaveBeenCalledOnce()
    await vi.waitFor(() => expect(onError).toHaveBeenCalledOnce())
    expect(fetch.mock.calls[0]![1].signal!.aborted).toBe(true)
    fetch.mockImplementationOnce(serve())
    expect([await findAt(30), await findAt(86_000)]).toEqual(['found', 'found'])
    expect([await findAt(86_001, next), await findAt(86_430)]).toEqual([
      'key_lookup_failed',
      'key_lookup_failed',
    ])
  })

  test('new directories are rationed, and a flood does not hold back a known one', async () => {
    const { fetch, findAt } = setUp(serve(), true)
    await findAt(0)
    for (let n = 0; n < 20; n++) await findAt(300, key, `https://agent.example/${n}`)
    expect(fetch).toHaveBeenCalledTimes(1 + 6)
    for (let n = 0; n < 100; n++) await findAt(300, key, `https://a${n}.example/keys`)
    expect(fetch).toHaveBeenCalledTimes(1 + 60)
    expect(await findAt(300, key, 'https://late.example/keys')).toBe('key_lookup_failed')
    fetch.mockImplementation(async () => directoryOf([]))
    expect(await findAt(300)).toBe('unknown_key')
  })
})
