import fc from 'fast-check'
import * as fp from 'sealwire/fetchproxy'
import { SealwireError } from 'sealwire'
import { describe, expect, test } from 'vitest'
import { CALLS, FETCH, FULL_SCOPE, ORIGIN } from './samples.js'

const MCP_ID = 'demo:1.0.0:0123456789abcdef'
const KEY = new Uint8Array(32).fill(7)
const B64 = fp.toB64(KEY)
const HELLO = {
  type: 'hello',
  protocolVersion: 4,
  role: 'server',
  mcpId: MCP_ID,
  serverName: 'demo',
  version: '1.0.0',
  identityX25519Pub: B64,
  identityEd25519Pub: B64,
  sessionNonce: B64,
  sessionPub: B64,
  answersExtNonce: B64,
  sessionSig: B64,
  ...FULL_SCOPE,
}
const request = (op, change = {}) => ({ type: 'request', id: 1, op, init: { ...CALLS[op][0], ...change } })
const response = (op, change = {}) => ({ type: 'response', id: 1, ok: true, op, ...CALLS[op][1], ...change })

describe('validators', () => {
  test.each([
    [{ domains: ['co.uk'] }, 'hello.domains:'],
    [{ domains: ['github.io'] }, 'hello.domains:'],
    [{ capabilities: ['eval_js'] }, 'hello.capabilities:'],
    [{ captureHeaders: [{ host: 'notexample.com', headerName: 'A' }] }, 'hello.captureHeaders[0].host:'],
    [{ localStorageKeys: ['prof*'] }, 'hello.localStoragePointers[0].key:'],
    [{ type: 'frame', seq: 0 }, 'frame.seq:'],
  ])('%j is refused at %s', (change, path) => {
    expect(() => fp.validateFrame({ ...HELLO, ...change })).toThrow(path)
  })

  test('real domains, unknown notices and unknown failure codes pass', () => {
    const hello = { ...HELLO, domains: ['example.com', 'bbc.co.uk', 'ad.nl', 'ne.ch'], accepts: ['later'] }
    expect(fp.validateFrame(hello)).toBe(hello)
    const failure = { type: 'response', id: 1, ok: false, error: '', op: 'graphql_query', code: 'later' }
    expect(fp.validateInnerFrame(failure)).toBe(failure)
  })

  test.each([
    [request('fetch', { url: '/a' }), 'inner.init.url:'],
    [request('fetch', { inPage: 'true' }), 'inner.init.inPage:'],
    [request('fetch', { credentials: 'same-origin' }), 'inner.init.credentials:'],
    [request('fetch', { headers: JSON.parse('{"__proto__":"x"}') }), 'inner.init.headers:'],
    [request('fetch', { headers: new Headers() }), 'inner.init.headers:'],
    [request('read_cookies', { tabUrl: ORIGIN }), 'inner.init.origin:'],
    [request('read_cookies', { path: '//other.example' }), 'inner.init.path:'],
    [request('read_cookies', { origin: `${ORIGIN}/a` }), 'inner.init.origin:'],
    [request('write_cookies', { cookies: [] }), 'inner.init.cookies:'],
    [request('write_cookies', { cookies: [{ name: 'a*', value: '' }] }), 'inner.init.cookies[0].name:'],
    ...['../x', '/x', 'C:x'].map((filename) => [request('download', { filename }), 'inner.init.filename:']),
    [response('download', { value: { path: 'a', bytes: -1 } }), 'inner.value.bytes:'],
  ])('inner frame %# is refused', (frame, path) => {
    expect(() => fp.validateInnerFrame(frame)).toThrow(path)
  })

  test('an error is a coded ProtocolError that repeats no value, and little of a key', () => {
    const frame = request('read_dom', { [`\n${'k'.repeat(9999)}`]: 'secret' })
    expect(() => fp.validateInnerFrame(frame)).toThrow(
      expect.objectContaining({ name: 'ProtocolError', code: 'malformed' }),
    )
    expect(() => fp.validateInnerFrame(frame)).toThrow(SealwireError)
    expect(() => fp.validateInnerFrame(frame)).toThrow(/^inner\.init\["\\nk{63}"\]: is not a known field$/)
  })

  test('the checks that stand alone use the label they are given', () => {
    expect(() => fp.assertCookiePath('/a?b', 'path')).toThrow(/^path: /)
    expect(() => fp.assertCookiePath('/a', 'path')).not.toThrow()
    expect(() => fp.validateCaptureHeaderDecls(FULL_SCOPE.captureHeaders, ['example.com'])).not.toThrow()
    expect(() => fp.validateCaptureHeaderDecls(FULL_SCOPE.captureHeaders, ['a.test'])).toThrow(
      /^captureHeaders\[0\]\.host: /,
    )
    expect(() => fp.validateCaptureHeaderDecls(null, [], 'mine')).toThrow(/^mine: /)
  })

  const pathsOf = (value) =>
    typeof value === 'object'
      ? Object.keys(value).flatMap((key) => [[key], ...pathsOf(value[key]).map((path) => [key, ...path])])
      : []
  const ops = Object.keys(CALLS)

  test.each([
    ['validateFrame', [HELLO]],
    ['validateInnerFrame', [...ops.map((op) => request(op)), ...ops.map((op) => response(op))]],
  ])('%s gives a frame or a ProtocolError, whatever stands in any field', (name, frames) => {
    const places = frames.flatMap((frame) => pathsOf(frame).map((path) => ({ frame, path })))
    const junk = fc.oneof(
      fc.jsonValue({ maxDepth: 2 }),
      fc.constantFrom(undefined, 'constructor', '__proto__', [null], { toString: 1 }),
    )
    fc.assert(
      fc.property(fc.constantFrom(...places), junk, ({ frame, path }, value) => {
        const changed = structuredClone(frame)
        path.slice(0, -1).reduce((parent, key) => parent[key], changed)[path.at(-1)] = value
        try {
          return fp[name](changed) === changed
        } catch (error) {
          return error instanceof fp.ProtocolError
        }
      }),
      { numRuns: 3000 },
    )
  })
})

