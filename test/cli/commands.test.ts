import { existsSync, statSync } from 'node:fs'
import { join } from 'node:path'
import { createSender, generateSecret } from 'sealwire'
import { cborFormat } from 'sealwire/cbor'
import { encodeFrame } from 'sealwire/frame'
import { openAuditLog } from 'sealwire/node'
import { describe, expect, test } from 'vitest'
import { jsonLines, workspace } from './workspace.js'

const { cwd, sealwire, write, read } = workspace()

describe('sealwire', () => {
  test.each([
    '',
    'keygen',
    'sign',
    'verify',
    'inspect',
    'canonicalize',
    'dictionary train',
    'audit',
    'audit verify',
  ])('%s --help has an example', async (command) => {
    const { code, stdout } = await sealwire(`${command} --help`)
    expect(code).toBe(0)
    expect(stdout.split('Example:')[1]).toContain(`sealwire ${command}`)
  })

  test.each([
    ['', 'Usage:'],
    ['constructor', 'no such command'],
    ['keygen', 'An argument is missing'],
    ['keygen a hunter2', 'Too many arguments'],
    ['keygen --secret=hunter2 a', "Unknown option '--secret'"],
    ['keygen --alg hunter2 a', 'ED25519, HS256'],
    ['keygen --id a --id b a', 'more than once'],
    ['sign --key hunter2', 'Cannot read the key file: no such file'],
    ['audit', 'Name a subcommand: verify'],
    ['dictionary train', '--out FILE is required'],
    ['inspect missing.jsonl', 'Cannot read missing.jsonl: no such file'],
  ])('exits with 2 on "%s", without repeating a secret', async (line, message) => {
    const { code, stdout, stderr } = await sealwire(line)
    expect({ code, stdout }).toEqual({ code: 2, stdout: '' })
    expect(stderr).toContain(message)
    expect(stderr).not.toMatch(/hunter2|\n\s+at /)
  })

  test('gives its version', async () => {
    expect((await sealwire('--version')).stdout).toMatch(/^\d+\.\d+\.\d+/)
  })
})

describe('keygen', () => {
  test('writes files for their owner alone, and prints no secret', async () => {
    const { stdout } = await sealwire('keygen --json --key-id k7 planner')
    const { privateKey, ...publicPart } = JSON.parse(read('planner.key'))
    expect(JSON.parse(read('planner.pub'))).toEqual(publicPart)
    expect(JSON.parse(stdout)).toMatchObject({
      sender: 'planner',
      keyId: 'k7',
      publicKey: publicPart.publicKey,
    })
    expect(stdout).not.toContain(privateKey)
    for (const name of ['planner.key', 'planner.pub'])
      expect(statSync(join(cwd, name)).mode & 0o777).toBe(0o600)
  })

  test('overwrites nothing, and leaves no half of a pair', async () => {
    write('old.pub', 'mine')
    expect(await sealwire('keygen old')).toMatchObject({ code: 2, stderr: expect.stringContaining('exists') })
    expect([read('old.pub'), existsSync(join(cwd, 'old.key'))]).toEqual(['mine', false])
  })
})

describe('inspect', () => {
  const key = { alg: 'HS256', keyId: 'k1', secret: generateSecret() } as const
  const sender = (format: any) => createSender({ id: 'planner', key, format, now: () => 1_800_000_000_000 })
  const message = { intent: 'TASK', content: 'go\u001b[2J\u009b\u202e\n  sender  "root"' } as const

  test.each(['json', 'compact', 'binary', 'frame', cborFormat])(
    'shows format %# as harmless text',
    async (format) => {
      const { code, stdout } = await sealwire('inspect', await sender(format).sign(message))
      expect(code).toBe(0)
      expect(stdout).toMatch(/^\w+ 1: UNVERIFIED/)
      expect(stdout).toMatch(/^[ -~\n]+$/)
      expect(stdout.match(/^ {2}sender +(.*)/gm)).toEqual([expect.stringContaining('"planner"')])
      expect(stdout).toContain('2027-01-15T08:01:00.000Z')
    },
  )

  test("shows a batch's messages and a frame that holds no envelope, and reports a cut frame", async () => {
    const batch = await sender('frame').signBatch([message, message])
    const input = Buffer.concat([batch, encodeFrame(9, Uint8Array.of(1, 255)), batch.subarray(0, 30)])
    const { code, stdout } = await sealwire('inspect --json', input)
    expect(code).toBe(1)
    expect(jsonLines(stdout)).toMatchObject([
      { verified: false, number: 1, batch: { index: 0 }, envelope: { body: message } },
      { verified: false, number: 1, batch: { index: 1 }, envelope: { signature: { keyId: 'k1' } } },
      { verified: false, number: 2, frame: { type: 9, payloadHex: '01ff' } },
      { ok: false, frame: 3, code: 'malformed' },
    ])
  })
})

