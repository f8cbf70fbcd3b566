import { once } from 'node:events'
import { readdirSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { expect, test } from 'vitest'
import { runCli, startCli } from '../support/cli.js'
import { testFolder } from '../support/folder.js'

test.each([['--help'], ['sign', '--help'], ['keygen', 'planner']])(
  'a closed output gives exit code 2 and no stack trace: %s %s',
  async (...args) => {
    const child = startCli(args, { cwd: testFolder() })
    child.stdout.destroy()
    let stderr = ''
    child.stderr.on('data', (chunk) => (stderr += chunk))
    expect([(await once(child, 'close'))[0], stderr]).toEqual([2, ''])
  },
)

test('keygen refuses a folder as the name, which would give hidden files', async () => {
  const cwd = testFolder()
  const { code, stderr } = await runCli(['keygen', `${cwd}/`])
  expect([code, stderr, readdirSync(cwd)]).toEqual([2, expect.stringContaining('NAME'), []])
})

test("a syntax error in the gateway's file is given by line", async () => {
  const config = join(testFolder(), 'gateway.json')
  writeFileSync(config, '{\n  "key": "gateway.key",\n}\n')
  expect((await runCli(['gateway', '--check', '--config', config])).stderr).toContain(
    'not valid JSON at line 3',
  )
})
