import { mkdtempSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { expect, inject, test } from 'vitest'
import { ENTRIES } from './entries.js'
import { run, tool } from './run.js'

const { consumer, lightConsumer, tarball } = inject('packed')

const USE = `
import { type ReceiveResult, createMemoryReplayStore, createReceiver, createSender } from 'sealwire'
import type { SignedFetchOptions } from 'sealwire/http'

export const inline: Partial<SignedFetchOptions> = { fetch: (request) => new Response(request.url) }

const key = { alg: 'HS256', keyId: 'k1', secret: 'sixteen bytes or more' } as const
const receiver = createReceiver({ id: 'b', keys: [{ sender: 'a', ...key }], replayCache: createMemoryReplayStore() })

export async function echo(content: string): Promise<string> {
  const wire: string = await createSender({ id: 'a', key, format: 'json' }).sign({ intent: 'TASK', content })
  const result: ReceiveResult = await receiver.receive(wire)
  // @ts-expect-error: only an accepted result has an envelope
  void result.envelope.header
  return result.ok ? result.envelope.body.content : result.code
}
`

test('publint finds nothing', async () => {
  expect(await run(consumer, tool('publint'), ['run', tarball, '--strict'])).toContain('All good!')
})

test('attw finds nothing', async () => {
  // The binary is a file to copy or compile, not a module with types.
  const args = [
    tarball,
    '--profile',
    'esm-only',
    '--no-definitely-typed',
    '--exclude-entrypoints',
    './wasm/sealwire_bg.wasm',
  ]
  expect(await run(consumer, tool('attw'), args)).toContain('sealwire/vault/server')
})

async function compile(module: string, files: Record<string, string>) {
  const folder = mkdtempSync(join(lightConsumer, 'types-'))
  for (const [name, text] of Object.entries(files)) writeFileSync(join(folder, name), text)
  const compilerOptions = {
    module,
    target: 'es2023',
    types: [],
    strict: true,
    exactOptionalPropertyTypes: true,
    skipDefaultLibCheck: true,
    noEmit: true,
  }
  writeFileSync(join(folder, 'tsconfig.json'), JSON.stringify({ compilerOptions }))
  return run(folder, tool('tsc'), [])
}

const USE_ALL = USE + ENTRIES.map((entry, index) => `export * as entry${index} from '${entry}'\n`).join('')

test("every entry's types compile strictly, from ESM and CommonJS, with nothing else installed", async () => {
  expect(await compile('nodenext', { 'use.mts': USE_ALL, 'use.cts': USE_ALL })).toBe('')
})

test('they also compile when resolved as a bundler would', async () => {
  expect(await compile('preserve', { 'use.ts': USE_ALL })).toBe('')
})
