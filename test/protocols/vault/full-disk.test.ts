import { execFileSync, spawnSync } from 'node:child_process'
import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import { expect, test } from 'vitest'
import { CLI } from '../../support/cli.js'
import { testFolder } from '../../support/folder.js'
import { findProgram } from '../../support/programs.js'
import { person } from './people.js'
import { serveCommand } from './support.js'

test.skipIf(!findProgram('prlimit'))('a server that cannot write serves reads, and recovers', async () => {
  const { url, child, output } = await serveCommand(join(testFolder(), 'vault.db'))
  const limitFiles = (bytes: string) => execFileSync('prlimit', [`--pid=${child.pid}`, `--fsize=${bytes}:`])
  const env: Record<string, string> = {}
  const alice = person(env)
  env.SEALWIRE_VAULT_REPO = await alice.say(['create', '--server', url])
  await alice.say(['set', 'A'], 'before')

  limitFiles('0')
  expect(await alice.say(['get', 'A'])).toBe('before')
  expect(await alice.run(['set', 'A'], 'during')).toMatchObject({
    code: 1,
    stdout: '',
    stderr: expect.stringMatching(/disk is full.*'sealwire vault get'/s),
  })
  expect(await alice.say(['get', 'A'])).toBe('before')
  expect(output()).toMatch(/disk/)

  limitFiles('unlimited')
  await alice.say(['set', 'A'], 'after')
  expect(await alice.say(['get', 'A'])).toBe('after')
})

test.skipIf(!findProgram('prlimit'))(
  'a server that has no room to start says so, and loses nothing',
  async () => {
    const database = join(testFolder(), 'vault.db')
    const first = await serveCommand(database)
    first.child.kill()
    await first.closed
    const before = readFileSync(database)
    const command = [process.execPath, CLI, 'vault', 'serve', '--port', '0', '--db', database]
    const result = spawnSync('prlimit', ['--fsize=0', ...command], { encoding: 'utf8', timeout: 20_000 })
    expect(result).toMatchObject({ status: 2, stderr: expect.stringContaining('disk is full') })
    await serveCommand(database)
    expect(readFileSync(database)).toEqual(before)
  },
)
