import { mkdtempSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { expect, inject, test } from 'vitest'
import { ENTRIES } from './entries.js'
import { run, tool } from './run.js'

const { consumer, tarball } = inject('packed')

const USE = `
import { type ReceiveResult, createMemoryReplayStore, createReceiver, createSender } from 'sealwire'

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
  const folder = mkdtempSync(join(consumer, 'types-'))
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

const using = (entries: string[]) =>
  USE + entries.map((entry, index) => `export * as entry${index} from '${entry}'\n`).join('')

test('the types compile strictly, from ESM and CommonJS, with no other typings installed', async () => {
  const text = using(ENTRIES.filter((entry) => entry !== 'sealwire/mcp'))
  expect(await compile('nodenext', { 'use.mts': text, 'use.cts': text })).toBe('')
})

test("sealwire/mcp's types, resolved as a bundler would, need nothing but the Buffer that the MCP SDK mentions", async () => {
  const files = { 'use.ts': using(['sealwire/mcp']), 'node.d.ts': 'interface Buffer extends Uint8Array {}' }
  expect(await compile('preserve', files)).toBe('')
})
