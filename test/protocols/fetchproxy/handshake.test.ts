import { createHash } from 'node:crypto'
import * as fp from 'sealwire/fetchproxy'
import { afterEach, describe, expect, test, vi } from 'vitest'
import * as curves from '../../../src/crypto/curves.js'
import {
  connect,
  extensionOptions,
  gate,
  openedExtension,
  openedServer,
  outcome,
  serverOptions,
  socketPair,
  startExtension,
  startServer,
} from './peers.js'
import { FETCH, FETCHED } from './samples.js'

const ZEROS = fp.toB64(new Uint8Array(32))
const OTHER = fp.toB64(new Uint8Array(32).fill(9))
const SHORT = fp.toB64(new Uint8Array(31).fill(9))
const types = (peer) => peer.received.map(({ type }) => type)

afterEach(() => vi.restoreAllMocks())

describe('pairing', () => {
  async function paired(change = {}) {
    const options = [await serverOptions(change), await extensionOptions()]
    await connect(...options)
    return options
  }

  test('both sides see the same code and fingerprints once, and a new code each time', async () => {
    const [forServer, forExtension] = await paired()
    const [{ signal: _signal, ...shown }] = forServer.asked
    expect(shown).toMatchObject({
      reason: 'new',
      pairCode: expect.stringMatching(/^\d{4}-\d{4}$/),
      scope: forServer.scope,
    })
    expect(forExtension.asked).toMatchObject([shown])
    const key = Buffer.from(JSON.parse(forServer.pins.get('extension:demo')).identityEd25519Pub, 'base64')
    expect(shown.extension.fingerprint.replaceAll(' ', '')).toBe(
      createHash('sha256').update(key).digest('hex').slice(0, 32),
    )
    expect([...forExtension.pins.keys()]).toEqual([
      createHash('sha256').update(forServer.identity.x25519PublicKey, 'base64').digest('hex'),
    ])

    const { server, extension } = await connect(forServer, forExtension)
    expect([forServer.asked.length, forExtension.asked.length]).toEqual([1, 1])
    expect(server.pairing).toEqual(extension.pairing)
    expect(server.pairing.pairCode).not.toBe(shown.pairCode)
    expect(await server.request('fetch', FETCH)).toMatchObject(FETCHED)
  })

  test('a relay that swaps the Ed25519 key keeps the code, but not the fingerprint', async () => {
    const { peer: fakeServer, options: forExtension } = await startExtension()
    const { peer: fakeExtension, options: forServer } = await startServer()
    fakeExtension.send({
      ...fakeServer.extensionHello,
      identityEd25519Pub: fakeExtension.hello.identityEd25519Pub,
    })
    const { identityEd25519Pub: _swapped, ...hello } = await fakeExtension.next()
    fakeServer.send(await fakeServer.hello(hello))
    await fakeServer.next()
    await fakeServer.next()
    const [[left], [right]] = [forServer.asked, forExtension.asked]
    expect(left.pairCode).toBe(right.pairCode)
    expect(left.server.fingerprint).not.toBe(right.server.fingerprint)
    expect(left.extension.fingerprint).not.toBe(right.extension.fingerprint)
  })

  test.each([
    ['other domains', { scope: { domains: ['example.com', 'example.net'] } }],
    ['fewer domains', { scope: { domains: ['example.com'] } }],
    ['a new capability', { scope: { domains: ['example.com', 'example.org'], capabilities: ['download'] } }],
    ['a new key', { scope: { domains: ['example.com', 'example.org'], cookieKeys: ['a', 'c'] } }],
    ['another name', { serverName: 'other' }],
  ])('%s must be approved again, with the code shown on both sides', async (_, change) => {
    const [forServer, forExtension] = await paired({
      scope: { domains: ['example.com', 'example.org'], cookieKeys: ['a', 'b'] },
    })
    await connect({ ...forServer, ...change }, forExtension)
    expect(forExtension.asked[1].reason).toBe('scope_changed')
    expect(forServer.asked[1]).toMatchObject({
      reason: change.serverName ? 'new' : 'peer_asked',
      pairCode: forExtension.asked[1].pairCode,
    })
  })

  test('a narrower scope needs no approval, and is the one enforced', async () => {
    const [forServer, forExtension] = await paired({
      scope: { domains: ['example.com'], capabilities: ['fetch', 'read_dom'] },
    })
    const { server } = await connect(
      { ...forServer, scope: { domains: ['example.com'], capabilities: ['read_dom'] } },
      forExtension,
    )
    expect(forExtension.asked).toHaveLength(1)
    await expect(server.request('fetch', FETCH)).rejects.toMatchObject({ remoteCode: 'out_of_scope' })
  })

  test("a known server's label with another signing key is asked about, and a refusal keeps the pin", async () => {
    const [forServer, forExtension] = await paired()
    const pins = new Map(forExtension.pins)
    const approve = vi.fn(() => false)
    const identity = { ...forServer.identity, ed25519PrivateKey: OTHER }
    const { extension } = await connect({ ...forServer, identity }, { ...forExtension, approve })
    expect([extension.code, approve.mock.calls[0][0].reason]).toEqual(['not_approved', 'key_changed'])
    expect(forExtension.pins).toEqual(pins)
  })

  test.each(['x25519PublicKey', 'ed25519PrivateKey'])(
    'an extension with another %s is refused unasked',
    async (field) => {
      const [forServer, forExtension] = await paired()
      const { server, extension } = await connect(forServer, {
        ...forExtension,
        identity: { ...forExtension.identity, [field]: OTHER },
      })
      expect(server.code).toBe('identity_mismatch')
      expect(extension.message).toContain('1008')
      expect(forServer.asked).toHaveLength(1)
    },
  )

  test.each([
    ['false', () => false],
    ['a truthy answer', () => 'no'],
    ['an error', () => Promise.reject(new Error('no terminal'))],
  ])('%s from approve refuses the peer and pins nothing', async (_, approve) => {
    const [forServer, forExtension] = [await serverOptions({ approve }), await extensionOptions({ approve })]
    expect((await connect(forServer, await extensionOptions())).server.code).toBe('not_approved')
    expect((await connect(await serverOptions(), forExtension)).extension.code).toBe('not_approved')
    expect([forServer.pins.size, forExtension.pins.size]).toEqual([0, 0])
  })

  test.each([
    ['throws', () => Promise.reject(new Error('EACCES')), 'cannot be read'],
    ['is empty', () => '', 'must be JSON'],
    ['is null in JSON', () => 'null', 'must be an object'],
    [
      'lacks the Ed25519 key',
      () => `{"version":1,"serverName":"demo","identityX25519Pub":"${OTHER}"}`,
      'identityEd25519Pub',
    ],
    ['is of a newer version', () => '{"version":2}', 'newer Sealwire'],
  ])('a pin that %s is not a first meeting', async (_, get, message) => {
    const change = { pins: { get, set: vi.fn() }, approve: vi.fn() }
    const { server } = await connect(await serverOptions(change), await extensionOptions())
    const { extension } = await connect(await serverOptions(), await extensionOptions(change))
    for (const error of [server, extension])
      expect(error).toMatchObject({ code: 'store_unavailable', message: expect.stringContaining(message) })
    expect([change.approve.mock.calls, change.pins.set.mock.calls]).toEqual([[], []])
  })

  test('pins and keys survive an editor, and a pin that cannot be written fails the handshake', async () => {
    const [forServer, forExtension] = await paired()
    for (const { pins } of [forServer, forExtension])
      pins.forEach((pin, key) => pins.set(key, `\ufeff${pin} \r\n\r\n`))
    forServer.identity.ed25519PrivateKey += '\n'
    expect((await connect(forServer, forExtension)).server.mcpId).toMatch(/^demo:/)
    expect(forExtension.asked).toHaveLength(1)
    const pins = { get: () => null, set: () => Promise.reject(new Error('ENOSPC')) }
    expect((await connect({ ...forServer, pins }, forExtension)).server.code).toBe('store_unavailable')
  })

  test('of two extensions that pair at once, one is pinned', async () => {
    const stored = new Map()
    const pause = () => new Promise((resolve) => setTimeout(resolve, 20))
    const pins = {
      get: async (key) => stored.get(key),
      set: (key, pin) => pause().then(() => stored.set(key, pin)),
    }
    const bothAsked = gate()
    let asked = 0
    const approve = () => (++asked === 2 && bothAsked.resolve(true), bothAsked)
    const forServer = await serverOptions({ pins, approve })
    const results = await Promise.all([1, 2].map(async () => connect(forServer, await extensionOptions())))
    expect(results.map(({ server }) => server.code).sort()).toEqual(['identity_mismatch', undefined])
  })
})

