import { randomBytes } from 'node:crypto'
import { join } from 'node:path'
import { generateKeyPair } from 'sealwire'
import { createSqliteVaultState } from 'sealwire/node'
import * as vault from 'sealwire/vault'
import { describe, expect, onTestFinished, test } from 'vitest'
import { keyProof } from '../../../src/protocols/vault/lineage.js'
import { testFolder } from '../../support/folder.js'
import { failure, fromB64, next, noise, rawKeys, rewrite, startVault } from './support.js'

type Vault = ReturnType<typeof startVault>
const ALTS = { format: vault.altsFormat }
const ALT = { uuid: 'u', username: 'n', accessToken: 'a', type: 'MICROSOFT', lastUsed: 1 }

function stored({ storage }: Vault, repoId: string) {
  const { head, envelope } = storage.readRepo(repoId, true) as any
  return { manifest: JSON.parse(head).manifest, envelope: JSON.parse(envelope) }
}

/** The host edits its own database. */
function overwrite({ storage }: Vault, repoId: string, { manifest, envelope }: any) {
  const { revision } = storage.readRepo(repoId, false) as any
  storage.replaceRepo(repoId, revision, {
    head: JSON.stringify({ manifest }),
    envelope: JSON.stringify(envelope),
  })
}

function editManifest(host: Vault, repoId: string, change: (manifest: any) => unknown) {
  const state = stored(host, repoId)
  change(state.manifest)
  overwrite(host, repoId, state)
}

/** A later version under a key of the host's own, wrapped correctly for every member. */
async function forge(host: Vault, repoId: string, epochStep: number, payload: object) {
  const { manifest } = stored(host, repoId)
  const key = randomBytes(32)
  manifest.payloadVersion++
  manifest.keyEpoch += epochStep
  for (const entry of manifest.members)
    Object.assign(entry, {
      keyEpoch: manifest.keyEpoch,
      wrappedDataKey: await vault.wrapDataKey(key, entry.x25519PublicKey),
    })
  overwrite(host, repoId, {
    manifest,
    envelope: await vault.encryptPayload(key, manifest, Buffer.from(JSON.stringify(payload))),
  })
}

const forgedDocument = (lineage: string[] = []) => ({ sealwire: 1, members: [], lineage, data: 'forged' })

function dataKeyOf(host: Vault, { repo, id, identity }: any) {
  const entry = stored(host, repo.id).manifest.members.find((one: any) => one.ed25519PublicKey === id)
  return vault.unwrapDataKey(entry.wrappedDataKey, fromB64(identity.x25519PrivateKey))
}

describe('rollbacks', () => {
  test('an older version or epoch is refused', async () => {
    const host = startVault()
    const [alice, bob] = await host.team(2)
    const old = stored(host, alice.repo.id)
    await alice.repo.remove(bob.id)
    overwrite(host, alice.repo.id, old)
    expect(await failure(alice.repo.pull())).toBe('rollback')
    for (const value of [1, 2]) await bob.repo.push(() => value)
    expect(await failure(alice.repo.push(() => 'new secret'))).toBe('rollback')
    expect(await failure(alice.client.open(alice.repo.id).pull())).toBe('rollback')
  })

  test('another write under a version already seen is refused', async () => {
    const host = startVault()
    const [alice, bob] = await host.team(2)
    const old = stored(host, alice.repo.id)
    await alice.repo.push(() => 'alice')
    overwrite(host, alice.repo.id, old)
    await bob.repo.push(() => 'bob')
    expect(await failure(alice.client.open(alice.repo.id).pull())).toBe('rollback')
  })

  test('the state file carries the refusal to the next run, until the host is trusted anew', async () => {
    const path = join(testFolder(), 'state.db')
    const openState = () => {
      const state = createSqliteVaultState(path)
      onTestFinished(state.close)
      return state
    }
    const host = startVault()
    const [alice] = await host.team(1, 'old', { state: openState() })
    const [old, invitation] = [
      stored(host, alice.repo.id),
      await alice.repo.invite(await alice.client.inviteRequest()),
    ]
    await alice.repo.push(() => 'new')
    overwrite(host, alice.repo.id, old)
    const { client } = host.member({ identity: alice.identity, state: openState() })
    expect(await failure(client.open(alice.repo.id).pull())).toBe('rollback')
    expect(await failure(client.join(invitation))).toBe('rollback')
    expect((await (await client.join(alice.repo.address, { trustHost: true })).pull()).data).toBe('old')
  })

  test('a joiner is not shown an older version than the inviter saw', async () => {
    const host = startVault()
    const [alice, bob] = await host.team(2)
    const old = stored(host, alice.repo.id)
    await alice.repo.push(() => 'new')
    const invitation = await alice.repo.invite(await bob.client.inviteRequest())
    overwrite(host, alice.repo.id, old)
    expect(await failure(host.member({ identity: bob.identity }).client.join(invitation))).toBe('rollback')
  })

  test('a write that was acknowledged and dropped shows at the next pull', async () => {
    const [alice] = await startVault().team(1)
    alice.meddle = next('push', () =>
      Response.json({ accepted: true, conflict: false, payloadVersion: 2, keyEpoch: 0 }),
    )
    await alice.repo.push(() => 1)
    expect(await failure(alice.repo.pull())).toBe('rollback')
  })
})

