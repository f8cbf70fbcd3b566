import { build } from 'esbuild'
import { mkdtempSync, readFileSync, readdirSync } from 'node:fs'
import { join, relative } from 'node:path'
import { gzipSync } from 'node:zlib'
import { expect, inject, test } from 'vitest'
import manifest from '../../package.json' with { type: 'json' }
import { ENTRIES } from './entries.js'
import { run } from './run.js'

const { consumer, lightConsumer } = inject('packed')

/** What each entry may load, installed or from dist/vendor/, besides the package itself and the core's loader. */
const DEPENDENCIES: Record<string, string[]> = {
  'sealwire/advisory': ['@noble/hashes', 'zod'],
  'sealwire/audit': ['@noble/hashes'],
  'sealwire/cbor': ['cborg'],
  'sealwire/encryption': ['@noble/ciphers', '@noble/hashes'],
  'sealwire/gateway': [
    '@hono/node-server',
    '@modelcontextprotocol/server',
    'ajv',
    'cross-spawn',
    'eventsource-parser',
    'ioredis',
    'prom-client',
    'structured-headers',
    'undici',
    'zod',
  ],
  'sealwire/rfc9421': ['structured-headers'],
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
    platform: ['sealwire/node', 'sealwire/gateway'].includes(entry) ? 'node' : 'browser',
  })

test.each(ENTRIES)("%s loads no other entry's dependencies", async (entry) => {
  const { metafile } = await bundle(entry)
  const packages = Object.keys(metafile.inputs).flatMap(
    (path) => /.*(?:node_modules|dist\/vendor)\/((?:@[^/]+\/)?[^/.]+)/.exec(path)?.[1] ?? [],
  )
  const others = [...new Set(packages)].filter(
    (name) => !['sealwire', 'chunks', '@assemblyscript/loader'].includes(name),
  )
  expect(others.sort()).toEqual(DEPENDENCIES[entry] ?? [])
})

test("sealwire/vault/server shares no chunk with the command's packages", async () => {
  const { inputs } = (await bundle('sealwire/vault/server')).metafile
  const chunks = Object.entries(inputs).filter(([path]) => path.includes('vendor/chunks/'))
  // The one that it may load holds esbuild's own helpers.
  expect(chunks.reduce((total, [, { bytes }]) => total + bytes, 0)).toBeLessThan(2000)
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
  const installed = { ...manifest.dependencies, ...manifest.optionalDependencies }
  expect(Object.keys(installed).filter((name) => !isUsed(name))).toEqual([])
})

test('each bundled package has its licence, as has what it depends on or holds', () => {
  const vendor = join(consumer, 'node_modules/sealwire/dist/vendor')
  const [, ...parts] = readFileSync(join(vendor, 'LICENSES.txt'), 'utf8').split(/^={80}\n(\S+) \S+\n={80}$/m)
  const names = parts.filter((_, at) => at % 2 === 0)
  const direct = readdirSync(vendor, { recursive: true, encoding: 'utf8' })
    .filter((file) => file.endsWith('.js') && !file.startsWith('chunks'))
    .map((file) => /^(?:@[^/]+\/)?[^/.]+/.exec(file)![0])
  // Spelled out, so that a development tool cannot slip into the package through a stray import.
  expect([...new Set(direct)].sort()).toEqual([
    '@hono/node-server',
    '@modelcontextprotocol/server',
    '@noble/ciphers',
    '@noble/hashes',
    'ajv',
    'cborg',
    'cross-spawn',
    'dotenv',
    'eventsource-parser',
    'hono',
    'ioredis',
    'prom-client',
    'structured-headers',
    'undici',
  ])
  expect(names).toEqual(expect.arrayContaining([...direct, 'denque', 'which', 'ajv', 'fast-uri']))
  for (const text of parts.filter((_, at) => at % 2 === 1)) expect(text).toMatch(/copyright/i)
})

/** Bundles a program that uses `sealwire/node` into a new folder of `project`, and runs it. */
async function runBundled(project: string, format: 'esm' | 'cjs', use: string) {
  const folder = mkdtempSync(join(project, 'bundle-'))
  const outfile = join(folder, format === 'esm' ? 'main.mjs' : 'main.cjs')
  const contents = `import { createSqliteReplayStore, nodeCrypto } from 'sealwire/node'\n${use}`
  const stdin = { contents, resolveDir: project }
  await build({ stdin, outfile, format, bundle: true, platform: 'node', logLevel: 'error' })
  return run(folder, process.execPath, [outfile])
}

test.each(['esm', 'cjs'] as const)('sealwire/node bundles as %s without the driver', async (format) => {
  expect(await runBundled(lightConsumer, format, 'console.log(typeof nodeCrypto)')).toBe('object\n')
})

test('a bundle of sealwire/node finds the installed driver', async () => {
  const use = "await createSqliteReplayStore('replay.db').close(); console.log('opened')"
  expect(await runBundled(consumer, 'esm', use)).toBe('opened\n')
})
