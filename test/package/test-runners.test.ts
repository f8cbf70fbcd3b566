// docs/recipes/jest.md and vitest.md, on the installed tarball.
import { cpSync, mkdirSync, mkdtempSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { describe, expect, inject, test } from 'vitest'
import { ROOT } from '../support/programs.js'
import { ENTRIES } from './entries.js'
import { run, tool } from './run.js'

const { consumer } = inject('packed')

const INSTALLED = join(consumer, 'node_modules/sealwire')
const PORTABLE = ENTRIES.filter((entry) => !['sealwire/node', 'sealwire/gateway'].includes(entry))
const BORROWED = [
  '@babel/preset-env',
  '@babel/preset-typescript',
  '@modelcontextprotocol/client',
  'hono',
  'jest-environment-jsdom',
  'vitest',
]
const SLOW = { timeout: 400_000 }

/** A project with a recipe's files, and the specs that put every entry to work. */
function projectWith(recipe: string, manifest: object) {
  const folder = mkdtempSync(join(consumer, `${recipe}-`))
  cpSync(join(ROOT, 'examples/recipes', recipe), folder, { recursive: true })
  cpSync(join(import.meta.dirname, 'runners'), folder, { recursive: true })
  writeFileSync(join(folder, 'package.json'), JSON.stringify(manifest))
  for (const name of BORROWED) {
    const link = join(folder, 'node_modules', name)
    mkdirSync(dirname(link), { recursive: true })
    symlinkSync(join(ROOT, 'node_modules', name), link, 'junction')
  }
  return folder
}

/** Gives how many test files passed. A failure throws. */
async function filesPassed(folder: string, runner: string, args: string[], entries = ENTRIES, env = {}) {
  await run(folder, tool(runner), [...args, '--testTimeout=200000', '--outputFile=report.json'], {
    ENTRIES: entries.join(' '),
    DIST: join(INSTALLED, 'dist'),
    CORE: join(INSTALLED, 'pkg/sealwire_bg.wasm'),
    ...env,
  })
  const { testResults } = JSON.parse(readFileSync(join(folder, 'report.json'), 'utf8'))
  return testResults.filter(({ status }: { status: string }) => status === 'passed').length
}

describe('Jest', SLOW, () => {
  const options = [
    '--json',
    '--runInBand',
    '--no-watchman',
    `--cacheDirectory=${join(consumer, 'jest-cache')}`,
  ]
  const jest = (folder: string, args: string[], entries?: string[], env?: object) =>
    filesPassed(folder, 'jest', [...options, ...args], entries, env)

  test('cannot load the package without jest.config.cjs', async () => {
    const folder = projectWith('jest', {})
    rmSync(join(folder, 'jest.config.cjs'))
    await expect(jest(folder, ['tasks'])).rejects.toThrow(/Must use import to load ES Module/)
  })

  const folder = projectWith('jest', {})

  test('runs every entry in the node environment', async () => {
    expect(await jest(folder, [])).toBe(3)
  })

  test('runs the portable entries in jsdom', async () => {
    expect(await jest(folder, ['--env=./jsdom.mjs', 'tasks', 'portable'], PORTABLE)).toBe(2)
  })

  test('runs TypeScript, and every entry with it', async () => {
    const folder = projectWith('jest-typescript', {})
    cpSync(join(ROOT, 'examples/recipes/vitest/orders.ts'), join(folder, 'orders.ts'))
    const spec = `import { createTestPair } from 'sealwire/testing'
      import { createApp } from './orders.js'
      test('an unsigned order is refused', async () => {
        const response: Response = await createApp((await createTestPair()).server).request('/orders')
        expect(response.status).toBe(401)
      })`
    writeFileSync(join(folder, 'orders.test.ts'), spec)
    expect(await jest(folder, [])).toBe(3)
  })

  test('runs every entry as ES modules, with no configuration', async () => {
    const folder = projectWith('jest', { type: 'module' })
    for (const name of ['jest.config.cjs', 'babel.config.cjs']) rmSync(join(folder, name))
    expect(await jest(folder, [], ENTRIES, { NODE_OPTIONS: '--experimental-vm-modules' })).toBe(3)
  })
})

describe('Vitest', SLOW, () => {
  const folder = projectWith('vitest', { type: 'module' })
  const options = ['run', '--globals', '--maxWorkers=1', '--reporter=default', '--reporter=json']

  test('runs every entry with no configuration', async () => {
    expect(await filesPassed(folder, 'vitest', options)).toBe(3)
  })

  test('runs the portable entries in jsdom', async () => {
    expect(
      await filesPassed(
        folder,
        'vitest',
        [...options, '--environment=jsdom', 'orders', 'portable'],
        PORTABLE,
      ),
    ).toBe(2)
  })
})
