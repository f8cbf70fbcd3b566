import { rmSync } from 'node:fs'
import { join } from 'node:path'
import type { AuditEvent } from 'sealwire/audit'
import { openAuditLog } from 'sealwire/node'
import { expect, test } from 'vitest'
import { jsonLines, workspace } from './workspace.js'

const { cwd, sealwire, write, read } = workspace()
await sealwire('keygen gateway')

/** Writes one entry an hour, each in a file of its own. */
async function writeLog(name: string): Promise<void> {
  let hour = 0
  const now = () => Date.UTC(2027, 0, 31, hour++)
  const { privateKey } = JSON.parse(read('gateway.key'))
  const log = await openAuditLog(join(cwd, name), privateKey, { now, rotateBytes: 1 })
  const start = async (event: Partial<AuditEvent>) =>
    (await log.log({ type: 'call-started', keyId: 'k1', method: 'POST', ...event })).id
  const first = await start({ sender: 'ann', path: '/pay' })
  const second = await start({ sender: 'bob', method: 'tools/call', path: 'search' })
  await log.log({ type: 'call-ended', callId: first, responseStatus: 201 })
  await log.log({ type: 'call-ended', callId: second, isError: true })
  await log.log({ type: 'sender-denied', sender: 'bob', failReason: 'denied' })
  await start({ sender: 'ann', path: '/a 200\n\u001b[2J\u009b' })
  await log.close()
}

await writeLog('calls.jsonl')
const query = (flags: string) => sealwire(`audit query --key gateway.pub ${flags}`)
const LINES = [
  '2027-01-31T00:00:00.000Z ann k1 POST /pay 201\n',
  '2027-01-31T01:00:00.000Z bob k1 tools/call search error\n',
  '2027-01-31T04:00:00.000Z bob - - - sender-denied denied\n',
  '2027-01-31T05:00:00.000Z ann k1 POST "/a 200\\n\\u001b[2J\\u009b" outcome-unknown\n',
]

test.each([
  ['', [0, 1, 2, 3]],
  ['--sender bob', [1, 2]],
  ['--target /pay', [0]],
  ['--since 2027-01-31T02:00+01:00 --until 2027-01-31T02:00Z', [1]],
  ['--since 2027-01-31T02:00+0100 --until 2027-01-31T02:00Z', [1]],
  ['--until 2027-01-31', []],
])('audit query %s lists calls with their outcomes', async (flags, indexes) => {
  const stdout = indexes.map((index) => LINES[index]).join('')
  expect(await query(`${flags} calls.jsonl`)).toMatchObject({ code: 0, stdout, stderr: '' })
})

test('audit query --json gives the entries', async () => {
  const { stdout } = await query('--json --target search calls.jsonl')
  expect(jsonLines(stdout)).toMatchObject([{ sender: 'bob', keyId: 'k1', outcome: { isError: true } }])
})

test.each(['yesterday', '2027-02-30', '2027-01-31T09:30', '2027-01-31 --until 2027-01-30'])(
  'audit query refuses the time %s',
  async (time) => {
    const { code, stderr } = await query(`--since ${time} calls.jsonl`)
    expect([code, stderr]).toEqual([2, expect.stringContaining('--since must be')])
  },
)

test('audit query shows nothing of an edited entry, or of what follows it', async () => {
  await writeLog('edited.jsonl')
  write('edited.jsonl.part-000005', read('edited.jsonl.part-000005').replace('bob', 'eve'))
  expect(await query('edited.jsonl')).toMatchObject({
    code: 1,
    stdout: LINES[0]! + LINES[1],
    stderr: expect.stringMatching(/part-000005, line 2: entry 5 .*bad-signature/),
  })
})

test('audit verify names a missing file, and can start after it', async () => {
  await writeLog('pruned.jsonl')
  const verify = (flags: string) => sealwire(`audit verify --key gateway.pub ${flags}`)
  const head = /^head (.*)/m.exec((await verify('pruned.jsonl.part-000002')).stdout)![1]
  rmSync(join(cwd, 'pruned.jsonl.part-000002'))
  expect(await verify('pruned.jsonl')).toMatchObject({
    code: 1,
    stdout: expect.stringContaining('part-000002 is missing'),
  })
  expect(await verify(`--from ${head} pruned.jsonl`)).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(/^4 entries verified/),
  })
})
