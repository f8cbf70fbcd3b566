import fc from 'fast-check'
import {
  createMemoryVaultState,
  createVaultClient,
  encodeInviteRequest,
  generateIdentity,
} from 'sealwire/vault'
import { describe, expect, test, vi } from 'vitest'
import { ORIGIN, b64, failure, listen, next, rawKeys, rewrite, startVault } from './support.js'

const add = (item: unknown) => (list: unknown[]) => [...list, item]
const lose = () => Promise.reject(new TypeError('fetch failed'))

describe("a team's day", () => {
  test('members share data until one is removed', async () => {
    const [alice, bob, carol] = await startVault().team(3, ['first'])
    await bob.repo.push(add('second'))
    expect((await carol.repo.pull()).data).toEqual(['first', 'second'])
    const after = await bob.repo.remove(carol.id)
    expect(after).toMatchObject({
      keyEpoch: 1,
      members: [
        { id: alice.id, invited: true },
        { id: bob.id, invited: true },
      ],
    })
    expect(await failure(carol.repo.pull())).toBe('forbidden')
    expect((await alice.repo.pull()).data).toEqual(['first', 'second'])
  })

  test('a member who was away for several rotations catches up, and an old invitation still works', async () => {
    const { team, member } = startVault()
    const [alice, bob] = await team(2, [])
    const carol = member()
    const invitation = await alice.repo.invite(await carol.client.inviteRequest())
    for (const item of [1, 2, 3]) await alice.repo.rotate().then(() => alice.repo.push(add(item)))
    for (const repo of [bob.repo, await carol.client.join(invitation)])
      expect(await repo.pull()).toMatchObject({ keyEpoch: 3, data: [1, 2, 3] })
  })

  test('inviting twice changes nothing, and a removed member can be invited back', async () => {
    const [alice, bob] = await startVault().team(2)
    const [before, request] = [await alice.repo.pull(), await bob.client.inviteRequest()]
    await alice.repo.invite(request)
    expect(await alice.repo.pull()).toEqual(before)
    await alice.repo.remove(bob.id)
    expect((await (await bob.client.join(await alice.repo.invite(request))).pull()).members).toHaveLength(2)
  })

  test('any JSON comes back as it went in', async () => {
    const [alice, bob] = await startVault().team(2)
    const awkward = [null, 0, '\ud800', JSON.parse('{"__proto__":{"alts":1}}'), { alts: [] }]
    for (const value of [...awkward, ...fc.sample(fc.jsonValue(), 20)]) {
      await alice.repo.push(() => value)
      expect(JSON.stringify((await bob.repo.pull()).data)).toBe(JSON.stringify(value))
    }
  })

  test('what is not JSON is refused, and nothing is written', async () => {
    const [alice] = await startVault().team(1)
    const cycle: any = {}
    cycle.self = cycle
    for (const value of [
      undefined,
      NaN,
      [undefined],
      { a: 1n },
      new Map(),
      Promise.resolve(1),
      new Uint8Array(1),
      cycle,
    ])
      expect(await failure(alice.repo.push(() => value))).toBe('invalid_argument')
    expect(await failure(alice.repo.push(() => 'x'.repeat(2 ** 24)))).toBe('too_large')
    expect(alice.count('push')).toBe(0)
  })

  test("results are the caller's own copies, and an edit that throws changes nothing", async () => {
    const [alice] = await startVault().team(1, [1])
    ;(await alice.repo.pull()).data.push(2)
    await expect(alice.repo.push((list: any) => (list.push(3), list.missing()))).rejects.toThrow(TypeError)
    expect((await alice.repo.push(add(4))).data).toEqual([1, 4])
  })

  test('a pull parses the payload once, and no two results share it', async () => {
    const read = vi.fn((json: any) => ({ data: json }))
    const [alice, bob] = await startVault().team(2, [1], { format: { read, write: (data: any) => data } })
    ;(await alice.repo.push(add(2))).data.push('mine')
    read.mockClear()
    ;(await bob.repo.pull()).data.push('mine')
    expect(read).toHaveBeenCalledOnce()
    for (const { repo } of [alice, bob]) expect((await repo.pull()).data).toEqual([1, 2])
  })

  test('a ciphertext that is not strict base64 is refused', async () => {
    const [alice, bob] = await startVault().team(2)
    await alice.repo.push(() => 1)
    bob.meddle = rewrite('pull', (json) => void (json.envelope.ciphertext += '\n'))
    expect(await failure(bob.repo.pull())).toBe('decrypt_failed')
  })

  test('an unchanged pull still adopts the manifest', async () => {
    const { team, addUninvited } = startVault()
    const [alice, bob] = await team(2)
    await alice.repo.pull()
    const newcomer = await addUninvited(bob)
    const { members, payloadVersion } = await alice.repo.pull()
    expect(alice.sent.at(-1)!.body.knownPayloadVersion).toBe(payloadVersion)
    expect(members[2]).toMatchObject({ id: newcomer, invited: false })
  })

  test("a caller's mistakes are named", async () => {
    const [alice, bob] = await startVault().team(2)
    const weak = encodeInviteRequest({
      ed25519PublicKey: rawKeys().id,
      x25519PublicKey: b64(new Uint8Array(32)),
    })
    expect(await failure(alice.repo.remove(alice.id))).toBe('invalid_argument')
    expect(await failure(alice.repo.remove())).toBe('invalid_argument')
    expect(await failure(alice.repo.remove(bob.id, rawKeys().id))).toBe('not_found')
    expect(await failure(alice.repo.push({} as any))).toBe('invalid_argument')
    expect(await failure(alice.repo.invite(weak))).toBe('invalid_key')
    expect(await failure(alice.client.open('unknown').pull())).toBe('not_found')
    expect(await failure(alice.client.create({}, { id: '..' }))).toBe('invalid_argument')
    expect(await alice.repo.pull()).toMatchObject({ payloadVersion: 2, members: { length: 2 } })
  })
})

