import { once } from 'node:events'
import { createInterface } from 'node:readline'
import { text as readText } from 'node:stream/consumers'
import { createMemoryReplayStore, createReceiver, createSender } from 'sealwire'
import { beforeAll, describe, expect, onTestFinished, test } from 'vitest'
import { startCli } from '../support/cli.js'
import { script, startOnTerminal } from './terminal-program.js'
import { jsonLines, workspace } from './workspace.js'

const { cwd, sealwire, write, read } = workspace()
beforeAll(() => Promise.all([sealwire('keygen planner'), sealwire('keygen --alg HS256 shared')]))

const SIGN = 'sign --key planner.key --to worker'
const VERIFY = 'verify --key planner.pub --id worker'
const senderAt = (now: () => number, format: any = 'json') =>
  createSender({ id: 'planner', key: JSON.parse(read('planner.key')), format, now })
const message = { recipient: 'worker', intent: 'TASK', content: 'go' } as const
const verdicts = (stdout: string) => jsonLines(stdout).map((result) => result.code ?? 'ok')

test.each(['json', 'compact', 'frame'])('carries many lines through %s unchanged', async (format) => {
  const input = Array.from({ length: 3000 }, (_, index) => `line ${index} "é🙂"\t\\\n`).join('')
  const { bytes } = await sealwire(`sign --key shared.key --raw --format ${format}`, input)
  expect(await sealwire('verify --key shared.key --raw', bytes)).toMatchObject({
    code: 0,
    stdout: input,
    stderr: '3000 accepted, 0 refused\n',
  })
})

test("signs what the library accepts, with a line's own fields first", async () => {
  const line = { content: 'a\nb', intent: 'RESULT', recipient: 'other', ttlMs: 90_000, correlationId: 'c1' }
  const { stdout } = await sealwire(SIGN, JSON.stringify(line, undefined, 2))
  const keys = [JSON.parse(read('planner.pub'))]
  const receiver = createReceiver({ id: 'other', keys, replayCache: createMemoryReplayStore() })
  expect(await receiver.receive(stdout)).toMatchObject({
    envelope: { header: { ttlMs: 90_000 }, body: { content: 'a\nb', intent: 'RESULT', correlationId: 'c1' } },
  })
})

test('sign reports each bad line by number, and goes on', async () => {
  const bad = [
    '{"content":',
    '{"tool":"search"}',
    '{"content":"x","recipeint":"worker"}',
    '{"content":"x","intent":"SHOUT"}',
    '{"content":"\\ud800"}',
    '{"content":"x","capability":"sealwire:http"}',
    '{"content":"\xff"}',
    `{"content":"${'x'.repeat(2000)}"}`,
    `{"content":"${'x'.repeat(900)}"}`,
  ]
  const input = Buffer.from(
    ['\xef\xbb\xbf{"content":"a"}', '', ...bad, ' {"content":"b"} '].join('\r\n'),
    'latin1',
  )
  const { code, stdout, stderr } = await sealwire(`${SIGN} --max-bytes 1000`, input)
  expect(code).toBe(1)
  expect(jsonLines(stdout).map(({ body }) => body.content)).toEqual(['a', 'b'])
  expect(stderr.match(/^line \d+/gm)).toEqual(bad.map((_, index) => `line ${index + 3}`))
})

test('verify refuses forgeries, replays, strangers and junk by number, and shows none of them', async () => {
  const sender = senderAt(Date.now)
  const [first, second, third] = (await Promise.all([1, 2, 3].map(() => sender.sign(message)))) as any[]
  const misdirected = await sender.sign({ ...message, recipient: 'other' })
  const input = [
    first,
    first,
    second.replace('"go"', '"stop"'),
    'junk',
    second.replace('planner', 'x'),
    misdirected,
  ]
  write('mixed.jsonl', [...input, `[${second},${third}]`].join('\n'))
  const codes = ['ok', 'replayed', 'bad_signature', 'malformed', 'unknown_key', 'wrong_recipient', 'ok', 'ok']
  const json = await sealwire(`${VERIFY} --json mixed.jsonl`)
  expect([json.code, verdicts(json.stdout)]).toEqual([1, codes])
  expect(jsonLines(json.stdout).map(({ line }) => line)).toEqual([1, 2, 3, 4, 5, 6, 7, 7])
  const plain = await sealwire(`${VERIFY} mixed.jsonl`)
  expect(plain.stdout).toBe(`${first}\n${second}\n${third}\n`)
  expect(plain.stderr).toMatch(/^line 3: .*\(bad_signature\)$/m)
})

