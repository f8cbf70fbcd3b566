import { spawn } from 'node:child_process'
import { once } from 'node:events'
import {
  appendFileSync,
  readFileSync,
  renameSync,
  rmSync,
  statSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs'
import { join } from 'node:path'
import { createInterface } from 'node:readline'
import { generateKeyPair } from 'sealwire'
import { auditEntryHash } from 'sealwire/audit'
import { openAuditLog, queryAuditFile, verifyAuditFile } from 'sealwire/node'
import { afterAll, beforeEach, expect, onTestFinished, test } from 'vitest'
import { FULL_EVENT, privateKey, publicKey, sampleLog } from '../../protocols/audit/helpers.js'
import { ROOT, temporaryFolder } from '../../support/programs.js'

const folder = temporaryFolder()
afterAll(folder.remove)
let path: string
beforeEach(({ task }) => void (path = join(folder.path, `${task.id}.jsonl`)))

const { lines } = await sampleLog(3)
const text = `${lines.join('\n')}\n`

async function appendOne() {
  const log = await openAuditLog(path, privateKey)
  await log.log(FULL_EVENT)
  return log.close()
}

/** Runs `body` in another process, with `open()` at hand, and gives the lines that it prints. */
function startWriter(body: string, shellPrefix = '') {
  const code = `import { openAuditLog } from 'sealwire/node'
    const open = () => openAuditLog(process.env.LOG, process.env.KEY, { onError() {} }); ${body}`
  const child = spawn(
    'sh',
    ['-c', `${shellPrefix} exec "$0" --input-type=module -e "$1"`, process.execPath, code],
    {
      cwd: ROOT,
      env: { ...process.env, LOG: path, KEY: privateKey },
      stdio: ['pipe', 'pipe', 'inherit'],
    },
  )
  onTestFinished(() => void child.kill('SIGKILL'))
  return { child, exit: once(child, 'close'), printed: createInterface(child.stdout)[Symbol.asyncIterator]() }
}

test('writes an entry before acknowledging it, and carries on after reopening', async () => {
  const log = await openAuditLog(path, privateKey)
  expect(await log.query()).toEqual([])
  const entry = await log.log(FULL_EVENT)
  expect(readFileSync(path, 'utf8')).toBe(`${JSON.stringify(entry)}\n`)
  expect(statSync(path).mode & 0o777).toBe(0o600)
  expect(await log.query()).toEqual([entry])
  await log.close()
  const head = await appendOne()
  expect(await verifyAuditFile(path, publicKey, { head })).toMatchObject({ ok: true, length: 2 })
  expect(await queryAuditFile(path, { sender: 'planner' })).toHaveLength(2)
})

test('loses no acknowledged entry to kill -9, which also frees the lock', async () => {
  const { child, exit, printed } = startWriter(`const log = await open()
    for (let lane = 0; lane < 20; lane++)
      (async () => { for (;;) console.log(JSON.stringify(await log.log({ type: 'verify-ok' }))) })()`)
  let acknowledged = ''
  for (let count = 0; count < 500; count++) acknowledged = (await printed.next()).value
  await expect(openAuditLog(path, privateKey)).rejects.toMatchObject({ code: 'audit_locked' })
  child.kill('SIGKILL')
  await exit
  await appendOne()
  const head = { length: 500, hash: auditEntryHash(JSON.parse(acknowledged)) }
  expect(await verifyAuditFile(path, publicKey, { head })).toMatchObject({ ok: true })
})

test('lets exactly one of several racing processes write', async () => {
  const writers = Array.from({ length: 4 }, () =>
    startWriter(`console.log('ready')
      process.stdin.once('data', async () =>
        console.log(await open().then((log) => (globalThis.log = log) && 'won', (error) => error.code)))`),
  )
  await Promise.all(writers.map(({ printed }) => printed.next()))
  for (const { child } of writers) child.stdin.write('go')
  const outcomes = await Promise.all(writers.map(async ({ printed }) => (await printed.next()).value))
  expect(outcomes.sort()).toEqual(['audit_locked', 'audit_locked', 'audit_locked', 'won'])
})

test('refuses a second writer in the same process, also through a link, and stays locked', async () => {
  const log = await openAuditLog(path, privateKey)
  symlinkSync(path, `${path}.link`)
  for (const name of [path, `${path}.link`])
    await expect(openAuditLog(name, privateKey)).rejects.toMatchObject({ code: 'audit_locked' })
  const { printed } = startWriter(`console.log(await open().catch((error) => error.code))`)
  expect((await printed.next()).value).toBe('audit_locked')
  await log.close()
})

test.each([
  ['one byte', '{', 3],
  ['half an entry', lines[0].slice(0, 150), 3],
  ['half a character', Buffer.from(lines[0].slice(0, lines[0].indexOf('🙂') + 2)).subarray(0, -1), 3],
  ['zeros', `{"id":"au${'\0'.repeat(500)}`, 3],
])('recovers from a torn last line of %s', async (_, tail, kept) => {
  writeFileSync(path, text)
  appendFileSync(path, tail)
  expect(await verifyAuditFile(path, publicKey)).toMatchObject({ brokenAt: kept, reason: 'malformed-entry' })
  await appendOne()
  expect(await verifyAuditFile(path, publicKey)).toMatchObject({ ok: true, length: kept + 1 })
})

test.each([
  ['no last line feed', text.trimEnd()],
  ['a byte order mark, CRLF and blank lines', `\ufeff${text.replaceAll('\n', '\r\n\r\n')}`],
])('keeps every entry of a file with %s', async (_, saved) => {
  writeFileSync(path, saved)
  expect(await appendOne()).toMatchObject({ length: 4 })
  expect(await verifyAuditFile(path, publicKey)).toMatchObject({ ok: true, length: 4 })
})

test('acknowledges nothing that the disk did not take, and recovers on reopening', async () => {
  const { printed, exit } = startWriter(
    `const log = await open(); let count = 0
    try { for (;;) await log.log({ type: 'verify-ok' }), count++ } catch (error) { console.log(count, error.code) }`,
    'ulimit -f 8;',
  )
  const [count, code] = (await printed.next()).value.split(' ')
  await exit
  expect(code).toBe('store_unavailable')
  expect(await appendOne()).toMatchObject({ length: Number(count) + 1 })
  expect(await verifyAuditFile(path, publicKey)).toMatchObject({ ok: true })
})

test.each([
  ['another kind of file', 'notes without a line feed', 'audit_damaged'],
  ['a binary file', '\0\0\0\u0001data', 'audit_damaged'],
  ['a damaged last entry', `${text}{"id":"audit-1"}\n`, 'audit_damaged'],
  ['an edited last entry', `${text.replace('msg-2', 'msg-9')}{"id"`, 'invalid_key'],
  ['a later version', '{"sealwireAudit":3}\n', 'unsupported_store'],
  ['a damaged header', `{"sealwireAudit":2}\n${text}`, 'audit_damaged'],
])('refuses %s, and leaves it as it is', async (_, content, code) => {
  writeFileSync(path, content)
  for (let attempt = 0; attempt < 2; attempt++)
    await expect(openAuditLog(path, privateKey)).rejects.toMatchObject({ code })
  expect(readFileSync(path, 'utf8')).toBe(content)
})

test('refuses another key, a missing folder and a missing file', async () => {
  await appendOne()
  const other = await generateKeyPair()
  await expect(openAuditLog(path, other.privateKey)).rejects.toThrow(/a new key needs a new file/)
  await expect(openAuditLog(join(path, 'x'), privateKey)).rejects.toMatchObject({ code: 'store_unavailable' })
  await expect(verifyAuditFile(`${path}x`, publicKey)).rejects.toMatchObject({ code: 'store_unavailable' })
})

test.each([
  ['emptied', () => writeFileSync(path, '')],
  ['removed', () => rmSync(path)],
])('stops when its file is %s under it', async (_, meddle) => {
  const log = await openAuditLog(path, privateKey, { onError() {} })
  await log.log(FULL_EVENT)
  meddle()
  await expect(log.log(FULL_EVENT)).rejects.toMatchObject({ code: 'audit_damaged' })
  await expect(log.close()).rejects.toMatchObject({ code: 'audit_damaged' })
})

test('names an endless line without holding it, and a later version', async () => {
  writeFileSync(path, `${lines[0]}\n${' '.repeat(1_000_000)}${lines[1]}\n`)
  expect(await verifyAuditFile(path, publicKey)).toMatchObject({ line: 2, reason: 'malformed-entry' })
  await expect(queryAuditFile(path)).rejects.toMatchObject({ code: 'audit_damaged' })
  for (const start of ['', '\ufeff\r\n\n']) {
    writeFileSync(path, `${start}{"sealwireAudit":3}\n`)
    await expect(verifyAuditFile(path, publicKey)).rejects.toThrow(/version 3.*upgrade/)
  }
})

test('a log whose file was moved aside goes on writing, and does not read the file in its place', async () => {
  const log = await openAuditLog(path, privateKey)
  await log.log(FULL_EVENT)
  renameSync(path, `${path}.1`)
  await expect(log.query()).rejects.toMatchObject({ code: 'store_unavailable' })
  writeFileSync(path, '')
  await log.log(FULL_EVENT)
  await expect(log.query()).rejects.toMatchObject({ code: 'audit_damaged' })
  const head = await log.close()
  expect(await verifyAuditFile(`${path}.1`, publicKey, { head })).toMatchObject({ ok: true, length: 2 })
})

test('a head passed in place of the options is refused, since a cut tail would pass', async () => {
  const head = await appendOne()
  writeFileSync(path, '')
  await expect(verifyAuditFile(path, publicKey, head as any)).rejects.toThrow('{ head }')
})
