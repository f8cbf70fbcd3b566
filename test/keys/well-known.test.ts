import { serve } from '@hono/node-server'
import fc from 'fast-check'
import { once } from 'node:events'
import { createSender, generateKeyPair } from 'sealwire'
import {
  createKeyring,
  createWellKnownKeys,
  createWellKnownResolver,
  fetchWellKnownKeys,
  parseWellKnownKeys,
  serveWellKnownKeys,
} from 'sealwire/keys'
import { expect, onTestFinished, test } from 'vitest'
import { coded } from '../platform/fixtures.js'
import { SECRET, party } from '../support/parties.js'

const PLANNER = 'planner@agents.test'
const DOCUMENT_URL = 'https://agents.test/.well-known/7h3-keys'
const document = (keys: unknown[]) => ({ version: '7h3/0.1', updated: 1, keys })
const entry = (id: string, publicKey: string, extra = {}) => ({
  id,
  algorithm: 'Ed25519',
  publicKey,
  created: 1,
  ...extra,
})
const label = (keyId = 'any', alg: any = 'ED25519') => ({ alg, keyId, value: '' })

/** A server on loopback, and a `fetch` that sends it everything. */
async function host(handle: (request: Request) => Response | Promise<Response>) {
  const served: string[] = []
  const asked: string[] = []
  const server: any = serve({
    hostname: '127.0.0.1',
    port: 0,
    overrideGlobalObjects: false,
    fetch: (request) => (served.push(request.url), handle(request)),
  })
  await once(server, 'listening')
  onTestFinished(() => server.close().closeAllConnections())
  const send = (url: string, init: RequestInit) => {
    asked.push(url)
    return fetch(`http://127.0.0.1:${server.address().port}${new URL(url).pathname}`, init)
  }
  return { served, asked, options: { hosts: ['agents.test'], fetch: send, timeoutMs: 30_000 } }
}

async function fleet() {
  const clock = { nowMs: 1_800_000_000_000 }
  const now = () => clock.nowMs
  const keyring = createKeyring([], { now })
  await keyring.rotate(PLANNER)
  const { asked, options } = await host(serveWellKnownKeys(keyring, [PLANNER]))
  const { receiver } = party(
    'worker',
    PLANNER,
    {},
    { keys: createWellKnownResolver({ ...options, now }), now },
  )
  const sender = createSender({ id: PLANNER, key: keyring, ttlMs: 600_000, now })
  return {
    clock,
    keyring,
    asked,
    receiver,
    sign: () => sender.sign({ recipient: 'worker', intent: 'TASK', content: 'x' }),
  }
}

test('a receiver follows a rotation and loses no message, with one fetch a minute', async () => {
  const { clock, keyring, asked, receiver, sign } = await fleet()
  const late = await sign()
  const keyIds = new Set()
  for (let step = 0; step < 30; step++, clock.nowMs += 10_000) {
    const wires = [await sign(), await sign()]
    for (const result of await Promise.all(wires.map((wire) => receiver.receive(wire))))
      keyIds.add(result.ok ? result.envelope.signature!.keyId : result.code)
    if (step === 0) await keyring.rotate(PLANNER)
  }
  expect(asked).toEqual(Array(5).fill(DOCUMENT_URL))
  expect([...keyIds]).toEqual(keyring.records().map(({ keyId }) => keyId))
  expect(await receiver.receive(late)).toMatchObject({ ok: true })
})

test('a revocation arrives within the cache time, and a key made in haste within five seconds', async () => {
  const { clock, keyring, asked, receiver, sign } = await fleet()
  const stolen = await sign()
  await receiver.receive(await sign())
  keyring.revoke(PLANNER, keyring.signingKey(PLANNER).keyId)
  await keyring.rotate(PLANNER)
  clock.nowMs += 60_000
  expect(await receiver.receive(stolen)).toMatchObject({ code: 'unknown_key' })
  await keyring.rotate(PLANNER, { leadMs: 0 })
  clock.nowMs += 5000
  expect(await receiver.receive(await sign())).toMatchObject({ ok: true })
  expect(asked).toHaveLength(3)
})

