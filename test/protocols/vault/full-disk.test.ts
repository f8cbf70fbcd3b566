import { execFileSync } from 'node:child_process'
import { join } from 'node:path'
import { expect, test } from 'vitest'
import { findProgram } from '../../support/programs.js'
import { person } from './people.js'
import { folder, serveCommand } from './support.js'

test.skipIf(!findProgram('prlimit'))('a server that cannot write serves reads, and recovers', async () => {
  const { url, child, output } = await serveCommand(join(folder(), 'vault.db'))
  const limitFiles = (bytes: string) => execFileSync('prlimit', [`--pid=${child.pid}`, `--fsize=${bytes}:`])
  const env: Record<string, string> = {}
  const alice = person(env)
  env.SEALWIRE_VAULT_REPO = await alice.say(['create', '--server', url])
  await alice.say(['set', 'A'], 'before')

  limitFiles('0')
  expect(await alice.say(['get', 'A'])).toBe('before')
  expect(await alice.run(['set', 'A'], 'during')).toMatchObject({ code: 1, stdout: '' })
  expect(await alice.say(['get', 'A'])).toBe('before')
  expect(output()).toMatch(/disk/)

  limitFiles('unlimited')
  await alice.say(['set', 'A'], 'after')
  expect(await alice.say(['get', 'A'])).toBe('after')
})
