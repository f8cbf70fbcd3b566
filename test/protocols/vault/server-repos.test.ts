import { describe, expect, test } from 'vitest'
import { ORIGIN, creation, noise, rawEnvelope, rawKeys, startVault } from './support.js'

/** The answer's status, after checking that the request changed nothing. */
async function refusal(repo: any, operation: string, fields: object) {
  const before = await repo.state()
  const { status, json } = await repo.call(operation, fields)
  expect(await repo.state()).toEqual(before)
  expect(json.error).toBeTypeOf('string')
  if (status === 409) expect(json.code).toBeUndefined()
  return status
}

describe('remove-member', () => {
  test('built before a push, it is refused and the push stays', async () => {
    const repo = await startVault().rawRepo(2)
    const removal = repo.removal()
    await repo.push(2)
    expect(await refusal(repo, 'remove-member', removal)).toBe(409)
  })

  test('built before an addition, it is refused and the new member stays', async () => {
    const repo = await startVault().rawRepo(2)
    const removal = repo.removal()
    await repo.call('add-member', { member: rawKeys().entry(0) })
    expect(await refusal(repo, 'remove-member', removal)).toBe(409)
  })

  test.each<[string, number, (repo: any) => object]>([
    [
      'still lists the leaver',
      400,
      ({ people }) => ({ rewrappedMembers: people.map((one: any) => one.entry(1)) }),
    ],
    ['repeats an id', 400, ({ people }) => ({ rewrappedMembers: [people[0].entry(1), people[0].entry(1)] })],
    [
      'alters a key',
      400,
      ({ people }) => ({ rewrappedMembers: [{ ...people[0].entry(1), x25519PublicKey: noise(32) }] }),
    ],
    ['leaves nobody', 400, () => ({ rewrappedMembers: [] })],
    [
      'slips someone in',
      409,
      ({ people }) => ({ rewrappedMembers: [people[0].entry(1), rawKeys().entry(1)] }),
    ],
    ["differs from the envelope's epoch", 400, ({ envelope }) => ({ rotatedEnvelope: envelope(2, 0) })],
    ["differs from an entry's epoch", 400, ({ people }) => ({ rewrappedMembers: [people[0].entry(0)] })],
    ['names a stranger', 404, () => ({ removedMemberId: rawKeys().id })],
    ["holds another repository's envelope", 400, () => ({ rotatedEnvelope: rawEnvelope('other', 2, 1) })],
    ...[0, 2].map((epoch): any => [
      `moves to epoch ${epoch}`,
      409,
      ({ people, envelope }: any) => ({
        newKeyEpoch: epoch,
        rotatedEnvelope: envelope(2, epoch),
        rewrappedMembers: [people[0].entry(epoch)],
      }),
    ]),
  ])('one that %s gets %i', async (_name, status, change) => {
    const repo = await startVault().rawRepo(2)
    expect(await refusal(repo, 'remove-member', { ...repo.removal(), ...change(repo) })).toBe(status)
  })

  test('resent as it was, it succeeds until the next write', async () => {
    const repo = await startVault().rawRepo(2)
    const removal = repo.removal()
    const first = await repo.call('remove-member', removal)
    expect(first.json).toMatchObject({ keyEpoch: 1, payloadVersion: 2, members: removal.rewrappedMembers })
    expect(await repo.call('remove-member', removal)).toMatchObject({ status: 200, json: first.json })
    expect(await refusal(repo, 'remove-member', { ...removal, removedMemberId: rawKeys().id })).toBe(404)
    await repo.call('add-member', { member: rawKeys().entry(1) })
    expect(await refusal(repo, 'remove-member', removal)).toBe(404)
  })

  test('a member removed while their body is arriving gets 403', async () => {
    const { rawRepo, logIn, server } = startVault()
    const repo = await rawRepo(2)
    const headers = { authorization: `Bearer ${await logIn(repo.people[1])}` }
    const late = { repoId: repo.repoId, envelope: repo.envelope(3, 1), expectedPayloadVersion: 2 }
    const body = new ReadableStream(
      {
        async pull(controller) {
          await repo.call('remove-member', repo.removal())
          controller.enqueue(Buffer.from(JSON.stringify(late)))
          controller.close()
        },
      },
      { highWaterMark: 0 },
    )
    const init = { method: 'POST', headers, body, duplex: 'half' }
    expect((await server.fetch(new Request(`${ORIGIN}/v1/repos/${repo.repoId}/push`, init))).status).toBe(403)
    expect((await repo.state()).manifest.payloadVersion).toBe(2)
  })

  test('a member removed between the read and the write gets 403', async () => {
    const { rawRepo, logIn, storage } = startVault()
    const repo = await rawRepo(2)
    const token = await logIn(repo.people[1])
    const { replaceRepo } = storage
    storage.replaceRepo = async (...args) => {
      storage.replaceRepo = replaceRepo
      await repo.call('remove-member', repo.removal())
      return replaceRepo(...args)
    }
    expect((await repo.call('add-member', { member: rawKeys().entry(0) }, token)).status).toBe(403)
    expect((await repo.state()).manifest.members).toHaveLength(1)
  })
})

