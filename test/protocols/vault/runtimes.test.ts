import { execFile } from 'node:child_process'
import { join } from 'node:path'
import { promisify } from 'node:util'
import { expect, onTestFinished, test } from 'vitest'
import { checkVaultServer } from '../../../conformance/vault/harness.js'
import { ROOT } from '../../support/programs.js'
import { startWorker } from '../../support/workerd.js'

test('the client and the server run in workerd, where the server passes the harness', async () => {
  const worker = await startWorker(join(ROOT, 'test/protocols/vault/worker.ts'))
  onTestFinished(() => worker.dispose())
  const { origin } = await worker.ready
  expect(await (await fetch(`${origin}/team`)).json()).toMatchObject({ data: 'shared', keyEpoch: 1 })
  expect((await checkVaultServer(origin, 30_000)).filter(({ failure }) => failure)).toEqual([])
})

test('the example shares a signing key, then shuts its reader out', async () => {
  const { stdout } = await promisify(execFile)(process.execPath, ['--import', 'tsx', 'examples/vault.ts'], {
    cwd: ROOT,
  })
  expect(stdout).toBe(
    "The agent reads: plannerSecret\nKey epoch after the removal: 1\nThe agent's next pull: forbidden\n",
  )
})
