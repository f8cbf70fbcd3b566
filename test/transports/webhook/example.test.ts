import { execFile } from 'node:child_process'
import { promisify } from 'node:util'
import { expect, test } from 'vitest'
import { ROOT } from '../../support/programs.js'

test('examples/webhook.ts runs', async () => {
  const { stdout } = await promisify(execFile)(process.execPath, ['--import', 'tsx', 'examples/webhook.ts'], {
    cwd: ROOT,
  })
  expect(stdout.trim().split('\n')).toEqual([
    'Error: the database is down',
    'first attempt: 500',
    'recorded evt_1: 42',
    'retry: 204',
    'duplicate: 204',
  ])
})
