import { spawnSync } from 'node:child_process'
import { join } from 'node:path'
import { expect, test } from 'vitest'
import { ROOT } from '../support/programs.js'

test("the build signs and verifies in Jest's jsdom environment", () => {
  const config = {
    rootDir: join(import.meta.dirname, 'jest'),
    testEnvironment: './environment.mjs',
    testMatch: ['**/*.spec.mjs'],
    testTimeout: 60_000,
    transform: {},
  }
  const jest = [join(ROOT, 'node_modules/jest/bin/jest.js'), '--runInBand', '--no-cache', '--no-watchman']
  const { status, stderr } = spawnSync(
    process.execPath,
    ['--experimental-vm-modules', ...jest, '--config', JSON.stringify(config)],
    { cwd: ROOT, encoding: 'utf8' },
  )
  expect(status, stderr).toBe(0)
})