describe('push', () => {
  const rotated = (people: any[], epoch: number) => people.map((one) => one.entry(epoch))

  test.each<[string, number, (repo: any) => object]>([
    ...[0, 1, 3].map((version): any => [
      `goes to version ${version}`,
      400,
      (repo: any) => ({ envelope: repo.envelope(version) }),
    ]),
    ['changes the epoch alone', 400, ({ envelope }) => ({ envelope: envelope(2, 1) })],
    ['changes the roster alone', 400, ({ people }) => ({ rotatedMembers: rotated(people, 0) })],
    [
      'skips an epoch',
      400,
      ({ envelope, people }) => ({ envelope: envelope(2, 2), rotatedMembers: rotated(people, 2) }),
    ],
    [
      'drops a member',
      409,
      ({ envelope, people }) => ({ envelope: envelope(2, 1), rotatedMembers: rotated([people[0]], 1) }),
    ],
    [
      'swaps a member',
      409,
      ({ envelope, people }) => ({
        envelope: envelope(2, 1),
        rotatedMembers: rotated([people[0], rawKeys()], 1),
      }),
    ],
    ['names another repository', 400, () => ({ repoId: 'other' })],
    ["holds another repository's envelope", 400, () => ({ envelope: rawEnvelope('other', 2, 0) })],
    ['has an unknown field', 400, () => ({ force: true })],
    [
      'has a short ciphertext',
      400,
      ({ envelope }) => ({ envelope: { ...envelope(2), ciphertext: noise(15) } }),
    ],
    ['has a long IV', 400, ({ envelope }) => ({ envelope: { ...envelope(2), iv: noise(16) } })],
    ...[-1, 1.5, '1', 2 ** 53, null].map((value): any => [
      `expects ${JSON.stringify(value)}`,
      400,
      () => ({ expectedPayloadVersion: value }),
    ]),
  ])('one that %s gets %i', async (_name, status, change) => {
    const repo = await startVault().rawRepo(2)
    const request = { envelope: repo.envelope(2), expectedPayloadVersion: 1, ...change(repo) }
    expect(await refusal(repo, 'push', request)).toBe(status)
  })

  test('rotatedMembers replaces the roster in the same write, and null means absent', async () => {
    const repo = await startVault().rawRepo(2)
    expect((await repo.push(2, { rotatedMembers: null })).json.accepted).toBe(true)
    const [envelope, members] = [repo.envelope(3, 1), rotated(repo.people, 1)]
    const { json } = await repo.push(3, { envelope, rotatedMembers: members })
    expect(json).toEqual({ accepted: true, conflict: false, payloadVersion: 3, keyEpoch: 1 })
    expect(await repo.state()).toMatchObject({ envelope, manifest: { keyEpoch: 1, members } })
  })

  test('of parallel writes at one version exactly one wins, and it is the one stored', async () => {
    const repo = await startVault().rawRepo()
    const envelopes = Array.from({ length: 10 }, () => repo.envelope(2))
    const answers = await Promise.all(envelopes.map((envelope) => repo.push(2, { envelope })))
    expect(envelopes.filter((_, index) => answers[index].json.accepted)).toEqual([
      (await repo.state()).envelope,
    ])
    expect(answers.filter(({ status, json }) => status === 200 && json.conflict)).toHaveLength(9)
  })

  test('a payload over the limit gets 413, never a conflict', async () => {
    const repo = await startVault({ maxPayloadBytes: 100 }).rawRepo()
    const sized = (bytes: number) => ({ envelope: { ...repo.envelope(2), ciphertext: noise(bytes + 16) } })
    expect(await repo.push(9, sized(101))).toMatchObject({ status: 413, json: { code: 'too_large' } })
    expect((await repo.push(2, sized(100))).json.accepted).toBe(true)
  })
})

describe('add-member', () => {
  test('an entry for an old epoch gets 409', async () => {
    const repo = await startVault().rawRepo(2)
    await repo.call('remove-member', repo.removal())
    expect(await refusal(repo, 'add-member', { member: rawKeys().entry(0) })).toBe(409)
    expect(await refusal(repo, 'add-member', { member: rawKeys().entry(2) })).toBe(400)
  })

  test('a known id is never overwritten', async () => {
    const repo = await startVault().rawRepo(2)
    const { manifest } = await repo.state()
    const member = repo.people[1].entry(0)
    expect(await repo.call('add-member', { member })).toMatchObject({ status: 200, json: manifest })
    expect(await refusal(repo, 'add-member', { member: { ...member, x25519PublicKey: noise(32) } })).toBe(400)
  })

  test('parallel additions all land, up to the limit', async () => {
    const repo = await startVault({ maxMembers: 6 }).rawRepo()
    const answers = await Promise.all(
      Array.from({ length: 7 }, () => repo.call('add-member', { member: rawKeys().entry(0) })),
    )
    expect(answers.map(({ status }) => status).sort()).toEqual([200, 200, 200, 200, 200, 429, 429])
    expect((await repo.state()).manifest.members).toHaveLength(6)
  })
})