describe('canonicalize', () => {
  test('writes exactly the canonical bytes', async () => {
    expect(await sealwire('canonicalize', '\ufeff{\r\n "b": 1.0, "a": "\\u00e9"\r\n}\r\n')).toMatchObject({
      code: 0,
      stdout: '{"a":"é","b":1}',
    })
  })

  test('names the line of a fault, and with --lines goes on', async () => {
    const stderr = expect.stringMatching(/^line 2: .*\(duplicate_key\)\n$/)
    expect(await sealwire('canonicalize', '{"a":1,\n"a":2}')).toMatchObject({ code: 1, stdout: '', stderr })
    expect(await sealwire('canonicalize --lines', '[ 1e2 ]\n{"a":1,"a":2}\n\n true')).toMatchObject({
      code: 1,
      stdout: '[100]\ntrue\n',
      stderr,
    })
  })
})

test('dictionary train makes a file with which frames shrink and verify', async () => {
  const contents = Array.from(
    { length: 50 },
    (_, id) => `{"tool":"web_search","query":"quarterly report ${id}"}`,
  )
  write('calls.jsonl', contents.map((content) => JSON.stringify({ content })).join('\n'))
  await sealwire('keygen --alg HS256 caller')
  const trained = JSON.parse((await sealwire('dictionary train --json --out calls.dict calls.jsonl')).stdout)
  expect(trained.messages).toBe(50)
  const sign = 'sign --key caller.key --format frame calls.jsonl'
  const [plain, { bytes }] = await Promise.all([sealwire(sign), sealwire(`${sign} --dictionary calls.dict`)])
  expect(bytes.length).toBeLessThan(plain.bytes.length)

  const verify = 'verify --key caller.key --raw'
  expect((await sealwire(`${verify} --dictionary calls.dict`, bytes)).stdout).toBe(`${contents.join('\n')}\n`)
  expect((await sealwire(verify, bytes)).stderr).toContain('dictionary_mismatch')
  for (const [change, message] of [
    [{ id: 1 }, 'damaged'],
    [{ sealwireDictionary: 2 }, 'upgrade'],
  ] as const) {
    write('other.dict', JSON.stringify({ ...JSON.parse(read('calls.dict')), ...change }))
    expect((await sealwire(`${verify} --dictionary other.dict`, bytes)).stderr).toContain(message)
  }
})

test('audit verify names the first bad line, and a cut tail against a head', async () => {
  await sealwire('keygen gateway')
  const log = await openAuditLog(join(cwd, 'audit.jsonl'), JSON.parse(read('gateway.key')).privateKey)
  for (const sender of ['a', 'b', 'c']) await log.log({ type: 'verify-ok', sender })
  const head = `3:${(await log.close()).hash}`
  const verify = 'audit verify --key gateway.pub'
  const text = read('audit.jsonl')

  expect(await sealwire(`${verify} audit.jsonl`)).toMatchObject({
    code: 0,
    stdout: expect.stringContaining(head),
  })
  expect(await sealwire(`${verify} -`, text.replace('"b"', '"x"'))).toMatchObject({
    code: 1,
    stdout: expect.stringMatching(/^line 2: .*bad-signature/),
  })
  const cut = await sealwire(`${verify} --json --head ${head} -`, text.replace(/.*\n$/, ''))
  expect([cut.code, JSON.parse(cut.stdout)]).toMatchObject([1, { brokenAt: 2, reason: 'truncated' }])
})