test('the document has only public keys of the named senders, and the one that signs comes first', async () => {
  let nowMs = 1000
  const keyring = createKeyring(
    [{ sender: PLANNER, keyId: 'mac', alg: 'HS256', secret: SECRET, status: 'verify-only' }],
    { now: () => nowMs },
  )
  await keyring.rotate('someone else')
  const first: any = await keyring.rotate(PLANNER)
  const second: any = await keyring.rotate(PLANNER, { leadMs: 10, overlapMs: 10 })
  const old = entry(PLANNER, first.publicKey, { keyId: first.keyId, created: 1000, expires: 1020 })
  const next = entry(PLANNER, second.publicKey, { keyId: second.keyId, created: 1010 })
  expect(await createWellKnownKeys(keyring, [PLANNER])).toEqual({
    version: '7h3/0.1',
    updated: 1000,
    keys: [old, next],
  })
  nowMs = 1020
  expect((await createWellKnownKeys(keyring, [PLANNER])).keys).toEqual([
    next,
    { ...old, revoked: true, revokedAt: 1020, retired: true },
  ])

  const handle = serveWellKnownKeys(keyring, [PLANNER])
  const requests = [
    new Request(DOCUMENT_URL, { method: 'HEAD' }),
    new Request(DOCUMENT_URL, { method: 'POST' }),
    new Request(`${DOCUMENT_URL}/x`),
  ]
  expect((await Promise.all(requests.map(handle))).map(({ status }) => status)).toEqual([200, 405, 404])
})

test("reads a document as 7h3 writes it: the sender's first live entry, under any label", async () => {
  const [a, b, c, d] = (await Promise.all([1, 2, 3, 4].map(generateKeyPair))).map(
    ({ publicKey }) => publicKey,
  ) as any
  const keys = [
    entry('planner', a, { revoked: true }),
    entry('planner', a, { keyId: 'any' }),
    entry('planner', b, { expires: 2 }),
    entry('planner', b, { algorithm: 'ML-DSA' }),
    entry('planner', c),
    entry('bot.agents.test', d),
  ]
  const resolve = createWellKnownResolver((await host(() => Response.json(document(keys)))).options)
  expect(await resolve(label(), PLANNER)).toEqual({ alg: 'ED25519', publicKey: c })
  expect(await resolve(label(), 'bot.agents.test')).toEqual({ alg: 'ED25519', publicKey: d })
  expect(await resolve(label('planner'), 'stranger@agents.test')).toBeUndefined()
  expect(await resolve(label('any', 'HS256'), PLANNER)).toBeUndefined()
})

test('a sender of a host that is not listed causes no request', async () => {
  const { asked, options } = await host(() => Response.json(document([])))
  const resolve = createWellKnownResolver(options)
  for (const name of [
    'other.test',
    '127.0.0.1',
    'localhost',
    'agents.test:8443',
    'x.agents.test',
    'agents.test.',
    'AGENTS.test',
    'agents.test/x',
    'agents.test@other.test',
    '',
  ])
    expect(await resolve(label(), `planner@${name}`)).toBeUndefined()
  expect(asked).toEqual([])
})

const endless = (chunk: number) =>
  new Response(
    new ReadableStream({
      pull: (stream) => (chunk ? stream.enqueue(new Uint8Array(chunk).fill(32)) : undefined),
    }),
  )

test.each<[string, () => Response, string]>([
  ['a redirect', () => new Response(null, { status: 302, headers: { location: '/elsewhere' } }), 'redirect'],
  ['an error', () => new Response(null, { status: 500 }), '500'],
  ['a body without end', () => endless(16_384), '262144'],
  ['invalid UTF-8', () => new Response(Uint8Array.of(0xff)), 'UTF-8'],
  ['another version', () => Response.json({ ...document([]), version: '7h3/0.2' }), 'version'],
  ['no readable entry', () => Response.json(document([entry('a', 'b', { revoked: 'yes' })])), 'keys[0]'],
])('%s is refused', async (_, respond, text) => {
  const { served, options } = await host(respond)
  await expect(fetchWellKnownKeys('agents.test', options)).rejects.toEqual(
    coded('invalid_key_document', text),
  )
  expect(served).toHaveLength(1)
})

test('an entry that cannot be read is skipped, and spoils no other', async () => {
  const [good, other] = [(await generateKeyPair()).publicKey, (await generateKeyPair()).publicKey]
  const keys = [
    null,
    'text',
    { id: 'planner', algorithm: 'ML-DSA', jwk: {}, revoked: true },
    entry('planner', 'not a key'),
    entry('planner', other, { created: 'yesterday' }),
    entry('planner', other, { keyId: 'old', revoked: 'yes' }),
    { id: 'someone else', keyId: 'any', revoked: true },
    entry('planner', good, { keyId: 'any' }),
  ]
  const resolve = createWellKnownResolver((await host(() => Response.json(document(keys)))).options)
  expect(await resolve(label(), PLANNER)).toEqual({ alg: 'ED25519', publicKey: good })
})

