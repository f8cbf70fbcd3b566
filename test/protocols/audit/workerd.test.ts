import { join } from 'node:path'
import { computeDecisionHash } from 'sealwire/advisory'
import { verifyAuditChain } from 'sealwire/audit'
import { expect, onTestFinished, test, vi } from 'vitest'
import { startWorker } from '../../support/workerd.js'
import * as pair from './helpers.js'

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

test.concurrent.for([
  ['leave/0', 'head', 3],
  ['leave/2', 'receive', 4],
  ['leave/3', 'head', 3],
  ['stay/1', 'head', 3],
] as const)(
  'a log goes on after its first request, and writes each entry once: %s, %s',
  async (row, context) => {
    const [first, second, length] = row
    const lines: string[] = []
    const worker = await startWorker(join(import.meta.dirname, 'interrupted-worker.ts'), {
      bindings: { PRIVATE_KEY: pair.privateKey },
      serviceBindings: {
        async STORE(request: Request) {
          lines.push(...((await request.json()) as string[]))
          return Response.json(lines)
        },
      },
    })
    context.onTestFinished(() => worker.dispose())
    const call = async (path: string): Promise<any> =>
      (await worker.dispatchFetch(`http://localhost/${path}`)).json()
    const writing = call(first)
    // A request that is only slow must not be taken for one that has ended.
    await (first.startsWith('stay') ? vi.waitUntil(() => lines.length > 0, { timeout: 60_000 }) : writing)
    expect((await call(second)).code).toBeUndefined()
    await writing
    const head = await call('head')
    expect(head.length).toBe(length)
    expect(await verifyAuditChain(lines, pair.publicKey, { head })).toMatchObject({ ok: true, length })
  },
)