describe("the server's handshake", () => {
  test.each([
    ['bad JSON', () => '{', 'malformed', 1002],
    ['a short nonce', (hello) => ({ ...hello, sessionNonce: SHORT }), 'malformed', 1002],
    ['a short label', (hello) => ({ ...hello, identityX25519Pub: 'A' }), 'malformed', 1002],
    [
      'spare bits in the nonce',
      (hello) => ({ ...hello, sessionNonce: `${'A'.repeat(42)}B=` }),
      'malformed',
      1002,
    ],
    ['a small-order signing key', (hello) => ({ ...hello, identityEd25519Pub: ZEROS }), 'invalid_key', 1008],
    ['an escape sequence in the id', (hello) => ({ ...hello, extensionId: '\x1b[2J' }), 'malformed', 1002],
    ['a huge hello', (hello) => ({ ...hello, padding: 'x'.repeat(65_536) }), 'too_large', 1009],
    [
      'ready first',
      () => ({
        type: 'ready',
        mcpId: fp.generateMcpId('a', '1'),
        extensionSessionPub: OTHER,
        mcpSessionPub: OTHER,
        sessionSig: '',
      }),
      'malformed',
      1002,
    ],
  ])('%s ends it before anybody is asked', async (_, spoil, code, closeCode) => {
    const { peer, opening, options } = await startServer()
    peer.send(spoil(peer.hello))
    expect([(await opening).code, (await peer.closed).code, options.asked]).toEqual([code, closeCode, []])
  })

  test('a hello of version 3 is refused at once, naming both versions', async () => {
    const { peer, opening } = await startServer()
    peer.send({ ...peer.hello, protocolVersion: 3 })
    expect(await peer.closed).toEqual({ code: 1002, reason: 'protocol version mismatch: got 3, expected 4' })
    expect((await opening).code).toBe('unsupported_version')
  })

  test.each([
    [
      'a replaced key',
      async (peer, hello) => ({ ...(await peer.ready(hello)), extensionSessionPub: OTHER }),
      'bad_signature',
      1008,
    ],
    ['a signed small-order key', (peer, hello) => peer.ready(hello, new Uint8Array(32)), 'invalid_key', 1008],
    ['a signed short key', (peer, hello) => peer.ready(hello, fp.fromB64(SHORT)), 'malformed', 1002],
    [
      'another pair code',
      (_, { mcpId }) => ({ type: 'pair-pending', mcpId, pairCode: '0000-0000' }),
      'identity_mismatch',
      1008,
    ],
    [
      'a rejection',
      (_, { mcpId }) => ({ type: 'hello-rejected', mcpId, reason: 'no' }),
      'not_approved',
      1008,
    ],
    ['a second hello', (peer) => peer.hello, 'identity_mismatch', 1008],
  ])('%s in answer to its hello ends it, and nothing is pinned', async (_, answer, code, closeCode) => {
    const { peer, opening, options } = await startServer()
    peer.send(peer.hello)
    peer.send(await answer(peer, await peer.next()))
    expect([(await opening).code, (await peer.closed).code, options.pins.size]).toEqual([code, closeCode, 0])
    expect(options.asked.map(({ pairCode }) => pairCode)).not.toContain('0000-0000')
  })

  test('a ready for a superseded key, or a second copy, is ignored', async () => {
    const { peer, opening } = await startServer()
    peer.send(peer.hello)
    const ready = await peer.ready(await peer.next())
    peer.send({ ...ready, mcpSessionPub: OTHER, sessionSig: '' }, ready, ready)
    expect((await opening).mcpId).toBe(ready.mcpId)
    expect(await peer.pingPong()).toBe('pong')
  })

  test('two hellos during one pin read get one answer', async () => {
    const { peer, opening } = await startServer({
      pins: { get: () => new Promise((resolve) => setTimeout(resolve, 20)), set() {} },
    })
    peer.send(peer.hello, { ...peer.hello, sessionNonce: OTHER })
    expect([(await opening).code, (await peer.closed).code]).toEqual(['identity_mismatch', 1008])
    expect(peer.received).toMatchObject([{ answersExtNonce: peer.hello.sessionNonce }])
  })

  test('an extension that leaves takes its question with it, and a late yes pins nothing', async () => {
    const [asked, verdict] = [gate(), gate()]
    const { peer, opening, options } = await startServer({
      approve: (request) => (asked.resolve(request), verdict),
    })
    peer.send(peer.hello)
    peer.send(await peer.ready(await peer.next()))
    peer.socket.close()
    expect([(await opening).code, (await asked).signal.aborted]).toEqual(['closed', true])
    verdict.resolve(true)
    await new Promise((resolve) => setTimeout(resolve, 50))
    expect(options.pins.size).toBe(0)
  })

  test('silence, and a question that nobody answers, time out', async () => {
    const silent = await startServer({ handshakeTimeoutMs: 20 })
    expect([(await silent.opening).code, (await silent.peer.closed).code]).toEqual(['timeout', 1008])
    const { peer, opening } = await startServer({ approvalTimeoutMs: 20, approve: gate })
    peer.send(peer.hello)
    expect((await opening).message).toBe('Waited 20 ms for approval')
  })

  test('a flood while the handshake waits ends it', async () => {
    const { peer, opening } = await startServer({ pins: { get: gate, set() {} } })
    peer.send(peer.hello, ...Array(4).fill('x'.repeat(60_000)))
    expect((await opening).code).toBe('busy')
  })

  test('an ephemeral key is zeroed after use, and when it comes too late to be used', async () => {
    const generate = curves.generateRawKeyPair
    const spy = vi.spyOn(curves, 'generateRawKeyPair')
    const options = [await serverOptions(), await extensionOptions()]
    spy.mockClear()
    await connect(...options)
    expect(spy.mock.settledResults.map(({ value }) => fp.toB64(value.privateKey))).toEqual([ZEROS, ZEROS])

    const { peer, opening } = await startServer()
    const late = await generate('X25519')
    spy.mockImplementation(() => (peer.socket.close(), opening.then(() => late)))
    peer.send(peer.hello)
    await opening
    await vi.waitFor(() => expect(fp.toB64(late.privateKey)).toBe(ZEROS), 60_000)
    expect(peer.received).toEqual([])
  })

  test('bad JSON or a second hello ends an open session', async () => {
    for (const [frame, closeCode] of [
      [() => '{', 1002],
      [(peer) => peer.hello, 1008],
    ]) {
      const { peer } = await openedServer()
      peer.send(frame(peer))
      expect((await peer.closed).code).toBe(closeCode)
    }
  })
})