test('a revocation that cannot be read still holds', async () => {
  const { publicKey } = await generateKeyPair()
  const pem = `-----BEGIN PUBLIC KEY-----\n${publicKey}=\n-----END PUBLIC KEY-----`
  for (const revocation of [
    entry('planner', publicKey, { revoked: 'yes' }),
    entry('planner', pem, { revoked: true }),
    entry('planner', publicKey.slice(0, 30), { keyId: 'k1', revoked: true }),
    { publicKey: pem, revokedAt: 'today' },
    { id: PLANNER, keyId: 'k1', revoked: true },
    { keyId: 'k1', revoked: 1 },
    { id: 'planner', revoked: true },
  ]) {
    const keys = [entry('planner', publicKey, { keyId: 'k1' }), entry('planner', publicKey), revocation]
    const resolve = createWellKnownResolver((await host(() => Response.json(document(keys)))).options)
    for (const signedAtMs of [undefined, Date.now() - 1000])
      for (const keyId of ['k1', 'other'])
        expect(await resolve(label(keyId), PLANNER, signedAtMs)).toBeUndefined()
  }
})

test('a body that stalls meets the deadline', async () => {
  const { options } = await host(() => endless(0))
  await expect(fetchWellKnownKeys('agents.test', { ...options, timeoutMs: 100 })).rejects.toEqual(
    coded('timeout'),
  )
})

test('a failing host is asked at most every five seconds, and its document is kept for its time and no longer', async () => {
  let [nowMs, isUp] = [0, true]
  const keys = [entry('planner', (await generateKeyPair()).publicKey)]
  const { asked, options } = await host(() => Response.json(document(keys), { status: isUp ? 200 : 503 }))
  const resolve = createWellKnownResolver({ ...options, now: () => nowMs })
  const ask = async (sender: string) => resolve(label(), sender)
  await ask(PLANNER)
  ;[nowMs, isUp] = [59_000, false]
  await expect(ask('stranger@agents.test')).rejects.toThrow('503')
  expect(await ask(PLANNER)).toBeDefined()
  nowMs = 60_000
  await expect(ask(PLANNER)).rejects.toThrow('503')
  expect(asked).toHaveLength(2)
  ;[nowMs, isUp] = [64_000, true]
  expect(await ask(PLANNER)).toBeDefined()
})

test('a document saved with a BOM, CRLF and blank lines reads the same', () => {
  const clean = document([entry('a', 'b')])
  expect(
    parseWellKnownKeys(`\ufeff\r\n${JSON.stringify(clean, null, 2).replaceAll('\n', ' \r\n')}\r\n`),
  ).toEqual(clean)
})

test('any text gives a well-formed document or a coded error', () => {
  const members = ['id', 'keyId', 'algorithm', 'publicKey', 'created', 'expires', 'revoked']
  const mutated = fc
    .tuple(fc.constantFrom(...members), fc.jsonValue())
    .map(([name, value]) => document([entry('a', 'b', { [name]: value })]))
  const texts = fc.oneof(
    fc.string(),
    fc.json(),
    fc.oneof(mutated, fc.array(fc.jsonValue()).map(document)).map((value) => JSON.stringify(value)),
  )
  fc.assert(
    fc.property(texts, (text) => {
      let keys
      try {
        keys = parseWellKnownKeys(text).keys
      } catch (error: any) {
        return error.code === 'invalid_key_document'
      }
      return keys.every(
        ({ id, publicKey, expires = 0, revoked = false }) =>
          [id, publicKey, expires, revoked].map((value) => typeof value).join() ===
          'string,string,number,boolean',
      )
    }),
  )
})

test('mistakes throw at set-up', () => {
  for (const hosts of [
    undefined,
    [],
    'agents.test',
    ['https://agents.test'],
    ['*.test'],
    ['Agents.test'],
    ['a@agents.test'],
    ['agents.test/'],
  ])
    expect(() => createWellKnownResolver({ hosts } as any)).toThrow(coded('invalid_argument', 'host'))
  expect(() => serveWellKnownKeys(createKeyring(), undefined as any)).toThrow('senders')
})
