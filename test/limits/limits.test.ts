import { expect, test } from 'vitest'
import { runCapped, runTrial } from './run-trial.js'
import { TRIALS } from './trials.js'

const QUICK = Object.keys(TRIALS).filter((name) => !TRIALS[name]!.isSlow)

test.each(QUICK)('the limits of %s hold under a memory cap', { timeout: 120_000 }, async (name) => {
  expect(await runTrial(name)).toBeLessThanOrEqual(TRIALS[name]!.peakMib)
})

test("a receiver's memory is flat over a short soak", { timeout: 120_000 }, async () => {
  expect(await runCapped('soak.ts', 64, '100000')).toContain('Memory is flat')
})
