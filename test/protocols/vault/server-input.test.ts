import fc from 'fast-check'
import { once } from 'node:events'
import { connect } from 'node:net'
import { expect, test } from 'vitest'
import { creation, listen, rawKeys, startVault } from './support.js'

const CHALLENGE = '/api/auth/keypair/challenge'

test.each([
  'a/b',
  '../x',
  '__proto__',
  'a%2Fb',
  '100%',
  'a+b c?d#e',
  "'; DROP TABLE repos; --",
  '🔑',
  'x'.repeat(255),
])('the id %s is only an id', async (repoId) => {
  const repo = await startVault().rawRepo(1, repoId)
  expect((await repo.push(2)).json.accepted).toBe(true)
  expect((await repo.state()).manifest.repoId).toBe(repoId)
})

test('ids that no route could reach are refused', async () => {
  const { rawRepo } = startVault()
  for (const repoId of ['', '.', '..', 'a\0b', '\ud800', 'x'.repeat(256)])
    expect((await rawRepo(1, repoId)).created.status).toBe(400)
})

test('a member id with a slash and a plus is split first and decoded once', async () => {
  const { rawRepo, send } = startVault()
  const repo = await rawRepo(1, 'id')
  const member = { ...rawKeys().entry(0), ed25519PublicKey: Buffer.alloc(32, 0xfb).toString('base64') }
  expect(member.ed25519PublicKey).toMatch(/\+.*\/.*=/)
  await repo.call('add-member', { member })
  const find = (segment: string) => send(`/v1/repos/id/member/${segment}`, undefined, repo.token)
  const encoded = encodeURIComponent(member.ed25519PublicKey)
  expect((await find(encoded)).json).toEqual(member)
  expect((await find(encoded.replaceAll('%2B', '+'))).json).toEqual(member)
  expect((await find(encodeURIComponent(encoded))).status).toBe(404)
  expect(await find('%E0%A4%A')).toMatchObject({ status: 400, json: { code: 'bad_request' } })
  expect((await send('/v1/repos/%zz/pull', {}, repo.token)).status).toBe(400)
  expect((await send('/v1/repos/id%00x/member/a', undefined, repo.token)).status).toBe(400)
})

test('a broken body gets 400 and an error that does not repeat it', async () => {
  const { rawRepo, send } = startVault()
  const repo = await rawRepo(1, 'id')
  const before = await repo.state()
  const bodies = [
    '',
    '{"secret',
    'null',
    '[]',
    '{"secret":1}',
    '['.repeat(4000) + ']'.repeat(4000),
    Uint8Array.of(34, 255, 34),
  ]
  const routes = ['pull', 'push', 'add-member', 'remove-member'].map(
    (operation) => `/v1/repos/id/${operation}`,
  )
  for (const route of [CHALLENGE, '/api/auth/keypair/token', '/v1/repos', ...routes]) {
    for (const body of bodies) {
      const { status, json } = await send(route, body, repo.token)
      expect([status, json]).toEqual([
        400,
        { code: 'bad_request', error: expect.not.stringMatching(/secret|\n/) },
      ])
    }
  }
  expect(await repo.state()).toEqual(before)
})

test('whatever replaces one field of a request, the server never fails', async () => {
  const { rawRepo, send } = startVault()
  const repo = await rawRepo(2, 'id')
  const requests: [string, object][] = [
    ['/v1/repos', creation(repo.people[0], 'id')],
    ['/v1/repos/id/push', { repoId: 'id', envelope: repo.envelope(2), expectedPayloadVersion: 1 }],
    ['/v1/repos/id/add-member', { repoId: 'id', member: rawKeys().entry(0) }],
    ['/v1/repos/id/remove-member', { repoId: 'id', ...repo.removal() }],
  ]
  await fc.assert(
    fc.asyncProperty(
      fc.constantFrom(...requests),
      fc.nat(20),
      fc.jsonValue(),
      async ([route, request], place, junk) => {
        let index = 0
        const body = JSON.stringify(request, (_key, value) => (index++ === place ? junk : value))
        expect((await send(route, body, repo.token)).status).toBeLessThan(500)
      },
    ),
  )
})

test('a storage failure is reported to the operator, and not described to the caller', async () => {
  const errors: unknown[] = []
  const { rawRepo, storage } = startVault({ onError: (error: unknown) => errors.push(error) })
  const repo = await rawRepo()
  const fault = new Error('disk full at /srv')
  storage.replaceRepo = () => Promise.reject(fault)
  expect(await repo.push(2)).toMatchObject({ status: 500, json: { error: 'The server failed' } })
  expect(errors).toEqual([fault])
})

test('discovery needs no token, and an unknown route gets an error body', async () => {
  const { send } = startVault()
  expect((await send('/.well-known/avp')).json).toEqual({ profiles: ['http-json'] })
  expect(await send('/v2')).toMatchObject({ status: 404, json: { code: 'not_found' } })
})

test.each([
  ['announced as huge', 'Content-Length: 999999999\r\n\r\n', 413],
  ['without an end', `Transfer-Encoding: chunked\r\n\r\n4000\r\n${' '.repeat(0x4000)}\r\n`, 413],
  ['that stalls', 'Content-Length: 100\r\n\r\n{', 408],
])('a login body %s is cut off, and the connection closed', async (_name, rest, status) => {
  const { server } = startVault(status === 408 ? { bodyTimeoutMs: 50 } : {})
  const socket = connect(Number(new URL(await listen(server.fetch)).port), '127.0.0.1')
  let answer = ''
  socket
    .on('data', (chunk) => (answer += chunk))
    .write(`POST ${CHALLENGE} HTTP/1.1\r\nHost: 127.0.0.1\r\n${rest}`)
  await once(socket, 'close')
  expect(answer).toMatch(new RegExp(`^HTTP/1.1 ${status} [^]*"error"`))
})
