import fc from 'fast-check'
import { once } from 'node:events'
import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { createInterface } from 'node:readline'
import { text as readText } from 'node:stream/consumers'
import { describe, expect, test } from 'vitest'
import { readEnvFile } from '../../../src/cli/vault/env-file.js'
import { script, startOnTerminal } from '../../cli/terminal-program.js'
import { startCli } from '../../support/cli.js'
import { testFolder } from '../../support/folder.js'
import { findProgram } from '../../support/programs.js'
import { owner } from './people.js'

function saved(content: string | Uint8Array, where = testFolder()) {
  const path = join(where, '.env')
  writeFileSync(path, content)
  return path
}

const CLEAN = [
  '# a comment',
  'PLAIN=one two',
  'export EXPORTED=yes',
  "SINGLE='a # b'",
  'DOUBLE="line\\nbreak" # why',
  'EMPTY=',
  'NOTED=value # why',
  'PEM="-----BEGIN KEY-----',
  'abc#def==',
  'not an assignment',
  '-----END KEY-----"',
  'UNEXPANDED=${PLAIN}',
]
const VALUES = {
  PLAIN: 'one two',
  EXPORTED: 'yes',
  SINGLE: 'a # b',
  DOUBLE: 'line\nbreak',
  EMPTY: '',
  NOTED: 'value',
  PEM: '-----BEGIN KEY-----\nabc#def==\nnot an assignment\n-----END KEY-----',
  UNEXPANDED: '${PLAIN}',
}

describe('a .env file', () => {
  test.each([
    ['clean', CLEAN.join('\n')],
    ['with a BOM and CRLF', `\ufeff${CLEAN.join('\r\n')}\r\n`],
    ['with blank lines and stray spaces', `\n\n${CLEAN.join('\n').replace('PLAIN=', '  PLAIN = ')}  \n \n`],
  ])('is read %s', async (_, text) => {
    expect(await readEnvFile(saved(text))).toEqual(VALUES)
  })

  test.each([
    ['A=1\nhunter2\n', /Line 2 is not NAME=VALUE/],
    ['MY KEY=hunter2', /Line 1 is not NAME=VALUE/],
    ['A=hunter2#more', /Line 1 has a '#'/],
    ['A=#hunter2', /Line 1 has a '#'/],
    ['A=1\n\nB="hunter2\n', /Line 3 has a quote/],
    ['A="hunter2" and more', /Line 1 has a quote/],
    ['# hunter2\n', /no line like/],
    [Buffer.from('\ufeffA=hunter2', 'utf16le'), /not UTF-8/],
    [`A=${'hunter2'.repeat(200_000)}`, /larger than/],
  ])('that would lose something is refused, unquoted: %#', async (content, message) => {
    const error = await readEnvFile(saved(content)).catch((thrown) => thrown)
    expect(error).toMatchObject({ code: 'invalid_argument', message: expect.stringMatching(message) })
    expect(error.message).not.toContain('hunter2')
  })

  test('of a million blank lines is read', async () => {
    await expect(readEnvFile(saved(`${'\n'.repeat(1e6)}!`))).rejects.toThrow('Line 1000001')
  })

  test('gives back every value that was written in quotes', async () => {
    const where = testFolder()
    const values = fc.dictionary(
      fc.stringMatching(/^[A-Z][A-Z\d_]{0,8}$/),
      fc.string({ unit: fc.constantFrom(...'ab #="$\né') }),
      { minKeys: 1, noNullPrototype: true },
    )
    await fc.assert(
      fc.asyncProperty(values, async (written) => {
        const text = Object.entries(written).map(([name, value]) => `${name}='${value}'\n`)
        expect(await readEnvFile(saved(text.join(''), where))).toEqual(written)
      }),
    )
  })

  test('of any text is read, or refused with a code', async () => {
    const where = testFolder()
    const pieces = fc.constantFrom('A', 'B', '=', ' ', '\n', '"', "'", '`', '#', '\\', 'export ', ':')
    await fc.assert(
      fc.asyncProperty(fc.string({ unit: pieces, maxLength: 30 }), async (text) => {
        const outcome = await readEnvFile(saved(text, where)).then(
          (values) => Object.keys(values).length > 0,
          (error) => error.code === 'invalid_argument',
        )
        expect(outcome).toBe(true)
      }),
      { numRuns: 500 },
    )
  })
})

