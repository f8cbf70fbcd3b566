import { altsFormat, createMemoryVaultState, createVaultClient, generateIdentity } from 'sealwire/vault'
import { expect, test } from 'vitest'
import { person } from './people.js'
import { listen, startVault } from './support.js'

async function team() {
  const bodies: string[] = []
  const { server } = startVault()
  const url = await listen(async (request: Request) => {
    bodies.push(await request.clone().text())
    return server.fetch(request)
  })
  const client = (options: object = {}) =>
    createVaultClient<any>({ identity: generateIdentity(url), state: createMemoryVaultState(), ...options })
  return { url, client, bodies }
}

const namesIn = ({ members }: { members: { name?: string }[] }) => members.map(({ name }) => name)

test('names outlive writes and rotations, and the host never sees one', async () => {
  const { client, bodies } = await team()
  const [bob, carol] = [client(), client()]
  const repo = await client().create({}, { memberName: 'Release bot' })
  const joined = await bob.join(await repo.invite(await bob.inviteRequest(), { name: 'Zoë' }))
  await repo.invite(await carol.inviteRequest())
  await joined.push(() => ({ a: 1 }))
  await repo.invite(await bob.inviteRequest())
  expect(namesIn(await joined.rotate())).toEqual(['Release bot', 'Zoë', undefined])
  await repo.invite(await carol.inviteRequest(), { name: 'ci@eu-1' })
  await repo.remove(await bob.memberId())
  expect(namesIn(await repo.rename(await carol.memberId(), 'zoë'))).toEqual(['Release bot', 'zoë'])
  expect(bodies.join()).not.toMatch(/Release bot|ci@eu-1/)
})

test.each(['OWNER', '', ' a', 'a ', 'a\n', 'a=', 'a\u202e', 'x'.repeat(41), 7])(
  'a name that is taken or unfit adds nobody: %j',
  async (name: any) => {
    const { client } = await team()
    const repo = await client().create({}, { memberName: 'owner' })
    await expect(repo.invite(await client().inviteRequest(), { name })).rejects.toMatchObject({
      code: 'invalid_argument',
    })
    expect(await repo.pull()).toMatchObject({ payloadVersion: 1, members: { length: 1 } })
  },
)

test("AVP's own payload refuses a name that it could not keep", async () => {
  const { client } = await team()
  const owner = client({ format: altsFormat })
  await expect(owner.create([], { memberName: 'owner' })).rejects.toThrow('no room')
  const repo = await owner.create([])
  await expect(repo.rename(await owner.memberId(), 'owner')).rejects.toThrow('no room')
  await expect(repo.invite(await client().inviteRequest(), { name: 'bob' })).rejects.toThrow('no room')
})

test('the command shows members by name, and takes a name for an id', async () => {
  const { url } = await team()
  const env: Record<string, string> = {}
  const [alice, bob] = [person(env), person(env)]
  env.SEALWIRE_VAULT_REPO = await alice.say(['create', '--server', url, '--name', 'alice'])
  await alice.say(['invite', '--name', 'bob', await bob.say(['identity', '--server', url])])
  expect(await alice.say(['members'])).toMatch(/^\S{44} alice\n\S{44} bob$/)
  expect(await alice.say(['rename', 'Bob', 'robert'])).toMatch(/ robert$/)
  expect(await alice.run(['remove', 'bob'])).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('No member is called bob'),
  })
  expect(await alice.say(['remove', 'robert'])).toBe('Key epoch 1, 1 on the roster')
})
