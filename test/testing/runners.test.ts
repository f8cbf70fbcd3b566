// These use the built package.
import { spawnSync } from 'node:child_process'
import { join } from 'node:path'
import { createMemoryReplayStore } from 'sealwire'
import { replayStoreChecks } from 'sealwire/testing'
import { expect, onTestFinished, test } from 'vitest'
import { ROOT } from '../support/programs.js'
import { startWorker } from '../support/workerd.js'

const names = replayStoreChecks(createMemoryReplayStore).map(({ name }) => name)

test('under node:test a good store passes, and a bad one fails', () => {
  const code = `
    import { test } from 'node:test'
    import { createMemoryReplayStore } from 'sealwire'
    import { replayStoreChecks } from 'sealwire/testing'
    const store = createMemoryReplayStore()
    for (const { name, run } of replayStoreChecks(() => store)) test(name, run)
    test('unshared', replayStoreChecks(createMemoryReplayStore)[0].run)`
  const args = ['--test-reporter=tap', '--input-type=module', '--eval', code]
  const { status, stdout } = spawnSync(process.execPath, args, { cwd: ROOT, encoding: 'utf8' })
  expect(stdout).toContain(`# pass ${names.length}\n# fail 1\n`)
  expect(stdout).toMatch(/not ok \d+ - unshared[^]*A repeated claim gave "claimed", not "replayed"/)
  expect(status).toBe(1)
})

test('the checks and a pair run in workerd', async () => {
  const worker = await startWorker(join(import.meta.dirname, 'worker.ts'))
  onTestFinished(() => worker.dispose())
  expect(await (await worker.dispatchFetch('http://localhost')).json()).toEqual({ passed: names, ok: true })
})
