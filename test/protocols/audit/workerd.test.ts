import { join } from 'node:path'
import { computeDecisionHash } from 'sealwire/advisory'
import { verifyAuditChain } from 'sealwire/audit'
import { expect, onTestFinished, test } from 'vitest'
import { startWorker } from '../../support/workerd.js'

test('a log and a decision hash made on workerd check out on Node', async () => {
  const worker = await startWorker(join(import.meta.dirname, 'worker.ts'))
  onTestFinished(() => worker.dispose())
  const { publicKey, entries, result } = (await (
    await worker.dispatchFetch('http://localhost/')
  ).json()) as any
  expect(result).toMatchObject({ ok: true, length: 3 })
  expect(await verifyAuditChain(entries, publicKey)).toEqual(result)
  expect(entries[0].envelopeId).toBe(computeDecisionHash('Guide', 'axiom_drift', { n: 1n }, 'PASS'))
})
