import { once } from 'node:events'
import { readFileSync, readdirSync } from 'node:fs'
import { createServer } from 'node:http'
import { join } from 'node:path'
import { beforeAll, expect, inject, test } from 'vitest'
import { evaluate } from '../package/run.js'

const { consumer } = inject('packed')
const pkg = join(consumer, 'node_modules/sealwire/pkg')
const binary = readFileSync(join(pkg, 'sealwire_bg.wasm'))

let url: string
beforeAll(async () => {
  const server = createServer((request, response) =>
    request.url === '/core.wasm' ? response.end(binary) : response.writeHead(404).end(),
  )
  await once(server.listen(0, '127.0.0.1'), 'listening')
  url = `http://127.0.0.1:${(server.address() as any).port}/core.wasm`
  return () => void server.close()
})

/** Makes each call in turn, from the pure backend. Says whether a checksum then ran in the memory that it returned. */
async function outcomes(calls: string[], flags: string[] = []) {
  const code = `
    import { readFileSync } from 'node:fs'
    import { backend, useBackend } from 'sealwire'
    import { crc32c } from 'sealwire/frame'
    import byDefault, { init, initSync } from 'sealwire/wasm'
    const bytes = readFileSync(new URL(import.meta.resolve('sealwire/wasm/sealwire_bg.wasm')))
    const url = ${JSON.stringify(url)}
    const input = Buffer.from('checked in the core '.repeat(100))
    const checksum = crc32c(input)
    for (const call of [${calls.map((call) => `() => ${call}`).join()}]) {
      useBackend('pure')
      try {
        const { memory } = await call()
        console.log(backend(), crc32c(input) === checksum && Buffer.from(memory.buffer).includes(input.subarray(-20)))
      } catch (error) {
        console.log(backend(), error.code)
      }
    }`
  const lines = (await evaluate(consumer, code, flags)).trim().split('\n')
  return Object.fromEntries(calls.map((call, index) => [call, lines[index]]))
}

const all = (calls: string[], outcome: string) => Object.fromEntries(calls.map((call) => [call, outcome]))

test('every form of source becomes the core that runs', async () => {
  const calls = [
    'init()',
    'byDefault()',
    'init(bytes)',
    'init(new Uint8Array(bytes).buffer)',
    'init(new WebAssembly.Module(bytes))',
    'init(WebAssembly.compile(bytes))',
    'init(url)',
    'init(new URL(url))',
    'init(new Request(url))',
    'init(new Response(bytes))',
    'init(fetch(url))',
    'init({ module_or_path: url })',
    'init({ module_or_path: fetch(url) })',
    'initSync({ module: bytes })',
    'initSync({ module: new WebAssembly.Module(bytes) })',
  ]
  expect(await outcomes(calls)).toEqual(all(calls, 'wasm true'))
})

test('a source that is not this core is refused, and the backend stays', async () => {
  const calls = [
    'init(`${url}.missing`)',
    "init('not a URL')",
    "init(new Response('<!doctype html>'))",
    'init(bytes.subarray(0, 1000))',
    'init(42)',
    // A whole, working core, with another build's mark.
    "init(Buffer.from(bytes.toString('latin1').replace(/sealwire-./, 'sealwire-x'), 'latin1'))",
  ]
  const mistakes = ['initSync(bytes)', 'initSync()']
  expect(await outcomes([...calls, ...mistakes])).toEqual({
    ...all(calls, 'pure wasm_unavailable'),
    ...all(mistakes, 'pure invalid_argument'),
  })
})

test('the edge-light build has no core of its own, and takes one', async () => {
  const compiled = 'initSync({ module: new WebAssembly.Module(bytes) })'
  expect(await outcomes(['init()', compiled], ['--conditions=edge-light'])).toEqual({
    'init()': 'pure wasm_unavailable',
    [compiled]: 'wasm true',
  })
})

test("pkg/ has wasm-pack's layout, with typings for each export of the binary", () => {
  expect(readdirSync(pkg).sort()).toEqual([
    'sealwire.d.ts',
    'sealwire.js',
    'sealwire_bg.wasm',
    'sealwire_bg.wasm.d.ts',
  ])
  const typings = readFileSync(join(pkg, 'sealwire_bg.wasm.d.ts'), 'utf8')
  const exported = WebAssembly.Module.exports(new WebAssembly.Module(binary)).map(({ name }) => name)
  expect(typings.match(/(?<=export const )\w+/g)).toEqual(exported)
})