describe('tampered answers', () => {
  test("another repository's payload is refused, under its own id or relabelled", async () => {
    const host = startVault()
    const [alice] = await host.team(1)
    const other = await alice.client.create('other')
    await other.push(() => 'other')
    const swapped = stored(host, other.id)
    overwrite(host, alice.repo.id, swapped)
    expect(await failure(alice.repo.pull())).toBe('malformed')
    swapped.manifest.repoId = swapped.envelope.repoId = alice.repo.id
    overwrite(host, alice.repo.id, swapped)
    expect(await failure(alice.repo.pull())).toBe('decrypt_failed')
  })

  test.each<[string, string, (json: any) => unknown]>([
    [
      'raised counters',
      'decrypt_failed',
      (json) => void (json.envelope.payloadVersion = json.manifest.payloadVersion = 9),
    ],
    ['a manifest ahead of its payload', 'malformed', (json) => void json.manifest.keyEpoch++],
    ['a short ciphertext', 'malformed', (json) => void (json.envelope.ciphertext = noise(4))],
    ['no payload', 'malformed', (json) => ({ ...json, envelope: null })],
    ['unchanged, when nothing is known', 'malformed', ({ manifest }) => ({ manifest, unchanged: true })],
    ['a doubled member', 'malformed', (json) => void json.manifest.members.push(json.manifest.members[0])],
    ['an empty roster', 'forbidden', (json) => void (json.manifest.members = [])],
    ['another scheme', 'malformed', (json) => void (json.manifest.schemeId = 'other')],
  ])('a pull with %s is refused', async (_name, code, change) => {
    const [alice] = await startVault().team(1)
    alice.meddle = rewrite('pull', change)
    expect(await failure(alice.client.open(alice.repo.id).pull())).toBe(code)
  })

  test('a short nonce is not signed', async () => {
    const alice = startVault().member()
    alice.meddle = rewrite('challenge', () => ({ nonce: noise(31) }))
    expect([await failure(alice.client.create({})), alice.count('token')]).toEqual(['malformed', 0])
  })

  test('an identity never logs in at a second host, which could relay the login', async () => {
    const alice = startVault().member()
    const locator = vault.encodeRepoLocator({ host: 'other.invalid', repoId: 'id' })
    await expect(alice.client.join(locator, { trustHost: true })).rejects.toThrow(
      /other.invalid, but this identity is for vault.invalid/,
    )
    expect(alice.sent).toEqual([])
  })
})

