import { describe, expect, test } from 'vitest'
import manifest from '../../package.json' with { type: 'json' }
import { run } from '../package/run.js'
import { findProgram } from '../support/programs.js'
import { ANSWERS } from './answers.js'
import { NODE_FLAGS, expectedReport, stage, startEcho } from './rig.js'

const QUIET = { DENO_NO_UPDATE_CHECK: '1', DO_NOT_TRACK: '1' }

const RUNTIMES = [
  { name: `Node ${process.versions.node}`, program: process.execPath, flags: NODE_FLAGS, nodeFlags: [] },
  { name: 'Node 24', program: findProgram('node24'), flags: [], nodeFlags: [] },
  { name: 'Bun', program: findProgram('bun'), flags: ['--no-install'], nodeFlags: [] },
  {
    name: 'Deno',
    program: findProgram('deno'),
    flags: ['run', '--allow-net=127.0.0.1'],
    nodeFlags: ['--allow-read', '--allow-write', '--allow-env', '--allow-ffi', '--allow-sys'],
  },
]

test('the suite has a job for every portable entry', () => {
  const inAnotherJob = ['./vault/server', './testing']
  const forOnePlatform = ['./cloudflare', './gateway', './grpc', './node', './redis']
  const loading = ['./wasm', './wasm/sealwire_bg.wasm', './package.json']
  expect([...Object.keys(ANSWERS), ...inAnotherJob, ...forOnePlatform, ...loading].sort()).toEqual(
    Object.keys(manifest.exports).sort(),
  )
})

for (const { name, program, flags, nodeFlags } of RUNTIMES) {
  describe.skipIf(!program)(name, () => {
    test('passes the suite on WebAssembly', async () => {
      const printed = await run(
        await stage('process'),
        program!,
        [...flags, 'main.js', await startEcho()],
        QUIET,
      )
      expect(JSON.parse(printed)).toEqual(expectedReport('wasm'))
    })

    test('runs nodeCrypto and the SQLite store', async () => {
      const args = [...flags, ...nodeFlags, 'main.js', 'replay.db']
      expect(await run(await stage('node-entry'), program!, args, QUIET)).toBe('accepted\nreplayed\n')
    })
  })
}

test('worker threads pass the suite, each on its own backend', async () => {
  const printed = await run(await stage('threads'), process.execPath, [
    ...NODE_FLAGS,
    'main.js',
    await startEcho(),
  ])
  expect(JSON.parse(printed)).toEqual([expectedReport('wasm'), expectedReport('pure')])
})
