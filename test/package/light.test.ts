// The package as `npm install --omit=optional` leaves it.
import { lstatSync, mkdtempSync, readdirSync, rmSync } from 'node:fs'
import { join } from 'node:path'
import { expect, inject, test } from 'vitest'
import { testFolder } from '../support/folder.js'
import { installInto } from './pack.js'
import { evaluate, run } from './run.js'

const { lightConsumer, tarball } = inject('packed')

const MAX_PACKAGES = 8
const MAX_BYTES = 15_000_000
/** Not the test machine's own, so that the result is the same on every file system. */
const BLOCK_BYTES = 4096
const FIX = "run 'npm install --include=optional'"

test('it is at most 8 packages and 15 MB, in bytes and in blocks on disk', () => {
  const modules = join(lightConsumer, 'node_modules')
  const paths = readdirSync(modules, { recursive: true, encoding: 'utf8' })
  const packages = paths.filter((path) => /(^|node_modules\/)(@[^/]+\/)?[^/]+\/package\.json$/.test(path))
  const stats = paths.map((path) => lstatSync(join(modules, path)))
  const bytes = stats.reduce((total, one) => total + (one.isFile() ? one.size : 0), 0)
  const blocks = stats.reduce(
    (total, one) => total + (one.isFile() ? Math.ceil(one.size / BLOCK_BYTES) : 1),
    0,
  )

  expect(packages).toContain('sealwire/package.json')
  expect(packages.length).toBeLessThanOrEqual(MAX_PACKAGES)
  expect(bytes).toBeLessThanOrEqual(MAX_BYTES)
  expect(blocks * BLOCK_BYTES).toBeLessThanOrEqual(MAX_BYTES)
})

/** Calls a function of `sealwire/node` in a new folder of `project`, and gives its error, if any. */
async function attempt(project: string, call: string) {
  const code = `
    import { generateKeyPair } from 'sealwire'
    import * as node from 'sealwire/node'
    const { privateKey } = await generateKeyPair()
    try {
      await (await node.${call}).close()
      console.log('{}')
    } catch ({ code, message, cause }) {
      console.log(JSON.stringify({ code, message, cause: cause?.code }))
    }`
  return JSON.parse(await evaluate(mkdtempSync(join(project, 'use-')), code))
}

const MISSING = {
  code: 'missing_dependency',
  message: expect.stringContaining(FIX),
  cause: 'MODULE_NOT_FOUND',
}

test.each([
  "createSqliteReplayStore('replay.db')",
  "createSqliteVaultStorage('vault.db')",
  "createSqliteVaultState('state.db')",
  "openAuditLog('audit.jsonl', privateKey)",
])('%s says that the driver is missing, and how to get it', async (call) => {
  expect(await attempt(lightConsumer, call)).toEqual(MISSING)
})

test('a command that needs the driver says the same in one line', async () => {
  const folder = mkdtempSync(join(lightConsumer, 'use-'))
  const line = '../node_modules/.bin/sealwire vault serve --port 0 --db vault.db 2>&1; echo $?'
  expect((await run(folder, 'sh', ['-c', line])).split('\n')).toEqual([expect.stringContaining(FIX), '2', ''])
})

test('the fix works, and a driver without its binary counts as missing', async () => {
  const path = testFolder()
  await installInto(path, tarball, ['--omit=optional'])
  await run(path, 'npm', ['install', '--include=optional', '--prefer-offline', '--no-audit', '--no-fund'])
  expect(await attempt(path, "createSqliteReplayStore('replay.db')")).toEqual({})
  rmSync(join(path, 'node_modules/@libsql'), { recursive: true })
  expect(await attempt(path, "createSqliteReplayStore('replay.db')")).toEqual(MISSING)
})
