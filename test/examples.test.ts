import { spawnSync } from 'node:child_process'
import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { afterAll, expect, test } from 'vitest'
import { ROOT, temporaryFolder } from './support/programs.js'

const folder = temporaryFolder()
afterAll(folder.remove)

const run = (example: string, ...args: string[]) =>
  spawnSync(process.execPath, ['--import', 'tsx', `examples/${example}`, ...args], {
    cwd: ROOT,
    encoding: 'utf8',
    timeout: 100_000,
    env: { ...process.env, INIT_CWD: folder.path },
  })

test('the main job accepts the sample, and refuses a replay and a forgery', () => {
  const { status, stdout } = run('tool-calls/main.ts')
  expect(stdout).toMatch(
    /6 of 6 tool calls accepted\s+refused +a replay: replayed.*\nrefused +a tampered message: bad_signature/,
  )
  expect(stdout).toMatch(/backend +wasm\nrate +[1-9][\d,]* messages a second/)
  expect(status).toBe(0)
})

test("the main job takes a user's file as it was saved, and names a bad line", () => {
  writeFileSync(join(folder.path, 'calls.jsonl'), '\ufeff{"a":1}\r\n\r\n  oops\r\n {"b":"é"} \r\n')
  const { status, stdout, stderr } = run('tool-calls/main.ts', 'calls.jsonl')
  expect(stdout).toContain('accepted  {"a":1}\naccepted  {"b":"é"}\n2 of 2')
  expect([status, stderr]).toEqual([1, 'line 3 is not JSON, and is skipped\n'])
  expect(run('tool-calls/main.ts', 'missing.jsonl')).toMatchObject({
    status: 2,
    stderr: expect.stringContaining('Cannot use'),
  })
})

test('envelopes flow over raw TCP', () => {
  expect(run('tcp.ts')).toMatchObject({ status: 0, stdout: 'summarise report 7\nreplayed\n', stderr: '' })
})

test('the main job names a line that is too long for a frame, and carries the rest', () => {
  writeFileSync(join(folder.path, 'long.jsonl'), `"${'x'.repeat(17 * 2 ** 20)}"\n"${'y'.repeat(100_000)}"\n`)
  const { status, stdout, stderr } = run('tool-calls/main.ts', 'long.jsonl')
  expect([status, stderr]).toEqual([1, 'line 1 is over 1 MiB, and is skipped\n'])
  expect(stdout).toContain('1 of 1')
})