describe('races', () => {
  test('a removal that loses to a push keeps both', async () => {
    const [alice, bob, carol] = await startVault().team(3, [])
    alice.meddle = next('remove-member', () => bob.repo.push(add('kept')))
    expect(await alice.repo.remove(carol.id)).toMatchObject({ data: ['kept'], members: { length: 2 } })
    expect(alice.count('remove-member')).toBe(2)
  })

  test('a push that loses to a removal is encrypted again, under the new key', async () => {
    const [alice, bob, carol] = await startVault().team(3, [])
    bob.meddle = next('push', () => alice.repo.remove(carol.id))
    expect(await bob.repo.push(add('kept'))).toMatchObject({
      data: ['kept'],
      keyEpoch: 1,
      members: { length: 2 },
    })
  })

  test.each(['removal', 'addition'])(
    'a removal and an addition both hold when the %s is late',
    async (late) => {
      const { team, member } = startVault()
      const [alice, bob, carol] = await team(3, ['data'])
      const dave = member()
      let invitation = ''
      const invite = async () => void (invitation = await bob.repo.invite(await dave.client.inviteRequest()))
      const remove = async () => void (await alice.repo.remove(carol.id))
      if (late === 'removal') alice.meddle = next('remove-member', invite)
      else bob.meddle = next('add-member', remove)
      await (late === 'removal' ? remove() : invite())
      const { data, members } = await (await dave.client.join(invitation)).rotate()
      expect([data, members.map(({ id }) => id)]).toEqual([
        ['data'],
        [alice.id, bob.id, await dave.client.memberId()],
      ])
    },
  )

  test('two members removing the same one both succeed', async () => {
    const [alice, bob, carol] = await startVault().team(3)
    alice.meddle = next('remove-member', () => bob.repo.remove(carol.id))
    expect((await alice.repo.remove(carol.id)).members).toHaveLength(2)
  })

  test("one client's parallel pushes take turns", async () => {
    const [alice] = await startVault().team(1, 0)
    await Promise.all(Array.from({ length: 10 }, () => alice.repo.push((count: number) => count + 1)))
    expect([(await alice.repo.pull()).data, alice.count('push')]).toEqual([10, 10])
  })

  test('a slow answer is not taken for a rollback, and does not set the record back', async () => {
    const [alice] = await startVault().team(1, [])
    alice.meddle = next('pull', async ({ forward }) => {
      const stale = await forward()
      await alice.repo.push(add('newer'))
      return stale
    })
    expect((await alice.repo.pull()).data).toEqual([])
    expect(alice.state.get(`${alice.id} ${alice.repo.id}`).payloadVersion).toBe(2)
  })
})