describe("the extension's handshake", () => {
  test.each([
    ['a replaced sessionPub', {}, () => ({ sessionPub: OTHER }), 'bad_signature'],
    [
      'a replaced answersExtNonce',
      { answersExtNonce: OTHER },
      (peer) => ({ answersExtNonce: peer.extensionHello.sessionNonce }),
      'bad_signature',
    ],
    ["another connection's nonce", { answersExtNonce: OTHER }, () => ({}), 'replayed'],
    ['the nonce of a registration', { answersExtNonce: ZEROS }, () => ({}), 'replayed'],
    ['a short nonce', { sessionNonce: SHORT }, () => ({}), 'malformed'],
    ['a small-order signing key', { identityEd25519Pub: ZEROS }, () => ({}), 'invalid_key'],
    ['a name that is not in the id', { serverName: 'bank' }, () => ({}), 'malformed'],
    ['NUL in the id', { serverName: 'a\0', mcpId: 'a\0:1.0.0:0123456789abcdef' }, () => ({}), 'malformed'],
    ['an IP address', { domains: ['192.0.2.1'] }, () => ({}), 'malformed'],
    ['a hexadecimal address', { domains: ['0xc0.0.2.0x1'] }, () => ({}), 'malformed'],
    ['version 3', { protocolVersion: 3 }, () => ({}), 'unsupported_version'],
  ])('a hello with %s is rejected before trust is read', async (_, signed, tamper, code) => {
    const pins = { get: vi.fn(), set: vi.fn() }
    const { peer, opening } = await startExtension({ pins })
    peer.send({ ...(await peer.hello(signed)), ...tamper(peer) })
    const error = await opening
    expect([error.code, pins.get.mock.calls]).toEqual([code, []])
    expect(await peer.next()).toMatchObject({ type: 'hello-rejected', reason: error.message })
  })

  test('a small-order sessionPub gives no key', async () => {
    const { peer, opening } = await startExtension()
    peer.send(await peer.hello({ sessionPub: ZEROS }))
    expect((await opening).code).toBe('invalid_key')
    await peer.closed
    expect(types(peer)).not.toContain('ready')
  })

  test('no notice goes to a server that did not list it, and none when a person cancels', async () => {
    const old = await startExtension()
    old.peer.send(await old.peer.hello({ protocolVersion: 3, accepts: [] }))
    const cancelled = await startExtension({ approve: () => false })
    cancelled.peer.send(await cancelled.peer.hello())
    await Promise.all([old.peer.closed, cancelled.peer.closed])
    expect([types(old.peer), types(cancelled.peer)]).toEqual([['hello'], ['hello', 'pair-pending']])
  })

  test('invalid frames are dropped without a reply', async () => {
    const { peer, opening, options } = await startExtension()
    peer.send('{', await peer.hello({ domains: ['co.uk'] }), await peer.hello())
    expect((await opening).mcpId).toBe(peer.mcpId)
    expect([options.drops, (await peer.next()).type]).toEqual([['malformed', 'malformed'], 'pair-pending'])
  })

  test('a copied hello, another server and an old version leave an open session alone', async () => {
    const { peer, hello, options } = await openedExtension()
    const other = await peer.hello({ mcpId: fp.generateMcpId('played', '1.0.0') })
    peer.send(hello, other, { ...other, protocolVersion: 3 })
    for (let count = 0; count < 3; count++) expect((await peer.next()).type).toBe('hello-rejected')
    expect(await peer.pingPong()).toBe('pong')
    expect(options.drops).toEqual(['replayed', 'identity_mismatch', 'unsupported_version'])
  })

  test('a new hello from its server changes the key, but never the scope or the signer', async () => {
    const { peer } = await openedExtension()
    peer.send(await peer.hello({ domains: ['example.org'] }))
    await peer.accept(await peer.next())
    const url = 'https://example.org/'
    peer.send(
      await peer.seal({ type: 'request', id: 1, op: 'fetch', init: { url, tabUrl: url, method: 'GET' } }),
    )
    expect(await peer.nextInner()).toMatchObject({ ok: false, code: 'out_of_scope' })
    peer.signing = await fp.generateEd25519()
    peer.send(await peer.hello())
    expect((await peer.next()).type).toBe('hello-rejected')
  })

  test('peer-gone ends only the session that it names', async () => {
    const { peer, session } = await openedExtension()
    peer.send({ type: 'peer-gone', mcpId: fp.generateMcpId('a', '1') })
    expect(await peer.pingPong()).toBe('pong')
    peer.send({ type: 'peer-gone', mcpId: peer.mcpId })
    expect((await session.closed).message).toContain('left its host')
  })
})

