import Database from 'libsql'
import { readFileSync, readdirSync, statSync } from 'node:fs'
import { join } from 'node:path'
import { createSqliteVaultState, createSqliteVaultStorage } from 'sealwire/node'
import { createMemoryVaultState, createVaultClient, generateIdentity } from 'sealwire/vault'
import { expect, test } from 'vitest'
import { testFolder } from '../../support/folder.js'
import { fromB64, serveCommand, startVault } from './support.js'

const clientOf = (url: string, options: object = {}) =>
  createVaultClient<any>({ identity: generateIdentity(url), state: createMemoryVaultState(), ...options })

test('twenty clients pushing at once through two server processes lose no update, nor a removal or an addition', async () => {
  const database = join(testFolder(), 'vault.db')
  const [{ url }, second] = await Promise.all([serveCommand(database), serveCommand(database)])
  const viaSecond = {
    fetch: (target: string, init: RequestInit) => fetch(target.replace(url, second.url), init),
  }
  const owner = await clientOf(url).create([])
  const [leaver, joiner] = [clientOf(url), clientOf(url)]
  await owner.invite(await leaver.inviteRequest())
  const repos = []
  for (let index = 0; index < 20; index++) {
    const client = clientOf(url, index % 2 ? viaSecond : {})
    repos.push(await client.join(await owner.invite(await client.inviteRequest())))
  }

  const [invitation] = await Promise.all([
    repos[1].invite(await joiner.inviteRequest()),
    owner.remove(await leaver.memberId()),
    ...repos.flatMap((repo, index) =>
      [index, index + 20].map((item) => repo.push((list) => [...list, item])),
    ),
  ])

  const { data, members, keyEpoch } = await (await joiner.join(invitation)).pull()
  expect(data.toSorted((a: number, b: number) => a - b)).toEqual([...Array(40).keys()])
  expect([keyEpoch, members.length, members.every(({ invited }) => invited)]).toEqual([1, 22, true])
  expect(members.map(({ id }) => id)).not.toContain(await leaver.memberId())
})

test('after kill -9 every acknowledged write is there, and the files hold no secret', async () => {
  const home = testFolder()
  const database = join(home, 'vault.db')
  const first = await serveCommand(database)
  const tokens = new Set<string>()
  let target = first
  const identity = generateIdentity(first.url)
  const client = clientOf(first.url, {
    identity,
    fetch(url: string, init: any) {
      if (init.headers.authorization) tokens.add(init.headers.authorization.slice('Bearer '.length))
      if (target.child.killed) throw new Error('The server is down')
      return fetch(url.replace(first.url, target.url), init)
    },
  })
  const SECRET = 'a plaintext that the host must never hold'
  const repos = await Promise.all([0, 1, 2, 3].map(() => client.create({ SECRET, count: 0 })))
  const acknowledged = repos.map(() => 0)
  await Promise.allSettled(
    repos.map(async (repo, index) => {
      for (;;) {
        acknowledged[index] = (await repo.push((data) => ({ ...data, count: data.count + 1 }))).data.count
        if (Math.min(...acknowledged) >= 8) first.child.kill('SIGKILL')
      }
    }),
  )
  expect(await first.closed).toEqual([null, 'SIGKILL'])

  const disk = Buffer.concat(readdirSync(home).map((name) => readFileSync(join(home, name))))
  expect(disk.includes(repos[0].id)).toBe(true)
  expect(tokens.size).toBe(1)
  for (const secret of [...tokens, identity.ed25519PrivateKey, identity.x25519PrivateKey])
    expect([disk.includes(secret), disk.includes(fromB64(secret))]).toEqual([false, false])
  expect(disk.includes(SECRET)).toBe(false)
  expect(first.output()).toBe(`Listening on ${first.url}\n`)

  target = await serveCommand(database)
  for (const [index, { id }] of repos.entries()) {
    const { data, payloadVersion } = await client.open(id).pull()
    expect([0, 1]).toContain(data.count - acknowledged[index])
    expect(payloadVersion).toBe(data.count + 1)
  }
})

test('nothing in the table of grants works as a token', async () => {
  const { path, rawRepo } = startVault()
  const repo = await rawRepo()
  const values = new Database(path).prepare('SELECT * FROM grants').raw().all().flat()
  expect(values).toContain('token')
  for (const value of values) expect((await repo.push(2, {}, String(value))).status).toBe(401)
})

test.each([
  ['storage', createSqliteVaultStorage, createSqliteVaultState],
  ['state', createSqliteVaultState, createSqliteVaultStorage],
])('the %s file is private, and refuses another use or a newer version', (_name, open, openOther) => {
  const path = join(testFolder(), 'file.db')
  open(path).close()
  expect(statSync(path).mode & 0o777).toBe(0o600)
  expect(() => openOther(path)).toThrow(/is not a Sealwire vault/)
  new Database(path).exec('PRAGMA user_version = 2')
  expect(() => open(path)).toThrow(/version 2/)
})