describe('sealing', () => {
  test('any frame comes back, and has the size that was foretold', () =>
    fc.assert(
      fc.asyncProperty(fc.string({ unit: 'binary' }), fc.maxSafeNat(), async (body, seq) => {
        const inner = request('fetch', { body })
        const mcpId = `é"${MCP_ID}`
        const frame = await fp.sealInnerFrame(KEY, mcpId, seq || 1, inner, 's2e')
        expect(Object.keys(frame)).toEqual(['type', 'mcpId', 'seq', 'iv', 'ciphertext'])
        expect(Buffer.byteLength(JSON.stringify(frame))).toBe(fp.sealedFrameWireBytes(mcpId, seq || 1, inner))
        expect(await fp.openEncryptedFrame(KEY, frame, 's2e')).toEqual(inner)
      }),
      { numRuns: 50 },
    ))

  test('a frame opens only at its own seq, id and direction', async () => {
    const frame = await fp.sealInnerFrame(KEY, MCP_ID, 1, { type: 'ping' }, 's2e')
    for (const [change, direction] of [
      [{ seq: 2 }, 's2e'],
      [{ mcpId: `x${MCP_ID}` }, 's2e'],
      [{ iv: 'A' }, 's2e'],
      [{}, 'e2s'],
    ])
      expect((await fp.openEncryptedFrameDetailed(KEY, { ...frame, ...change }, direction)).stage).toBe(
        'decrypt-failed',
      )
  })

  test('plaintext that is not JSON in UTF-8 is neither repaired nor quoted', async () => {
    for (const plaintext of [Buffer.from('secret'), Buffer.from('{"type":"ping","a":"\xff"}', 'latin1')]) {
      const frame = await fp.sealInnerFrame(KEY, MCP_ID, 1, plaintext, 's2e')
      await expect(fp.openEncryptedFrame(KEY, frame, 's2e')).rejects.toThrow(/^inner: must be JSON in UTF-8$/)
    }
  })

  test('a short key, a wrong direction and a weak public key are refused', async () => {
    const inner = request('fetch', FETCH)
    await expect(fp.sealInnerFrame(KEY.subarray(16), MCP_ID, 1, inner, 's2e')).rejects.toMatchObject({
      code: 'invalid_key',
    })
    await expect(fp.sealInnerFrame(KEY, MCP_ID, 1, inner, 'up')).rejects.toMatchObject({
      code: 'invalid_argument',
    })
    await expect(fp.ed25519Verify(new Uint8Array(32), KEY, new Uint8Array(64))).rejects.toMatchObject({
      code: 'invalid_key',
    })
    await expect(fp.ecdhX25519(KEY, new Uint8Array(32))).rejects.toMatchObject({ code: 'invalid_key' })
  })
})