describe('create', () => {
  test('of parallel creations of one id exactly one wins', async () => {
    const { logIn, send } = startVault()
    const people = [rawKeys(), rawKeys(), rawKeys()]
    const tokens = await Promise.all(people.map(logIn))
    const answers = await Promise.all(
      people.map((one, index) => send('/v1/repos', creation(one, 'id'), tokens[index])),
    )
    expect(answers.map(({ json }) => json.code).sort()).toEqual([
      'duplicate_repo',
      'duplicate_repo',
      undefined,
    ])
  })

  test('the roster rule comes before the comparison of the two halves', async () => {
    const { logIn, send } = startVault()
    const owner = rawKeys()
    const token = await logIn(owner)
    const status = async (extra: object) =>
      (await send('/v1/repos', creation(owner, 'id', extra), token)).status
    for (const extra of [
      { repoId: 'other' },
      { payloadVersion: 2 },
      { keyEpoch: 1 },
      { members: [owner.entry(1)] },
      { schemeId: 'x' },
    ])
      expect(await status(extra)).toBe(400)
    for (const members of [[], [rawKeys().entry(0)], [owner.entry(0), rawKeys().entry(0)]])
      expect(await status({ repoId: 'other', members })).toBe(403)
  })

  test('repositories are capped for each creator, in all, and by the minute', async () => {
    const attempts = async (options: object, creators: number[]) => {
      const { logIn, send } = startVault(options)
      const people = [rawKeys(), rawKeys(), rawKeys()]
      const statuses = []
      for (const index of creators)
        statuses.push((await send('/v1/repos', creation(people[index]), await logIn(people[index]))).status)
      return statuses
    }
    expect(await attempts({ maxReposPerCreator: 1 }, [0, 0, 1])).toEqual([200, 429, 200])
    expect(await attempts({ maxRepos: 2 }, [0, 1, 2])).toEqual([200, 200, 429])
    expect(await attempts({ maxCreationsPerMinute: 1, clientAddress: () => 'a' }, [0, 1])).toEqual([200, 429])
  })

  test('mayCreate can deny', async () => {
    const { created } = await startVault({ mayCreate: async () => false }).rawRepo()
    expect(created).toMatchObject({ status: 403, json: { code: 'policy_denied' } })
  })

  test.each([true, false, undefined])(
    'shareRefreshTokens: %s outlives every write and a restart',
    async (flag) => {
      const vault = startVault()
      const repo = await vault.rawRepo(2, 'id', { shareRefreshTokens: flag })
      const manifests = [
        repo.created.json,
        (await repo.call('remove-member', repo.removal())).json,
        (await repo.call('add-member', { member: repo.people[1].entry(1) })).json,
      ]
      await repo.push(3, {
        envelope: repo.envelope(3, 2),
        rotatedMembers: repo.people.map((one) => one.entry(2)),
      })
      const restarted = startVault({}, vault.path)
      manifests.push(
        (await restarted.send('/v1/repos/id/pull', { repoId: 'id', knownPayloadVersion: 3 }, repo.token)).json
          .manifest,
      )
      expect(manifests.map((one) => [one.keyEpoch, one.shareRefreshTokens])).toEqual(
        [0, 1, 1, 2].map((epoch) => [epoch, flag]),
      )
    },
  )
})

test('every operation needs a token, a repository and membership', async () => {
  const { rawRepo, logIn, send } = startVault()
  const repo = await rawRepo(2, 'id')
  const stranger = await logIn(rawKeys())
  const requests = {
    pull: { knownPayloadVersion: 0 },
    push: { envelope: repo.envelope(2), expectedPayloadVersion: 1 },
    'add-member': { member: rawKeys().entry(0) },
    'remove-member': repo.removal(),
    [`member/${encodeURIComponent(repo.people[0].id)}`]: undefined,
  }
  for (const [route, fields] of Object.entries(requests)) {
    const code = async (repoId: string, token?: string) =>
      (await send(`/v1/repos/${repoId}/${route}`, fields && { repoId, ...fields }, token)).json.code
    expect([
      await code('id'),
      await code('id', noise(32)),
      await code('none', repo.token),
      await code('id', stranger),
    ]).toEqual(['unauthorized', 'unauthorized', 'not_found', 'forbidden'])
  }
})

test('a pull at a higher version than the stored one gets the envelope', async () => {
  const repo = await startVault().rawRepo()
  expect((await repo.call('pull', { knownPayloadVersion: 9 })).json).toMatchObject({
    unchanged: false,
    envelope: { payloadVersion: 1 },
  })
})
