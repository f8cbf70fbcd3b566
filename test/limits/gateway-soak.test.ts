import { expect, test } from 'vitest'
import { runCapped } from './run-trial.js'

test.skipIf(process.platform !== 'linux')(
  'the gateway answers rightly, and its memory is flat, over a short soak',
  { timeout: 120_000 },
  async () => {
    expect(await runCapped('gateway-soak.ts', 256, '2000')).toContain('Memory is flat')
  },
)