describe('set-up', () => {
  test.each([
    [{ approve: undefined }, 'approve must be'],
    [{ pins: undefined }, 'pins must have'],
    [{ identity: Promise.resolve() }, 'await generateIdentity()'],
    [{ identity: { version: 2 } }, 'upgrade Sealwire'],
    [
      { identity: { version: 1, x25519PublicKey: OTHER, ed25519PrivateKey: SHORT } },
      'identity.ed25519PrivateKey must be 32 bytes',
    ],
    [{ crypto }, 'crypto must be a provider'],
    [{ keepAliveMs: '20000' }, 'convert it with Number()'],
    [{ requestTimeoutMs: NaN }, 'requestTimeoutMs must be'],
    [{ serverName: 'a:b' }, 'without a colon'],
    [{ scope: undefined }, 'scope: must be an object'],
    [{ scope: { domains: ['https://example.com'] } }, 'scope.domains: entry 0 must be a hostname'],
    [{ scope: { domains: ['192.0.2.1'] } }, 'must not be an IP address'],
    [{ scope: { domains: ['example.com'], cookiekeys: [] } }, 'scope.cookiekeys is not one of'],
    [{ scope: { domains: Array(9000).fill('example.com') } }, 'scope must take under'],
  ])('server mistake %# names its fix', async (change, message) => {
    const { accepted } = await socketPair()
    await expect(fp.openServerSession(accepted, await serverOptions(change))).rejects.toThrow(message)
  })

  test.each([
    [{ approve: undefined }, 'approve must be'],
    [{ platform: 'edge' }, 'options.platform: must be one of chrome'],
    [{ handlers: { graphql() {} } }, 'graphql_query'],
  ])('extension mistake %# names its fix', async (change, message) => {
    const { dialled } = await socketPair()
    await expect(fp.openExtensionSession(dialled, await extensionOptions(change))).rejects.toThrow(message)
  })

  test('a socket that is missing or closed is refused', async () => {
    const { dialled } = await socketPair()
    dialled.terminate()
    expect((await outcome(fp.openExtensionSession(dialled, await extensionOptions()))).code).toBe('closed')
    expect((await outcome(fp.openExtensionSession(undefined, await extensionOptions()))).code).toBe(
      'invalid_argument',
    )
  })
})