describe("a key of the host's own", () => {
  test.each([0, 1])('is refused, so nothing is written under it (epoch + %i)', async (epochStep) => {
    const host = startVault()
    const [alice] = await host.team(1)
    const { fingerprint } = alice.state.get(`${alice.id} ${alice.repo.id}`)
    await forge(host, alice.repo.id, epochStep, forgedDocument([fingerprint]))
    expect([await failure(alice.repo.push(() => 'secret')), alice.count('push')]).toEqual([
      'untrusted_key',
      0,
    ])
  })

  test('is refused by a joiner', async () => {
    const host = startVault()
    const [alice] = await host.team(1)
    const bob = host.member()
    const invitation = await alice.repo.invite(await bob.client.inviteRequest())
    await forge(host, alice.repo.id, 0, forgedDocument())
    expect(await failure(bob.client.join(invitation))).toBe('untrusted_key')
    expect(await failure(bob.client.join(invitation.split('.')[0]))).toBe('untrusted_key')
    expect(await failure(bob.client.open(alice.repo.id).pull())).toBe('not_found')
  })

  test("with a removed member's help, fools nobody who has seen the removal", async () => {
    const host = startVault()
    const [alice, bob] = await host.team(2)
    const proof = await keyProof(await dataKeyOf(host, bob), alice.repo.id)
    await alice.repo.remove(bob.id)
    await forge(host, alice.repo.id, 1, forgedDocument([proof, proof]))
    expect(await failure(alice.repo.pull())).toBe('untrusted_key')
  })
})

describe("a removed member's branch, served to a call that overlaps the removal", () => {
  async function branch(rotations: number) {
    const host = startVault()
    const [alice, bob] = await host.team(2)
    const start = stored(host, alice.repo.id)
    for (const value of [1, 2, 3]) await bob.repo.push(() => value)
    for (let count = 0; count < rotations; count++) await bob.repo.rotate()
    const bobs = stored(host, alice.repo.id)
    overwrite(host, alice.repo.id, start)
    return { alice, bob, serveBranch: () => overwrite(host, alice.repo.id, bobs) }
  }

  test.each([0, 1, 2])('is refused by a pull that began before it (%i rotations)', async (rotations) => {
    const { alice, bob, serveBranch } = await branch(rotations)
    alice.meddle = next('pull', () => alice.repo.remove(bob.id).then(serveBranch))
    expect(await failure(alice.repo.pull())).toMatch(/rollback|untrusted_key/)
    expect(await failure(alice.repo.push(() => 'secret'))).toMatch(/rollback|untrusted_key/)
  })

  test('does not outrank the removal by its higher version', async () => {
    const { alice, bob, serveBranch } = await branch(0)
    alice.meddle = next('remove-member', ({ forward }) =>
      forward().finally(() => (serveBranch(), alice.repo.pull())),
    )
    await alice.repo.remove(bob.id)
    expect(await failure(alice.repo.push(() => 'secret'))).toBe('rollback')
  })

  test('makes the removal fail if it brought another key', async () => {
    const { alice, bob, serveBranch } = await branch(1)
    alice.meddle = next('remove-member', ({ forward }) =>
      forward().finally(() => (serveBranch(), alice.repo.pull())),
    )
    expect(await failure(alice.repo.remove(bob.id))).toBe('untrusted_key')
  })
})