describe('lost answers', () => {
  test.each<[string, (exchange: any) => unknown]>([
    ['never arrived', lose],
    ['landed', ({ forward }) => forward().then(lose)],
    [
      'landed behind a failing proxy',
      ({ forward }) => forward().then(() => new Response('<html>', { status: 502 })),
    ],
    ['was sent twice on the way', ({ forward }) => forward().then(forward)],
  ])('a push that %s is applied once', async (_name, meddle) => {
    const [alice] = await startVault().team(1, [])
    alice.meddle = next('push', meddle)
    await alice.repo.push(add('once'))
    expect(await alice.repo.pull()).toMatchObject({ data: ['once'], payloadVersion: 2 })
  })

  test('a push that arrives after its own resend was decided on is applied once', async () => {
    const [alice] = await startVault().team(1, [])
    alice.meddle = next('push', ({ forward }) => {
      alice.meddle = next('push', async () => void (await forward()))
      return lose()
    })
    expect((await alice.repo.push(add('once'))).data).toEqual(['once'])
  })

  test('a lost push that someone else beat is redone', async () => {
    const [alice, bob] = await startVault().team(2, [])
    alice.meddle = next('push', () => bob.repo.push(add('bob')).then(lose))
    expect((await alice.repo.push(add('alice'))).data).toEqual(['bob', 'alice'])
  })

  test('when later writes hide its fate, the client says so and does not repeat it', async () => {
    const [alice, bob] = await startVault().team(2, [])
    alice.meddle = next('push', ({ forward }) =>
      forward()
        .then(() => bob.repo.push(add('bob')))
        .then(lose),
    )
    expect(await failure(alice.repo.push(add('alice')))).toBe('outcome_unknown')
    expect((await alice.repo.pull()).data).toEqual(['alice', 'bob'])
  })

  test('a removal whose answer is lost is looked up, not resent', async () => {
    const [alice, bob] = await startVault().team(2)
    alice.meddle = next('remove-member', ({ forward }) => forward().then(lose))
    expect([(await alice.repo.remove(bob.id)).keyEpoch, alice.count('remove-member')]).toEqual([1, 1])
  })

  test('a 409 on create is success only if the repository is the one just sent', async () => {
    const { member } = startVault()
    const alice = member()
    alice.meddle = next('repos', ({ forward }) => forward().then(lose))
    expect((await (await alice.client.create('mine', { id: 'id' })).pull()).data).toBe('mine')
    for (const { client } of [alice, member(), member({ identity: alice.identity })])
      expect(await failure(client.create('other', { id: 'id' }))).toBe('duplicate_repo')
  })
})

describe('logins', () => {
  test('calls share one login, which is renewed before it expires', async () => {
    let ms = 1_800_000_000_000
    const now = () => ms
    const [alice] = await startVault({ now }).team(1, {}, { now })
    await alice.repo.pull()
    expect(alice.count('token')).toBe(1)
    ms += 880_000
    await Promise.all([alice.repo.pull(), alice.repo.pull(), alice.repo.pull()])
    expect([alice.count('token'), alice.count('pull')]).toEqual([2, 4])
  })

  test('a token that the host has dropped is replaced once', async () => {
    let ms = Date.now()
    const [alice] = await startVault({ now: () => ms }).team(1)
    ms += 900_000
    await alice.repo.pull()
    alice.meddle = ({ operation }) => operation === 'pull' && Response.json({ error: 'no' }, { status: 401 })
    expect([await failure(alice.repo.pull()), alice.count('token')]).toEqual(['unauthorized', 3])
  })

  test('a separate issuer gets the login and never the token', async () => {
    const [alice] = await startVault().team(1, {}, { authUrl: 'https://issuer.invalid' })
    expect(alice.sent.map(({ url, headers }) => [new URL(url).host, headers.has('authorization')])).toEqual([
      ['issuer.invalid', false],
      ['issuer.invalid', false],
      ['vault.invalid', true],
    ])
  })

  test('Retry-After is waited out if it is short', async () => {
    const [alice] = await startVault().team(1)
    const busy = (wait: string) => () =>
      Response.json({ error: 'busy' }, { status: 429, headers: { 'retry-after': wait } })
    alice.meddle = next('pull', busy('1'))
    const start = performance.now()
    await alice.repo.pull()
    expect(performance.now() - start).toBeGreaterThan(990)
    alice.meddle = next('pull', busy(new Date(Date.now() + 3_600_000).toUTCString()))
    expect(await failure(alice.repo.pull())).toBe('quota_exceeded')
  })

  test.each([
    [400, undefined, 'bad_request'],
    [403, 'policy_denied', 'policy_denied'],
    [409, undefined, 'conflict'],
    [413, undefined, 'too_large'],
  ])('a push answered with %i is final', async (status, code, expected) => {
    const [alice] = await startVault().team(1)
    alice.meddle = ({ operation }) =>
      operation === 'push' && Response.json({ error: '\x1b[2Jno', code }, { status })
    await expect(alice.repo.push(() => 1)).rejects.toMatchObject({
      code: expected,
      message: `The host answered ${status}: ?[2Jno`,
    })
    expect(alice.count('push')).toBe(1)
  })
})

