// Which messages `sealwire verify` uses up.
import { spawn } from 'node:child_process'
import { randomUUID } from 'node:crypto'
import { once } from 'node:events'
import { existsSync } from 'node:fs'
import { join } from 'node:path'
import { text } from 'node:stream/consumers'
import { createReceiver, createSender } from 'sealwire'
import { defineBinding } from 'sealwire/binding'
import { createSqliteReplayStore } from 'sealwire/node'
import { createQueueConsumer, signQueueMessage } from 'sealwire/queue'
import { beforeAll, describe, expect, onTestFinished, test } from 'vitest'
import { CLI } from '../support/cli.js'
import { jsonLines, workspace } from './workspace.js'

const { cwd, sealwire, write, read } = workspace()
beforeAll(() => sealwire('keygen --alg HS256 planner'))

const VERIFY = 'verify --key planner.key --id worker'
const key = () => JSON.parse(read('planner.key'))
const senderWith = (options = {}) =>
  createSender({ id: 'planner', key: key(), format: 'json', ttlMs: 600_000, ...options })
const task = (content: string) => ({ recipient: 'worker', intent: 'TASK', content }) as const
const numbers = (count: number) => Array.from({ length: count }, (_, index) => `${index}`.padStart(99, '0'))

/** Gives the arguments that verify this input against a new database. */
function verifying(input: string | Uint8Array) {
  const name = randomUUID()
  write(name, input)
  return `${VERIFY} --raw --replay-db ${name}.db ${name}`
}

async function signLines(contents: string[]) {
  const sender = senderWith()
  return (await Promise.all(contents.map((content) => sender.sign(task(content))))).join('\n')
}

/** Runs a shell script, in which `"$@"` is the command. */
async function inShell(script: string, line: string) {
  const child = spawn('sh', ['-c', script, 'sh', process.execPath, CLI, ...line.split(' ')], { cwd })
  const [stdout, stderr, [code]] = await Promise.all([
    text(child.stdout),
    text(child.stderr),
    once(child, 'close'),
  ])
  return { code, stdout, stderr }
}

describe.skipIf(!existsSync('/dev/full'))('output that fails', () => {
  test.each(['lines', 'a signed batch'])('uses up none of %s', async (kind) => {
    const batch = () => senderWith().signBatch(['a', 'b'].map(task), { recipient: 'worker' })
    const line = verifying(kind === 'lines' ? await signLines(['a', 'b']) : await batch())
    expect(await inShell('"$@" >/dev/full', line)).toMatchObject({
      code: 2,
      stderr: expect.stringContaining('ENOSPC'),
    })
    expect(await sealwire(line)).toMatchObject({ code: 0, stdout: 'a\nb\n' })
    expect(await sealwire(line)).toMatchObject({ code: 1, stdout: '' })
  })

  /** A file with room for 250 more bytes: two lines and a half. */
  async function nearlyFull(line: string) {
    write('out', Buffer.alloc(2048 * 512 - 250))
    const { stderr } = await inShell('trap "" XFSZ; ulimit -f 2048; "$@" >>out', line)
    return { stderr, written: read('out').replaceAll('\0', '').split('\n').slice(0, -1) }
  }

  test('part of the way uses up exactly the lines that were written', async () => {
    const line = verifying(await signLines(numbers(10)))
    expect((await nearlyFull(line)).written).toEqual(numbers(2))
    expect((await sealwire(line)).stdout.trim().split('\n')).toEqual(numbers(10).slice(2))
  })

  test('within a signed batch writes nothing twice, and says what is lost', async () => {
    const line = verifying(await senderWith().signBatch(numbers(10).map(task), { recipient: 'worker' }))
    expect((await nearlyFull(line)).stderr).toContain('8 unwritten messages stay used up')
    expect((await sealwire(line)).stdout).toBe('')
  })

  test('is not the same as a slow reader, who gets every line', async () => {
    const line = verifying(await signLines(numbers(3000)))
    expect((await inShell('"$@" | (sleep 2; cat)', line)).stdout).toBe(`${numbers(3000).join('\n')}\n`)
  })
})

test('a repeat within one run is a replay', async () => {
  const wire = await signLines(['a'])
  const { stdout, stderr } = await sealwire(verifying(`${wire}\n${wire}`))
  expect([stdout, stderr]).toEqual(['a\n', expect.stringMatching(/line 2: .*\(replayed\)/)])
})

describe('--queue', () => {
  const job = (topic?: string, options = {}) =>
    signQueueMessage(senderWith(options), { recipient: 'worker', content: 'job', topic })

  test('reads expired dead letters of any topic, and the refusal without it names it', async () => {
    const past = { now: () => Date.now() - 3 * 86_400_000 }
    const input = `${await job(undefined, past)}\n${await job('mail', past)}`
    expect(await sealwire(`${VERIFY} --at any`, input)).toMatchObject({
      code: 1,
      stdout: '',
      stderr: expect.stringContaining('read it with --queue (wrong_capability)'),
    })
    const { code, stdout } = await sealwire(`${VERIFY} --at any --queue`, input)
    expect([code, ...jsonLines(stdout).map(({ body }) => body.capability)]).toEqual([
      0,
      'sealwire:queue',
      'sealwire:queue:mail',
    ])
  })

  test('takes nothing but genuine jobs', async () => {
    const other = await defineBinding({ name: 'queue.other' }).sign(senderWith(), task('a'))
    const input = [
      await signLines(['a']),
      other,
      `${await job('mail')}`.replace('queue:mail', 'queue:post'),
    ].join('\n')
    const { stdout } = await sealwire(`${VERIFY} --queue --json`, input)
    expect(jsonLines(stdout).map(({ code }) => code)).toEqual([
      'wrong_capability',
      'wrong_capability',
      'bad_signature',
    ])
  })

  test('leaves the job for a consumer that shares the store', async () => {
    const [wire, line] = [await job(), `${VERIFY} --queue --replay-db jobs.db`]
    expect([(await sealwire(line, wire)).code, (await sealwire(line, wire)).code]).toEqual([0, 1])
    const replayCache = createSqliteReplayStore(join(cwd, 'jobs.db'))
    onTestFinished(() => replayCache.close())
    const receiver = createReceiver({ id: 'worker', keys: [key()], replayCache })
    expect(await createQueueConsumer(receiver, { onMessage() {}, onDeadLetter() {} })(wire)).toMatchObject({
      status: 'handled',
    })
  })
})
