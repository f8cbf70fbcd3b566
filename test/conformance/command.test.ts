import { tmpdir } from 'node:os'
import { expect, test } from 'vitest'
import { runCli } from '../support/cli.js'
import { cases, vectorsFolder } from './support.js'

const checksum = cases.find(({ name }) => name === 'the usual check text')

test('prints a PASS for each case, from any folder', async () => {
  const { code, stdout, stderr } = await runCli(['conformance'], { cwd: tmpdir() })
  const [heading, ...lines] = stdout.trimEnd().split('\n')
  expect([code, stderr]).toEqual([0, ''])
  expect(heading).toMatch(/^Sealwire \S+ on the wasm backend$/)
  expect(lines).toEqual([
    ...cases.map(({ kind, name }) => `[PASS] ${kind}: ${name}`),
    `${cases.length}/${cases.length} passed`,
  ])
})

test('runs on the chosen backend, and reports as JSON', async () => {
  const { code, stdout } = await runCli(['conformance', '--backend', 'pure', '--json'])
  expect(code).toBe(0)
  expect(JSON.parse(stdout)).toMatchObject({ backend: 'pure', passed: cases.length, failed: 0 })
})

test('never passes off the twin as WASM', async () => {
  const env = { NODE_OPTIONS: '--jitless' }
  const { code, stdout, stderr } = await runCli(['conformance', '--backend', 'wasm'], { env })
  expect([code, stdout]).toEqual([2, ''])
  expect(stderr).toMatch(/sealwire conformance: .*(WebAssembly|WASM)/i)
})

test('names a failure, goes on, and exits with 1', async () => {
  const folder = vectorsFolder([{ ...checksum, name: 'wrong', expect: { crc: 1 } }, checksum])
  const { code, stdout } = await runCli(['conformance', '--vectors', folder])
  expect(code).toBe(1)
  expect(stdout.split('\n').slice(1)).toEqual([
    `[FAIL] crc32c: wrong: the result has {"crc":${0xe3069283}} in place of {"crc":1}`,
    '[PASS] crc32c: the usual check text',
    '1/2 passed, 1 failed',
    '',
  ])
})

test.each([
  ['newer vectors', () => ['--vectors', vectorsFolder([checksum], 2)], /format version 2/],
  ['no cases', () => ['--vectors', vectorsFolder([])], /needs a list of cases/],
  ['a missing folder', () => ['--vectors', `${vectorsFolder([])}/none`], /Cannot read/],
  ['an unknown backend', () => ['--backend', 'native'], /one of wasm, pure/],
  ['an unknown subcommand', () => ['valut'], /Too many arguments/],
])('exits with 2 for %s', async (_, args, message) => {
  const { code, stdout, stderr } = await runCli(['conformance', ...args()])
  expect([code, stdout]).toEqual([2, ''])
  expect(stderr).toMatch(message)
})

test('has help for itself and for the vault', async () => {
  expect((await runCli(['conformance', '--help'])).stdout).toMatch(/conformance vault[^]*--backend NAME/)
  expect((await runCli(['conformance', 'vault', '--help'])).stdout).toMatch(/--server URL/)
})
