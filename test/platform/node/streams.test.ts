import { join } from 'node:path'
import { Readable } from 'node:stream'
import { createMemoryReplayStore, generateSecret } from 'sealwire'
import {
  type ResultStream,
  createSqliteReplayStore,
  inspectStream,
  readContentStream,
  signStream,
  verifyStream,
} from 'sealwire/node'
import { describe, expect, onTestFinished, test } from 'vitest'
import { temporaryFolder } from '../../support/programs.js'

const key = { alg: 'HS256', keyId: 'k1', secret: generateSecret() } as const
const streamOf = (...chunks: (string | Uint8Array)[]) =>
  Readable.from(chunks.map((chunk) => Buffer.from(chunk)))
const receiving = () => ({ keys: [{ ...key, sender: 'planner' }], replayCache: createMemoryReplayStore() })

async function all<T>(stream: ResultStream<T>) {
  const results = []
  for await (const group of stream) results.push(...group)
  return results
}

async function signed(text: string, options: object = {}) {
  const results = await all(signStream(streamOf(text), { id: 'planner', key, raw: true, ...options }))
  return results.flatMap((result) => (result.ok ? [result.value] : []))
}

test('a bad line is refused alone, and blank lines are counted', async () => {
  const input = streamOf('{"content":"a"}\n\n{"cont', 'ent":"b","to":"x"}\n{"content":"c"}')
  expect(await all(signStream(input, { id: 'planner', key }))).toMatchObject([
    { ok: true, unit: 'line', number: 1 },
    { ok: false, unit: 'line', number: 3, code: 'malformed' },
    { ok: true, unit: 'line', number: 4 },
  ])
})

test('frames verify once, and can be inspected', async () => {
  const [one, two] = await signed('one\ntwo', { format: 'frame', recipient: 'worker' })
  expect(await all(verifyStream(streamOf(one, two, one), { ...receiving(), id: 'worker' }))).toMatchObject([
    { ok: true, unit: 'frame', value: { body: { content: 'one' } } },
    { ok: true, unit: 'frame', value: { body: { content: 'two' } } },
    { ok: false, number: 3, code: 'replayed' },
  ])
  expect(await all(verifyStream(streamOf(one), receiving()))).toMatchObject([{ code: 'wrong_recipient' }])
  expect(await all(inspectStream(streamOf(one)))).toMatchObject([
    { value: { frame: {}, envelope: { header: { recipient: 'worker' } } } },
  ])
})

test('judges a stored stream at another time', async () => {
  const [line] = await signed('one')
  const at = (atMs: number | 'any') => all(verifyStream(streamOf(line), { ...receiving(), atMs }))
  expect(await at(Date.now() + 3_600_000)).toMatchObject([{ code: 'expired' }])
  expect(await at('any')).toMatchObject([{ ok: true }])
})

test.each<[string, () => unknown]>([
  ['did you mean ttlMs?', () => signStream(streamOf(), { id: 'a', key, ttl: 5 } as any)],
  ['did you mean recipient?', () => signStream(streamOf(), { id: 'a', key, to: 'b' } as any)],
  ['format must be', () => signStream(streamOf(), { id: 'a', key, format: 'binary' as any })],
  ['did you mean atMs?', () => verifyStream(streamOf(), { ...receiving(), at: 'any' } as any)],
  ['replayCache', () => verifyStream(streamOf(), { keys: [] } as any)],
  ['did you mean formats?', () => inspectStream(streamOf(), { format: [] } as any)],
  ['did you mean maxBytes?', () => readContentStream(streamOf(), { maxSize: 5 } as any)],
  ['input must be a stream', () => inspectStream('signed.jsonl' as any)],
])('a mistake throws at set-up: %s', (message, call) => {
  expect(call).toThrow(message)
})

test('refuses a stream of text', async () => {
  await expect(all(inspectStream(Readable.from(['text'])))).rejects.toThrow('must give bytes')
})

describe.each(['memory', 'SQLite'])('a reader that stops early, on the %s store', (kind) => {
  async function setUp() {
    const folder = temporaryFolder()
    const file = createSqliteReplayStore(join(folder.path, 'replay.db'))
    onTestFinished(() => (file.close(), folder.remove()))
    const options = { ...receiving(), ...(kind === 'SQLite' && { replayCache: file }) }
    const lines = (await signed('a\nb\nc\n')).map((line) => `${line}\n`)
    const open = () => verifyStream(streamOf(lines.join('') + lines[0]), options)
    const verdicts = async () => (await all(open())).map((result) => (result.ok ? 'ok' : result.code))
    return { open, verdicts }
  }

  test('uses up the whole list that it was given', async () => {
    const { open, verdicts } = await setUp()
    for await (const results of open()) if (results.length > 0) break
    expect(await verdicts()).toEqual(['replayed', 'replayed', 'replayed', 'replayed'])
  })

  test('can give back what it has read and could not handle', async () => {
    const { open, verdicts } = await setUp()
    const stream = open()
    for await (const results of stream) {
      expect(results.map((result) => result.ok || result.code)).toEqual([true, true, true, 'replayed'])
      expect(await stream.giveBack(results.slice(2))).toEqual([])
    }
    expect(await verdicts()).toEqual(['replayed', 'replayed', 'ok', 'replayed'])
  })
})
