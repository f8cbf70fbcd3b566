import { execFile } from 'node:child_process'
import { promisify } from 'node:util'
import { expect, test } from 'vitest'
import { ROOT } from '../../support/programs.js'

test('examples/http.ts runs', async () => {
  const { stdout } = await promisify(execFile)(process.execPath, ['--import', 'tsx', 'examples/http.ts'], {
    cwd: ROOT,
  })
  expect(stdout.trim().split('\n')).toEqual([
    'signed: {"ordered":"tea","by":"shop"}',
    'unsigned: 401',
    'another body: 401',
    'genuine: 200',
    'replayed: 401',
  ])
})
