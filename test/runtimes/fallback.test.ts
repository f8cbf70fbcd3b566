import { build } from 'esbuild'
import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { expect, inject, test } from 'vitest'
import { evaluate, run } from '../package/run.js'
import { NODE_FLAGS, expectedReport, stage, startEcho } from './rig.js'

/** Node's own `Request` and `WebSocket` need WebAssembly. */
const ON_NODE_HTTP = ['./7h3', './delegation', './http', './rfc9421', './vault', './websocket']

const { consumer } = inject('packed')

async function reportOf(folder: string, args: string[], without: string[] = []) {
  return JSON.parse(
    await run(folder, process.execPath, [...NODE_FLAGS, ...args, await startEcho(), ...without]),
  )
}

test('node --jitless, which has no WebAssembly, passes the suite', async () => {
  const report = await reportOf(await stage('process'), ['--jitless', 'main.js'], ON_NODE_HTTP)
  expect(report).toEqual(expectedReport('pure', ON_NODE_HTTP))
})

test.each([
  ['compile', '--wasm-max-module-size=1000'],
  ['get its memory', '--wasm-max-mem-pages=0'],
])('the suite passes when the core fails to %s', async (_, flag) => {
  const report = await reportOf(await stage('process'), [flag, 'main.js'], ON_NODE_HTTP)
  expect(report).toEqual(expectedReport('pure', ON_NODE_HTTP))
})

test("after useBackend('pure') nothing so much as reads WebAssembly", async () => {
  const folder = await stage('process')
  const watch = `
    const { WebAssembly } = globalThis
    let reads = 0
    Object.defineProperty(globalThis, 'WebAssembly', { get: () => (reads++, WebAssembly) })
    const { useBackend } = await import('sealwire')
    useBackend('pure')
    await import('./main.js')
    if (reads > 0) throw new Error('WebAssembly was read')
    useBackend('wasm')
    if (reads === 0) throw new Error('The watch sees nothing')`
  writeFileSync(join(folder, 'watched.js'), watch)
  expect(await reportOf(folder, ['watched.js'], ON_NODE_HTTP)).toEqual(expectedReport('pure', ON_NODE_HTTP))
})

test('asking for WebAssembly where there is none is a coded error, and the fallback goes on working', async () => {
  const code = `
    import { backend, useBackend } from 'sealwire'
    import { crc32c } from 'sealwire/frame'
    import { init } from 'sealwire/wasm'
    for (const ask of [async () => useBackend('wasm'), init, () => init(new Uint8Array(8))])
      await ask().catch((error) => console.log(error.code))
    console.log(backend(), crc32c(Buffer.from('123456789')).toString(16))`
  expect(await evaluate(consumer, code, ['--jitless'])).toBe(
    `${'wasm_unavailable\n'.repeat(3)}pure e3069283\n`,
  )
})

test('the edge-light bundle never mentions WebAssembly, and passes the suite', async () => {
  const folder = await stage('process')
  const { outputFiles } = await build({
    entryPoints: [join(folder, 'main.js')],
    bundle: true,
    minify: true,
    write: false,
    format: 'esm',
    conditions: ['edge-light', 'workerd', 'worker', 'browser'],
    external: ['node:process'],
  })
  const { text } = outputFiles[0]!
  expect(text.match(/WebAssembly[.[]\w*|\.wasm\b/g)).toBeNull()
  writeFileSync(join(folder, 'edge.js'), text)
  expect(await reportOf(folder, ['edge.js'])).toEqual(expectedReport('pure'))
})
