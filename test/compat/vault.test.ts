import { cpSync, mkdirSync } from 'node:fs'
import { join } from 'node:path'
import { expect, test } from 'vitest'
import { testFolder } from '../support/folder.js'
import { type Release, current, describeBothWays, describeWithOld, old } from './releases.js'
import { TEXT } from './support.js'

const serve = (release: Release, cwd: string, port = '0') =>
  release.serve(cwd, ['vault', 'serve', '--db', 'vault.db', '--port', port])

describeBothWays('vault', (from, to) => {
  test("a member uses the other release's server, and shares a repository with its client", async () => {
    const { url } = await serve(to, testFolder())
    async function member(release: Release) {
      const { createMemoryVaultState, createVaultClient, generateIdentity } =
        await release.load('sealwire/vault')
      return createVaultClient({ identity: generateIdentity(url), state: createMemoryVaultState() })
    }
    const [alice, bob] = [await member(from), await member(to)]
    const hers = await alice.create({ first: TEXT })
    const his = await bob.join(await hers.invite(await bob.inviteRequest()))
    await his.push((data: object) => ({ ...data, second: 2 }))
    await his.rotate()
    expect(await hers.pull()).toMatchObject({
      data: { first: TEXT, second: 2 },
      keyEpoch: 1,
      members: [{ invited: true }, { invited: true }],
    })
    await hers.remove(await bob.memberId())
    await expect(his.pull()).rejects.toMatchObject({ code: 'forbidden' })
  })
})

describeWithOld("the old vault's files", () => {
  test('a first name takes the payload to version 2, which the old client refuses and cannot spoil', async () => {
    const cwd = testFolder()
    const { url } = await serve(old, cwd)
    const address = await old.run(cwd, ['vault', 'create', '--server', url, '--home', 'home'])
    const vault = (release: Release, args: string[], input?: string) =>
      release.run(cwd, ['vault', ...args, '--repo', address, '--home', 'home'], input)
    await vault(old, ['set', 'SECRET', '--raw'], TEXT)
    await vault(current, ['rename', await vault(old, ['members']), 'alice'])
    await expect(vault(old, ['set', 'OTHER'], 'x')).rejects.toThrow('unsupported_version')
    expect(JSON.parse(await vault(current, ['get']))).toEqual({ SECRET: TEXT })
    expect(await vault(current, ['members'])).toMatch(/ alice$/)
  })

  test("the server's database, identities, client state, invitations and payloads all open", async () => {
    const cwd = testFolder()
    const [live, backup] = [join(cwd, 'live'), join(cwd, 'backup')]
    mkdirSync(live)
    const vault = (release: Release, home: string, args: string[], input?: string) =>
      release.run(cwd, ['vault', ...args, '--home', home], input)

    let server = await serve(old, live)
    // An identity works at one origin only.
    const { port } = new URL(server.url)
    const [address, request] = await Promise.all([
      vault(old, 'alice', ['create', '--server', server.url]),
      vault(old, 'bob', ['identity', '--server', server.url]),
    ])
    const repo = ['--repo', address]
    await vault(old, 'alice', ['rotate', ...repo])
    const invitation = await vault(old, 'alice', ['invite', request, ...repo])
    cpSync(live, backup, { recursive: true })
    await vault(old, 'alice', ['set', 'SECRET', '--raw', ...repo], TEXT)
    await server.stop()

    // Only the state that the old client stored can tell the new one that the backup is out of date.
    server = await serve(current, backup, port)
    await expect(vault(current, 'alice', ['get', ...repo])).rejects.toThrow('rollback')
    await server.stop()

    await serve(current, live, port)
    expect(await vault(current, 'bob', ['join', invitation])).toBe(address)
    expect(await vault(current, 'alice', ['rotate', ...repo])).toMatch(/epoch 2, 2 on the roster/)
    expect(JSON.parse(await vault(current, 'bob', ['get', ...repo]))).toEqual({ SECRET: TEXT })
  })
})