describe.each([
  ['any JSON', {}],
  ['alts', ALTS],
])('a tampered roster (%s)', (_name, options) => {
  test.each<[string, (manifest: any) => unknown]>([
    ["a member's key is replaced", (manifest) => (manifest.members[1].x25519PublicKey = noise(32))],
    ['a stranger is added', (manifest) => manifest.members.push(rawKeys().entry(0))],
    ["the client's own key is replaced", (manifest) => (manifest.members[0].x25519PublicKey = noise(32))],
  ])('stops a rotation when %s', async (_what, change) => {
    const host = startVault()
    const [alice, , carol] = await host.team(3, [], options)
    editManifest(host, alice.repo.id, change)
    alice.sent.length = 0
    expect([await failure(alice.repo.rotate()), await failure(alice.repo.remove(carol.id))]).toEqual([
      'untrusted_key',
      'untrusted_key',
    ])
    expect(alice.count('pull')).toBe(alice.sent.length)
  })

  test('cannot bring a removed member back', async () => {
    const host = startVault()
    const [alice, bob] = await host.team(2, [], options)
    const entry = stored(host, alice.repo.id).manifest.members[1]
    await alice.repo.remove(bob.id)
    editManifest(host, alice.repo.id, (manifest) => manifest.members.push({ ...entry, keyEpoch: 1 }))
    expect(await failure(alice.repo.rotate())).toBe('untrusted_key')
  })

  test('cannot save a member from rotation by hiding them', async () => {
    const host = startVault()
    const [alice, bob] = await host.team(2, [], options)
    const oldKey = await dataKeyOf(host, bob)
    editManifest(host, alice.repo.id, (manifest) => manifest.members.pop())
    await alice.repo.remove(bob.id)
    expect(await failure(vault.decryptPayload(oldKey, stored(host, alice.repo.id).envelope))).toBe(
      'decrypt_failed',
    )
  })

  test('is cleaned in one call, which wraps no new key for any leaver', async () => {
    const host = startVault()
    const [alice, bob] = await host.team(2, [], options)
    const leavers = [await host.addUninvited(bob), await host.addUninvited(bob), bob.id]
    const wrapsOf = (members: any[]) =>
      members.filter((one) => one.ed25519PublicKey !== alice.id).map((one) => one.wrappedDataKey)
    const oldWraps = wrapsOf(stored(host, alice.repo.id).manifest.members)
    await expect(alice.repo.remove(bob.id)).rejects.toThrow(leavers[1])
    expect((await alice.repo.remove(...leavers)).members).toMatchObject([{ id: alice.id }])
    const sent = alice.sent.flatMap(({ body }) => wrapsOf(body.rewrappedMembers ?? []))
    expect(sent).toHaveLength(3)
    expect(oldWraps).toEqual(expect.arrayContaining(sent))
  })
})

describe('key bindings', () => {
  async function boundTeam(options: object) {
    const host = startVault()
    const issuer = await generateKeyPair()
    const x = Buffer.from(issuer.publicKey, 'base64url').subarray(-32).toString('base64url')
    const member = () =>
      Object.assign(host.member({ ...options, issuerJwksUrl: 'https://issuer.invalid/jwks' }), {
        meddle: ({ operation, headers }: any) =>
          operation === 'jwks' &&
          !headers.has('authorization') &&
          Response.json({ keys: [{ kty: 'RSA' }, { kty: 'OKP', crv: 'Ed25519', x }] }),
      })
    const bind = async ({ client }: any, key = issuer.privateKey) => ({
      keyBindingSig: await vault.signKeyBinding(key, vault.decodeInviteRequest(await client.inviteRequest())),
    })
    const [alice, bob] = [member(), member()]
    return { host, issuer, bind, alice, bob, repo: await alice.client.create([], await bind(alice)) }
  }

  test("an invite needs the issuer's signature", async () => {
    const { bind, alice, bob, repo } = await boundTeam({})
    const request = await bob.client.inviteRequest()
    for (const binding of [{}, await bind(alice), await bind(bob, (await generateKeyPair()).privateKey)])
      expect(await failure(repo.invite(request, binding))).toBe('untrusted_key')
    expect(alice.count('add-member')).toBe(0)
    const invitation = await repo.invite(request, await bind(bob))
    expect(vault.decodeRepoLocator(invitation.split('.')[0]).issuerJwksUrl).toBe(
      'https://issuer.invalid/jwks',
    )
  })

  test('they let a member rotate for keys that they never saw in an invite, and outlive the rotation', async () => {
    const { host, bind, bob, repo } = await boundTeam(ALTS)
    const joined = await bob.client.join(await repo.invite(await bob.client.inviteRequest(), await bind(bob)))
    await joined.rotate()
    expect((await joined.rotate()).keyEpoch).toBe(2)
    editManifest(host, repo.id, (manifest) => (manifest.members[0].x25519PublicKey = noise(32)))
    expect(await failure(joined.rotate())).toBe('untrusted_key')
  })

  test('a bound stranger is still a stranger', async () => {
    const { host, issuer, repo } = await boundTeam({})
    const entry = rawKeys().entry(0)
    const keyBindingSig = await vault.signKeyBinding(issuer.privateKey, entry)
    editManifest(host, repo.id, (manifest) => manifest.members.push({ ...entry, keyBindingSig }))
    expect(await failure(repo.rotate())).toBe('untrusted_key')
  })
})

