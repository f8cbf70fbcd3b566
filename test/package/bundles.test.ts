import { build } from 'esbuild'
import { readFileSync, readdirSync } from 'node:fs'
import { join, relative } from 'node:path'
import { gzipSync } from 'node:zlib'
import { expect, inject, test } from 'vitest'
import manifest from '../../package.json' with { type: 'json' }
import { ENTRIES } from './entries.js'

const { consumer } = inject('packed')

/** What each entry may load besides the package itself and the core's loader. */
const DEPENDENCIES: Record<string, string[]> = {
  'sealwire/advisory': ['@noble/hashes', 'zod'],
  'sealwire/audit': ['@noble/hashes'],
  'sealwire/cbor': ['cborg'],
  'sealwire/vault': ['zod'],
  'sealwire/vault/server': ['hono', 'zod'],
}

const bundle = (entry: string) =>
  build({
    stdin: { contents: `export * from '${entry}'`, resolveDir: consumer },
    bundle: true,
    minify: true,
    write: false,
    metafile: true,
    format: 'esm',
    // For a browser, a `node:` import is an error.
    platform: entry === 'sealwire/node' ? 'node' : 'browser',
  })

test.each(ENTRIES)("%s loads no other entry's dependencies", async (entry) => {
  const { metafile } = await bundle(entry)
  const packages = Object.keys(metafile.inputs).flatMap(
    (path) => /.*node_modules\/((?:@[^/]+\/)?[^/]+)/.exec(path)?.[1] ?? [],
  )
  const others = [...new Set(packages)].filter(
    (name) => !['sealwire', '@assemblyscript/loader'].includes(name),
  )
  expect(others.sort()).toEqual(DEPENDENCIES[entry] ?? [])
})

test('the root entry, with the core, is at most 30,000 bytes gzipped', async () => {
  const { outputFiles, metafile } = await bundle('sealwire')
  expect(Object.values(metafile.outputs)[0]!.inputs).toHaveProperty([
    relative('.', join(consumer, 'node_modules/sealwire/dist/src/kernel/wasm/binary.generated.js')),
  ])
  expect(gzipSync(outputFiles[0]!.contents).length).toBeLessThanOrEqual(30_000)
})

test('every dependency is used by the packed code', () => {
  const dist = join(consumer, 'node_modules/sealwire/dist')
  const code = readdirSync(dist, { recursive: true, encoding: 'utf8' })
    .filter((file) => file.endsWith('.js'))
    .map((file) => readFileSync(join(dist, file), 'utf8'))
    .join('')
  const isUsed = (name: string) => new RegExp(`(from |\\()'${name}['/]`).test(code)
  expect(Object.keys(manifest.dependencies).filter((name) => !isUsed(name))).toEqual([])
})
