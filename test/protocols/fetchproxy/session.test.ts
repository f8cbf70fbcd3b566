import fc from 'fast-check'
import * as fp from 'sealwire/fetchproxy'
import { describe, expect, test, vi } from 'vitest'
import { PROVIDERS } from '../../support/matrix.js'
import {
  connect,
  extensionOptions,
  gate,
  openedExtension,
  openedServer,
  outcome,
  serverOptions,
  socketPair,
} from './peers.js'
import { CALLS, FETCH, FETCHED, FULL_SCOPE, ORIGIN } from './samples.js'

const request = (id) => ({ type: 'request', id, op: 'fetch', init: FETCH })
const answer = (id, change = {}) => ({ type: 'response', id, ok: true, ...FETCHED, ...change })
const echo = ({ url, body }) => ({ status: 200, url, body })

describe.each(PROVIDERS)('a session on $name', ({ crypto }) => {
  const open = async (handlers) =>
    connect(await serverOptions({ crypto, scope: FULL_SCOPE }), await extensionOptions({ crypto, handlers }))

  test('carries all twelve operations, and shows none of them on the wire', async () => {
    const handlers = Object.fromEntries(
      Object.entries(CALLS).map(([op, [, result]]) => [op, vi.fn(() => result)]),
    )
    const { server, accepted, dialled } = await open(handlers)
    const wire = []
    for (const socket of [accepted, dialled]) socket.on('message', (data) => wire.push(String(data)))
    for (const [op, [init, result]] of Object.entries(CALLS)) {
      expect(await server.request(op, init)).toMatchObject({ op, ...result })
      expect(handlers[op].mock.calls).toEqual([[init, expect.objectContaining({ scope: FULL_SCOPE })]])
    }
    expect(new Set(wire.map((text) => JSON.parse(text).iv)).size).toBe(24)
    expect(wire.join()).not.toContain('example.com')
  })

  test('a socket whose send throws ends the session, and fails the request', async () => {
    const { server, accepted } = await open({ fetch: echo })
    accepted.send = () => {
      throw new Error('broken')
    }
    await expect(server.request('fetch', FETCH)).rejects.toMatchObject({ code: 'closed' })
    expect(await server.closed).toMatchObject({ cause: { message: 'broken' } })
  })

  test('keeps large and small requests in order, and gives each its own answer', async () => {
    const seen = []
    const { server } = await open({ fetch: (init) => (seen.push(init.body.length), echo(init)) })
    const bodies = Array.from({ length: 600 }, (_, index) =>
      `${index}é`.padEnd(index % 200 ? index : 2 ** 20, 'x'),
    )
    const answers = await Promise.all(bodies.map((body) => server.request('fetch', { ...FETCH, body })))
    expect(answers.every(({ body }, index) => body === bodies[index])).toBe(true)
    expect(seen).toEqual(bodies.map(({ length }) => length))
  })

  test('runs a request once, though two copies come in one read and a third later', async () => {
    const fetch = vi.fn(() => FETCHED)
    const { peer, socket, options } = await openedExtension({ crypto, handlers: { fetch } })
    const frame = await peer.seal(request(1))
    for (let copy = 0; copy < 2; copy++) socket.emit('message', Buffer.from(JSON.stringify(frame)), false)
    expect(await peer.nextInner()).toMatchObject({ id: 1, ok: true })
    peer.send(frame)
    expect(await peer.pingPong()).toBe('pong')
    expect([fetch.mock.calls.length, options.drops]).toEqual([1, ['replayed', 'replayed']])
  })

  test('lets no refused frame move the replay mark or reach a handler', async () => {
    const fetch = vi.fn(() => FETCHED)
    const { peer, options } = await openedExtension({ crypto, handlers: { fetch } })
    const frame = await peer.seal(request(1), 5)
    const refused = [
      [{ ...frame, seq: Number.MAX_SAFE_INTEGER }, 'decrypt_failed'],
      [await peer.seal(request(1), 6, 'e2s'), 'decrypt_failed'],
      [{ ...frame, iv: 'A' }, 'decrypt_failed'],
      [{ ...frame, ciphertext: '' }, 'decrypt_failed'],
      [{ ...frame, seq: 2 ** 53 }, 'malformed'],
      [{ ...frame, mcpId: `x${frame.mcpId}` }, 'wrong_recipient'],
    ]
    peer.send(...refused.map(([forged]) => forged))
    expect(await peer.pingPong()).toBe('pong')
    expect([options.drops, fetch.mock.calls]).toEqual([refused.map(([, code]) => code), []])

    peer.send(frame)
    expect(await peer.nextInner()).toMatchObject({ id: 1, ok: true })
    peer.send(await peer.seal(request(2), 4))
    peer.seq = 5
    expect(await peer.pingPong()).toBe('pong')
    expect(options.drops.at(-1)).toBe('replayed')
  })

  test('fails only the call whose answer is invalid, and spends its seq', async () => {
    const { peer, session, options } = await openedServer({ crypto })
    const calls = [1, 2, 3].map(() => outcome(session.request('fetch', FETCH)))
    peer.send(await peer.seal(answer(2, { status: -1 })))
    expect((await calls[1]).message).toMatch(/^inner\.status:/)
    peer.send(
      await peer.seal(answer(1, { body: 'spent' }), 1),
      await peer.seal(answer(3, { op: 'capture_redirect', value: '' })),
      await peer.seal(answer(99)),
      await peer.seal(request(1)),
      await peer.seal(answer(1)),
    )
    expect([await calls[0], await calls[2]]).toMatchObject([FETCHED, { name: 'ProtocolError' }])
    expect(options.drops).toEqual(['malformed', 'replayed', 'binding_mismatch', 'binding_mismatch'])
  })

  test('agrees on a new key after three failures in a row, and loses no request', async () => {
    const slow = gate()
    const { server, accepted, dialled } = await open({
      fetch: async (init) => (init.body === 'slow' && (await slow), echo(init)),
    })
    const before = server.request('fetch', { ...FETCH, body: 'slow' })
    const during = new Promise((resolve) =>
      dialled.on('message', (data) => {
        if (JSON.parse(data).type === 'hello') resolve(server.request('fetch', { ...FETCH, body: 'during' }))
      }),
    )
    accepted.on('message', (data) => JSON.parse(data).type === 'ready' && slow.resolve())
    for (const seq of [7, 8, 9])
      dialled.send(JSON.stringify({ type: 'frame', mcpId: server.mcpId, seq, iv: 'A', ciphertext: '' }))
    expect([await before, await during]).toMatchObject([{ body: 'slow' }, { body: 'during' }])
  })

  test('delivers an answer that the close follows at once, and fails the rest', async () => {
    const { peer, session, socket } = await openedServer({ crypto })
    const calls = [1, 2].map(() => outcome(session.request('fetch', FETCH)))
    socket.emit('message', Buffer.from(JSON.stringify(await peer.seal(answer(1)))), false)
    socket.emit('close', 1001, Buffer.from(''))
    expect(
      await Promise.all([...calls, outcome(session.closed.then(() => session.request('fetch', FETCH)))]),
    ).toMatchObject([FETCHED, { code: 'closed' }, { code: 'closed' }])
  })
})