test('verify goes on after a damaged frame, opens batches, and says where frames end', async () => {
  const sender = senderAt(Date.now, 'frame')
  const damaged = (await sender.sign(message)) as Uint8Array
  damaged[20] ^= 1
  const batch = await sender.signBatch([message, message], { recipient: 'worker' })
  const { stdout } = await sealwire(
    `${VERIFY} --json`,
    Buffer.concat([damaged, batch, Buffer.alloc(40, 'x')]),
  )
  expect(jsonLines(stdout)).toMatchObject([
    { frame: 1, code: 'malformed' },
    { frame: 2, ok: true },
    { frame: 2, ok: true },
    { frame: 3, message: expect.stringContaining('No frame starts here') },
  ])
})

test('verify passes nothing addressed without --id, and no empty input', async () => {
  const wire = await senderAt(Date.now).sign(message)
  expect(await sealwire('verify --key planner.pub', wire)).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('--id'),
  })
  expect((await sealwire(VERIFY, '\n')).code).toBe(1)
})

test('verify trusts each of several keys for its own sender alone', async () => {
  const signed = await Promise.all(
    [SIGN, 'sign --key shared.key', 'sign --key shared.key --id planner'].map((line) =>
      sealwire(`${line} --raw`, 'x'),
    ),
  )
  const { stdout } = await sealwire(
    `${VERIFY} --key shared.key --json`,
    signed.map((run) => run.stdout).join(''),
  )
  expect(verdicts(stdout)).toEqual(['ok', 'ok', 'unknown_key'])
})

test('--at judges a stored file at a time, or at any, and still finds replays', async () => {
  const [old, older] = await Promise.all(
    ['2020-06-01T12:00Z', '2019-01-01T00:00Z'].map((time) => senderAt(() => Date.parse(time)).sign(message)),
  )
  const judged = async (at: string) =>
    verdicts((await sealwire(`${VERIFY} --json ${at}`, [older, old, older].join('\n'))).stdout)
  expect(await judged('')).toEqual(['expired', 'expired', 'expired'])
  expect(await judged('--at 2020-06-01T14:00:30+02:00')).toEqual(['expired', 'ok', 'expired'])
  expect(await judged('--at 1546300800000')).toEqual(['ok', 'clock_skew', 'replayed'])
  expect(await judged('--at any')).toEqual(['ok', 'ok', 'replayed'])
  for (const wrong of ['1546300800', '2020-06-01T12:00', '2020-02-30T12:00Z', 'any --replay-db seen.db'])
    expect((await sealwire(`${VERIFY} --at ${wrong}`, old)).code).toBe(2)
})

test('--replay-db remembers between runs', async () => {
  const { stdout: signed } = await sealwire(`${SIGN} --raw --ttl-ms 600000`, 'a\nb\n')
  const verify = async (input: string) =>
    verdicts((await sealwire(`${VERIFY} --json --replay-db seen.db`, input)).stdout)
  const [first] = signed.split('\n')
  expect(await verify(`${first}\n${first}`)).toEqual(['ok', 'replayed'])
  expect(await verify(signed)).toEqual(['replayed', 'ok'])
})

test.each([
  ['save it as UTF-8', Buffer.from('\ufeffa\nb\n', 'utf16le')],
  ['CR alone', 'a\rb\r'],
])('signs nothing of a file that it would misread: %s', async (cause, input) => {
  expect(await sealwire(`${SIGN} --raw`, input)).toMatchObject({
    code: 2,
    stdout: '',
    stderr: expect.stringContaining(cause),
  })
})

test('answers each line while the input is open, and stops quietly when its reader leaves', async () => {
  const child = startCli(`${SIGN} --raw`.split(' '), { cwd })
  onTestFinished(() => void child.kill())
  const errors = readText(child.stderr)
  child.stdin.write('a\n')
  const [line] = await once(createInterface(child.stdout), 'line')
  expect(JSON.parse(line).body.content).toBe('a')
  await once(child.stdout.destroy(), 'close')
  child.stdin.write('b\n')
  expect(await once(child, 'exit')).toEqual([2, null])
  expect(await errors).toBe('')
})

describe.skipIf(!script)('on a terminal', () => {
  const onTerminal = (command: string) => readText(startOnTerminal(command, { cwd }).stdout)

  test('long input shows progress, which is then erased', async () => {
    const feed = '(while [ ! -s slow.out ]; do echo a; sleep 0.1; done; sleep 0.7; echo b)'
    const shown = await onTerminal(`${feed} | sealwire ${SIGN} --raw > slow.out`)
    expect(shown).toMatch(/signing: [\d.]+ MB/)
    expect(shown.endsWith('\r\u001b[K')).toBe(true)
  })

  test('verified content cannot drive it', async () => {
    write('escape.jsonl', await senderAt(Date.now).sign({ ...message, content: '\u001b[2J' }))
    expect(await onTerminal(`sealwire ${VERIFY} --raw escape.jsonl`)).toMatch(/^\\u001b\[2J/)
  })
})