describe('helpers', () => {
  test('base64 round-trips, and is read as leniently as atob', () => {
    fc.assert(
      fc.property(fc.uint8Array(), (bytes) => {
        const text = fp.toB64(bytes)
        expect(text).toHaveLength(fp.base64Length(bytes.length))
        expect(fp.fromB64(` ${text.replaceAll('=', '')}\n`)).toEqual(bytes)
      }),
    )
    expect(() => fp.fromB64('A')).toThrow(fp.ProtocolError)
    expect(fp.answersNoExtSession(`${'A'.repeat(42)}B=`)).toBe(true)
    expect(fp.answersNoExtSession('!')).toBe(false)
  })

  test('an id that is generated can be parsed', () => {
    const part = fc.string({ minLength: 1 }).filter((text) => !text.includes(':'))
    fc.assert(
      fc.property(part, part, (serverName, version) => {
        expect(fp.parseMcpId(fp.generateMcpId(serverName, version))).toMatchObject({ serverName, version })
      }),
    )
    for (const name of ['', 'a:b', undefined])
      expect(() => fp.generateMcpId(name, '1')).toThrow('without a colon')
    expect(() => fp.parseMcpId('a:1:2')).toThrow(fp.ProtocolError)
  })

  test('a pointer finds any own key, and nothing inherited', () => {
    fc.assert(
      fc.property(fc.string({ unit: fc.constantFrom(...'~/01a') }), (key) => {
        const pointer = `/${key.replaceAll('~', '~0').replaceAll('/', '~1')}/1`
        expect([fp.isValidJsonPointer(pointer), fp.evalJsonPointer({ [key]: [0, 7] }, pointer)]).toEqual([
          true,
          7,
        ])
      }),
    )
    expect(fp.evalJsonPointer({}, '/toString')).toBeUndefined()
    expect(fp.evalJsonPointer([0, 1], '/01')).toBeUndefined()
  })

  test('a key pattern needs something in place of its star', () => {
    expect(fp.undeclaredKeys(['feh--', 'feh--a', 'sid', 'SID'], FULL_SCOPE.cookieKeys)).toEqual([
      'feh--',
      'SID',
    ])
  })

  test('only extensions, programs and listed origins may connect', () => {
    for (const origin of [
      undefined,
      null,
      'chrome-extension://abc',
      'moz-extension://a-1',
      'safari-web-extension://A',
    ])
      expect(fp.isAllowedOrigin(origin), origin).toBe(true)
    for (const origin of ['null', '', 'http://localhost:3000', 'app://x', 'https://chrome-extension.test'])
      expect(fp.isAllowedOrigin(origin), origin).toBe(false)
    expect(fp.isAllowedOrigin(ORIGIN, [ORIGIN])).toBe(true)
  })
})