const node = (program: string) => ['--', process.execPath, '-e', program]

test('import stores a file in one version, and run gives it to a program', async () => {
  const { alice } = await owner({ PLAIN: 'from the shell', OUTSIDE: 'kept' })
  await alice.say(['set', 'PLAIN'], 'old')
  await alice.say(['set', 'OTHER'], 'stays')
  expect(await alice.say(['import', saved(CLEAN.join('\n'))])).toMatch(
    /in version 4\n.*another value: PLAIN$/,
  )
  expect(await alice.run(['import', '-'], 'NEW=1\nbroken')).toMatchObject({ code: 2, stdout: '' })

  const show = node('console.log(JSON.stringify(process.env))')
  const all = JSON.parse(await alice.say(['run', ...show]))
  expect(all).toMatchObject({ ...VALUES, OTHER: 'stays', OUTSIDE: 'kept' })
  expect(all.NEW).toBeUndefined()
  const few = JSON.parse(await alice.say(['run', '--only', 'OTHER', ...show]))
  expect([few.OTHER, few.PLAIN, few.PEM]).toEqual(['stays', 'from the shell', undefined])
})

test("run passes on input, arguments and the program's exit code", async () => {
  const { alice } = await owner()
  const echo = node(
    'process.stdin.pipe(process.stdout); console.error(process.argv[1]); process.exitCode = 7',
  )
  expect(await alice.run(['run', ...echo, '$HOME; x'], 'in')).toMatchObject({
    code: 7,
    stdout: 'in',
    stderr: '$HOME; x\n',
  })
  expect((await alice.run(['run', ...node('process.kill(process.pid, "SIGKILL")')])).code).toBe(137)
  expect(await alice.run(['run', '--', 'no-such-program'])).toMatchObject({
    code: 127,
    stderr: expect.stringContaining('Cannot run no-such-program'),
  })
})

test('run starts nothing if a value is missing or unfit, and quotes none', async () => {
  const { alice } = await owner()
  await alice.say(['set', 'BINARY', '--raw'], 'hunter2\0')
  for (const [options, code] of [
    [['--only', 'MISSING'], 1],
    [[], 2],
  ] as const) {
    const result = await alice.run(['run', ...options, ...node('console.log("ran")')])
    expect(result).toMatchObject({ code, stdout: '' })
    expect(result.stderr).not.toContain('hunter2')
  }
})

test('run passes on signals, and waits for the program', async () => {
  const { alice, env } = await owner()
  const program = `for (const name of ['SIGHUP', 'SIGINT', 'SIGUSR2']) process.on(name, () => console.log(name))
    process.on('SIGTERM', () => setTimeout(process.exit, 100, 3))
    console.log('ready')
    setTimeout(() => {}, 20_000)`
  const child = startCli(['vault', 'run', ...node(program)], {
    env: { ...env, SEALWIRE_VAULT_HOME: alice.home },
  })
  const lines = createInterface(child.stdout)[Symbol.asyncIterator]()
  expect((await lines.next()).value).toBe('ready')
  for (const signal of ['SIGHUP', 'SIGINT', 'SIGUSR2'] as const) {
    child.kill(signal)
    expect((await lines.next()).value).toBe(signal)
  }
  child.kill('SIGTERM')
  expect(await once(child, 'close')).toEqual([3, null])
})

test.skipIf(!script)('Ctrl-C ends the shell script that called run, as it would without run', async () => {
  const { alice, env } = await owner()
  const line = `sealwire vault run -- '${process.execPath}' -e 'console.log("ready"); setTimeout(() => {}, 20_000)'`
  const child = startOnTerminal(`${line}; echo went on`, {
    env: { ...env, SEALWIRE_VAULT_HOME: alice.home, SHELL: findProgram('bash') },
  })
  await once(child.stdout, 'data')
  child.stdin.write('\x03')
  const [shown, [code]] = await Promise.all([readText(child.stdout), once(child, 'close')])
  expect([shown, code]).toEqual([expect.not.stringContaining('went on'), 130])
})