describe('the connection', () => {
  const clientOf = (url: string, options: object = {}) =>
    createVaultClient({ identity: generateIdentity(url), state: createMemoryVaultState(), ...options })

  test('a redirect is not followed, so the token stays with its host', async () => {
    const { server } = startVault()
    let visits = 0
    const elsewhere = await listen(() => new Response(String(++visits)))
    const url = await listen((request) =>
      request.url.endsWith('/v1/repos') ? Response.redirect(elsewhere, 307) : server.fetch(request),
    )
    await expect(clientOf(url).create({})).rejects.toThrow(/redirect/)
    expect(visits).toBe(0)
  })

  test('a silent host times out, and an endless answer is cut off', async () => {
    const silent = await listen(() => new Promise(() => {}))
    expect(await failure(clientOf(silent, { timeoutMs: 20 }).create({}))).toBe('timeout')
    const endless = async () =>
      new Response(new ReadableStream({ pull: (stream) => stream.enqueue(new Uint8Array(2 ** 20)) }))
    expect(await failure(clientOf(ORIGIN, { fetch: endless }).create({}))).toBe('too_large')
  })

  test('plain http is for loopback alone', () => {
    for (const url of ['http://localhost:1', 'http://127.0.0.1', 'http://[::1]:1', 'https://vault.invalid/'])
      expect(generateIdentity(url).url).toBe(new URL(url).origin)
    for (const url of ['http://vault.invalid', 'http://127.0.0.1.invalid', 'http://localhost.invalid']) {
      expect(() => generateIdentity(url)).toThrow(/must use https/)
      expect(() => clientOf(ORIGIN, { identity: { ...generateIdentity(ORIGIN), url } })).toThrow(
        /must use https/,
      )
      expect(() => clientOf(ORIGIN, { authUrl: url })).toThrow(/must use https/)
      expect(() => clientOf(ORIGIN, { issuerJwksUrl: url })).toThrow(/must use https/)
    }
  })

  test('mistakes in the options throw at set-up', () => {
    const identity = generateIdentity(ORIGIN)
    for (const url of ['vault.invalid', 'https://a:b@vault.invalid', `${ORIGIN}/path`, 'ftp://vault.invalid'])
      expect(() => generateIdentity(url)).toThrow(/url must be/)
    expect(() => clientOf(ORIGIN, { state: undefined })).toThrow(/createSqliteVaultState/)
    expect(() => clientOf(ORIGIN, { timeoutMs: '5' })).toThrow(/timeoutMs/)
    expect(() => clientOf(ORIGIN, { issuerJwksUrl: `${ORIGIN}/jwks` })).toThrow(/vault host/)
    expect(() => clientOf(ORIGIN, { identity: { ...identity, v: 2 } })).toThrow(/version 2/)
    expect(() => clientOf(ORIGIN, { identity: { ...identity, x25519PrivateKey: 'secret' } })).toThrow(
      /^The identity: x25519PrivateKey is missing or not valid$/,
    )
  })
})