describe("AVP's own payload", () => {
  const WITH_TOKEN = { ...ALT, refreshToken: 'r', expiresAt: 5 }
  const plaintextOf = async (host: Vault, member: any) =>
    JSON.parse(
      Buffer.from(
        await vault.decryptPayload(await dataKeyOf(host, member), stored(host, member.repo.id).envelope),
      ).toString(),
    )

  test('is written exactly, without refresh tokens unless they are shared', async () => {
    const host = startVault()
    const [off] = await host.team(1, [WITH_TOKEN], ALTS)
    const [on, joiner] = await host.team(2, [WITH_TOKEN], ALTS, { shareRefreshTokens: true })
    expect(await plaintextOf(host, off)).toEqual({ alts: [ALT], payloadVersion: 1 })
    await joiner.repo.push((alts: any) => alts)
    expect(await plaintextOf(host, on)).toEqual({ alts: [WITH_TOKEN], payloadVersion: 2 })
  })

  test.each([undefined, null, false, 'true', 1])(
    'a flag of %j strips tokens after decryption',
    async (flag) => {
      const host = startVault()
      const [alice] = await host.team(1, [WITH_TOKEN], ALTS, { shareRefreshTokens: true })
      editManifest(host, alice.repo.id, (manifest) => (manifest.shareRefreshTokens = flag))
      expect((await alice.repo.pull()).data).toEqual([ALT])
    },
  )

  test('the host cannot switch sharing on, even for a joiner', async () => {
    const host = startVault()
    const [alice] = await host.team(1, [], ALTS)
    editManifest(host, alice.repo.id, (manifest) => (manifest.shareRefreshTokens = true))
    const { client } = host.member(ALTS)
    for (const repo of [
      alice.repo,
      await client.join(await alice.repo.invite(await client.inviteRequest())),
    ]) {
      await repo.push(() => [WITH_TOKEN])
      expect((await plaintextOf(host, alice)).alts).toEqual([ALT])
    }
  })

  test("another's rotation cannot be told from the host's, and needs a new invitation", async () => {
    const [alice, bob] = await startVault().team(2, [ALT], ALTS)
    await alice.repo.rotate()
    expect(await failure(bob.repo.pull())).toBe('untrusted_key')
    await bob.client.join(await alice.repo.invite(await bob.client.inviteRequest()))
    expect((await bob.repo.pull()).data).toEqual([ALT])
    expect(await failure(bob.repo.rotate())).toBe('untrusted_key')
    await bob.repo.invite(await alice.client.inviteRequest())
    expect((await bob.repo.rotate()).keyEpoch).toBe(2)
  })

  test("another client's repository, begun at version 0, keeps its extra fields", async () => {
    const host = startVault()
    const [alice] = await host.team(1, [], ALTS)
    editManifest(host, alice.repo.id, (manifest) => (manifest.payloadVersion = -1))
    await forge(host, alice.repo.id, 0, { alts: [{ ...ALT, ban: { old: true } }], payloadVersion: 77 })
    const repo = await alice.client.join(
      vault.encodeRepoLocator({ host: 'vault.invalid:443', repoId: alice.repo.id }),
      { trustHost: true },
    )
    expect(await repo.push((alts: any) => alts)).toMatchObject({
      payloadVersion: 1,
      data: [{ ban: { old: true } }],
    })
  })

  test('a wrong account, a wrong format and a newer payload are named', async () => {
    const host = startVault()
    const [alice] = await host.team(1, [], ALTS)
    await expect(alice.repo.push(() => [{ ...ALT, type: 'secret' }])).rejects.toThrow(
      'The payload: alts.0.type is missing or not valid',
    )
    const repo = host.member({ identity: alice.identity, state: alice.state }).client.open(alice.repo.id)
    await expect(repo.pull()).rejects.toThrow(/altsFormat/)
    await forge(host, alice.repo.id, 0, { ...forgedDocument(), sealwire: 3 })
    expect(await failure(repo.pull())).toBe('unsupported_version')
  })
})