describe('reading messages', () => {
  test('a frame in any JSON layout, as text or bytes, is the same frame', async () => {
    const { peer } = await openedExtension()
    const layouts = [
      (frame) => JSON.stringify(frame, null, 1),
      ({ ciphertext, ...rest }) => JSON.stringify({ ciphertext, ...rest }),
      (frame) => JSON.stringify({ ...frame, extra: 'x' }),
      (frame) =>
        JSON.stringify(frame).replace(
          /(?<="ciphertext":")./,
          (digit) => `\\u00${digit.charCodeAt(0).toString(16)}`,
        ),
      (frame) => Buffer.from(JSON.stringify(frame)),
    ]
    for (const layout of layouts) {
      peer.socket.send(layout(await peer.seal({ type: 'ping' })))
      expect(await peer.nextInner()).toEqual({ type: 'pong' })
    }
  })

  test('a message with any character changed or cut runs nothing, and harms nothing', async () => {
    const fetch = vi.fn(() => FETCHED)
    const { peer, options } = await openedExtension({ handlers: { fetch } })
    const text = JSON.stringify(await peer.seal(request(1), 500))
    const edits = fc.sample(
      fc.tuple(fc.nat(text.length - 1), fc.constantFrom('', ...'"\\}A0=é'), fc.constantFrom(1, 1, 1, 999)),
      900,
    )
    const spoilt = edits
      .map(([at, put, cut]) => text.slice(0, at) + put + text.slice(at + cut))
      .filter((edited) => edited !== text)
    peer.send(...spoilt)
    await vi.waitFor(() => expect(options.drops).toHaveLength(spoilt.length), 60_000)
    expect([await peer.pingPong(), fetch.mock.calls]).toEqual(['pong', []])
  })

  test('at most 1,024 frames are opened at once', async () => {
    const { peer, socket, options } = await openedExtension()
    const frame = await peer.seal({ type: 'pong' })
    for (let seq = 2; seq < 2 + 1025; seq++)
      socket.emit('message', Buffer.from(JSON.stringify({ ...frame, seq })), false)
    await vi.waitFor(() => expect(options.drops).toHaveLength(1025), 60_000)
    expect(options.drops.slice(-2)).toEqual(['decrypt_failed', 'busy'])
  })

  test('failures that are not in a row ask for no new key', async () => {
    const { peer } = await openedServer()
    for (let round = 0; round < 3; round++) {
      const forged = { ...(await peer.seal({ type: 'ping' })), iv: 'A' }
      peer.send(forged, forged)
      expect(await peer.pingPong()).toBe('pong')
    }
  })

  test('an invalid request is answered with its fault', async () => {
    const { peer } = await openedExtension()
    peer.send(await peer.seal({ ...request(7), init: { ...FETCH, inPage: 'true' } }))
    expect(await peer.nextInner()).toEqual({
      type: 'response',
      id: 7,
      ok: false,
      error: 'inner.init.inPage: must be a boolean',
    })
  })

  test('pings keep coming, numbered from 1', async () => {
    const { peer } = await openedServer({ keepAliveMs: 5 })
    expect([await peer.nextInner(), await peer.nextInner()]).toEqual([{ type: 'ping' }, { type: 'ping' }])
    expect(peer.received.slice(1, 3).map(({ seq }) => seq)).toEqual([1, 2])
  })
})

describe('limits and failures', () => {
  const open = async (handlers) =>
    connect(await serverOptions({ scope: FULL_SCOPE }), await extensionOptions({ handlers }))
  const [query] = CALLS.graphql_query

  test('5 MiB of control characters fit, and anything larger fails its own request alone', async () => {
    const huge = { text: 'x'.repeat((fp.MAX_FRAME_BYTES / 4) * 3) }
    const { server } = await open({
      fetch: ({ body }) => ({ ...FETCHED, body: '\x01'.repeat(Number(body)) }),
      graphql_query: () => ({ data: huge }),
    })
    const fetch = (length) =>
      server.request('fetch', { ...FETCH, body: String(length) }, { timeoutMs: 100_000 })
    await expect(fetch(5 * 2 ** 20 + 1)).rejects.toThrow('response body is over')
    await expect(server.request('graphql_query', query)).rejects.toThrow(`the limit is ${fp.MAX_FRAME_BYTES}`)
    await expect(server.request('graphql_query', { ...query, variables: huge })).rejects.toMatchObject({
      code: 'too_large',
    })
    expect((await fetch(5 * 2 ** 20)).body.length).toBe(5 * 2 ** 20)
  })

  test('a message over the cap closes the socket with 1009', async () => {
    const { peer, session } = await openedServer()
    peer.socket.send('x'.repeat(fp.MAX_FRAME_BYTES + 1))
    expect([(await session.closed).code, (await peer.closed).code]).toEqual(['too_large', 1009])
  })

  test('a socket error ends the session and not the process', async () => {
    const { peer, session } = await openedServer()
    peer.socket.send(Buffer.from([0xff]), { binary: false })
    expect((await session.closed).code).toBe('closed')
  })

  test("a handler's error, a wrong result and a missing handler each fail one request", async () => {
    const { server } = await open({
      fetch: () => Promise.reject(new Error('no tab')),
      download: () => ({ value: { path: 'a', bytes: -1 } }),
    })
    await expect(server.request('fetch', FETCH)).rejects.toMatchObject({
      name: 'RequestError',
      code: 'request_failed',
      message: 'no tab',
    })
    await expect(server.request('download', CALLS.download[0])).rejects.toThrow('inner.value.bytes')
    await expect(server.request('graphql_query', query)).rejects.toMatchObject({
      remoteCode: 'capability_unavailable',
    })
  })

  test('an invalid request is refused before it is sent', async () => {
    const { session, peer } = await openedServer()
    await expect(session.request('fetch', { ...FETCH, url: '/a' })).rejects.toThrow('inner.init.url')
    await expect(session.request('graphql_query', { name: 'a', variables: { id: 1n } })).rejects.toThrow(
      fp.ProtocolError,
    )
    expect(await peer.pingPong()).toBe('pong')
  })

  test('a request can time out or be abandoned, and closing stops the handlers', async () => {
    const [started, stopped] = [gate(), gate()]
    const { server, extension } = await open({
      fetch: (_, { signal }) => (started.resolve(signal), gate()),
      capture_redirect: (_, { signal }) => (
        signal.addEventListener('abort', () => stopped.resolve(signal.reason)),
        gate()
      ),
    })
    await expect(server.request('fetch', FETCH, { timeoutMs: 10 })).rejects.toMatchObject({ code: 'timeout' })
    await expect(server.request('fetch', FETCH, { signal: AbortSignal.timeout(10) })).rejects.toMatchObject({
      name: 'TimeoutError',
    })
    await expect(server.request('capture_redirect', { host: 'example.com', timeoutMs: 10 })).rejects.toThrow(
      /^timeout$/,
    )
    expect([(await stopped).code, (await started).aborted]).toEqual(['timeout', false])
    server.close()
    expect([(await extension.closed).message, (await started).aborted]).toEqual([
      expect.stringContaining('1000'),
      true,
    ])
  })

  test('each side holds 1,000 requests at most', async () => {
    const { server } = await open({ fetch: gate })
    const controllers = Array.from({ length: 1000 }, () => new AbortController())
    for (const { signal } of controllers) outcome(server.request('fetch', FETCH, { signal }))
    await expect(server.request('fetch', FETCH)).rejects.toMatchObject({ code: 'busy' })
    controllers[0].abort()
    await expect(server.request('fetch', FETCH)).rejects.toMatchObject({ remoteCode: 'busy' })
  })
})

describe('the scope', () => {
  const OUTSIDE = 'https://notexample.com'
  const withOrigin = Object.keys(CALLS).filter((op) => CALLS[op][0].origin)

  async function attempt(scope, op, init) {
    const handler = vi.fn(() => CALLS[op][1])
    const { server } = await connect(
      await serverOptions({ scope }),
      await extensionOptions({ handlers: { [op]: handler } }),
    )
    const { remoteCode } = await outcome(server.request(op, init))
    return [remoteCode, handler.mock.calls.length]
  }

  test.each([
    ...withOrigin.map((op) => [op, { origin: OUTSIDE }]),
    ['fetch', { url: OUTSIDE }],
    ['fetch', { tabUrl: OUTSIDE }],
    ['fetch', { url: 'https://example.com.other.test/' }],
    ['fetch', { url: 'https://example.com@other.test/' }],
    ['fetch', { url: 'https://example.com\\@other.test/' }],
    ['fetch', { url: 'https:example.com' }],
    ['fetch', { inPage: true }],
    ['fetch', { body: 'x'.repeat(2 ** 20 + 1) }],
    ['read_cookies', { keys: ['sid', 'other'] }],
    ['read_cookies', { keys: ['feh--'] }],
    ['read_cookies', { keys: Array.from({ length: 1025 }, (_, index) => `feh--${index}`) }],
    ['read_cookies', { path: '/\t/other.test' }],
    [
      'write_cookies',
      {
        cookies: [
          { name: 'sid', value: '' },
          { name: 'other', value: '' },
        ],
      },
    ],
    ['write_cookies', { cookies: [{ name: 'sid', value: '1; Domain=example.com' }] }],
    ['read_local_storage', { keys: ['profile', 'cart'] }],
    ['read_local_storage', { pointers: { all: { storageKey: 'profile', jsonPointer: '' } } }],
    ['read_session_storage', { keys: ['profile'] }],
    ['read_indexed_db', { keys: ['a', 'c'] }],
    ['read_indexed_db', { store: 'other' }],
    ['read_indexed_db', { database: 'other' }],
    ['read_indexed_db', { origin: 'https://example.com' }],
    ['capture_request_header', { headerName: 'Cookie' }],
    ['capture_request_header', { path: '/v1' }],
    ['capture_redirect', { host: 'other.test' }],
    ['read_dom', { names: ['rows'] }],
    ['read_dom_list', { name: 'csrf' }],
    ['graphql_query', { name: 'other' }],
    ['graphql_query', { tabUrl: 'not a URL' }],
    ['download', { url: OUTSIDE }],
  ])('keeps %s request %# from its handler', async (op, change) => {
    expect(await attempt(FULL_SCOPE, op, { ...CALLS[op][0], ...change })).toEqual(['out_of_scope', 0])
  })

  test.each(Object.keys(CALLS))('%s needs its capability, and its declaration if it has one', async (op) => {
    const { domains, capabilities } = FULL_SCOPE
    const others = capabilities.filter(
      (capability) => !op.startsWith(capability) || (op === 'read_dom_list' && capability === 'read_dom'),
    )
    expect(await attempt({ ...FULL_SCOPE, capabilities: others }, op, CALLS[op][0])).toEqual([
      'out_of_scope',
      0,
    ])
    const needsNone = ['fetch', 'capture_redirect', 'download'].includes(op)
    expect(await attempt({ domains, capabilities }, op, CALLS[op][0])).toEqual(
      needsNone ? [undefined, 1] : ['out_of_scope', 0],
    )
  })

  test('fetch_in_page permits inPage', async () => {
    const scope = { domains: ['example.com'], capabilities: ['fetch', 'fetch_in_page'] }
    expect(await attempt(scope, 'fetch', { ...FETCH, inPage: true })).toEqual([undefined, 1])
  })

  test('the legacy cookie read gets the declared cookies alone', async () => {
    const handlers = { read_cookies: () => ({ cookies: 'other=1; sid=a=b;feh--1=2; sid' }) }
    const { server } = await connect(
      await serverOptions({ scope: FULL_SCOPE }),
      await extensionOptions({ handlers }),
    )
    expect((await server.request('read_cookies', { tabUrl: ORIGIN })).cookies).toBe('sid=a=b; feh--1=2')
    expect(await attempt(FULL_SCOPE, 'read_cookies', { tabUrl: OUTSIDE })).toEqual(['out_of_scope', 0])
    expect(await attempt({ ...FULL_SCOPE, cookieKeys: [] }, 'read_cookies', { tabUrl: ORIGIN })).toEqual([
      'out_of_scope',
      0,
    ])
  })

  test('download is unavailable on a link that is not to loopback', async () => {
    const { accepted, dialled } = await socketPair()
    // Only the reported address changes: the socket stays on loopback.
    Object.defineProperty(dialled, 'url', { value: 'wss://relay.example.com/' })
    const options = [
      await serverOptions({ scope: FULL_SCOPE }),
      await extensionOptions({ handlers: { download: vi.fn() } }),
    ]
    const [server] = await Promise.all([
      fp.openServerSession(accepted, options[0]),
      fp.openExtensionSession(dialled, options[1]),
    ])
    await expect(server.request('download', CALLS.download[0])).rejects.toMatchObject({
      remoteCode: 'capability_unavailable',
    })
  })
})
