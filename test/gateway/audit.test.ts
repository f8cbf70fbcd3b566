import { execFileSync, spawn } from 'node:child_process'
import { once } from 'node:events'
import { readFileSync, readdirSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { createInterface } from 'node:readline'
import type { AuditRecord } from 'sealwire/audit'
import { createKeyFiles, queryAuditCalls } from 'sealwire/node'
import { afterAll, afterEach, beforeEach, describe, expect, onTestFinished, test, vi } from 'vitest'
import { type CallAuditOptions, openCallAudit } from '../../src/gateway/audit.js'
import { AuditFileStore } from '../../src/platform/node/audit-file-store.js'
import { ROOT, findProgram, temporaryFolder } from '../support/programs.js'

const folder = temporaryFolder()
afterAll(folder.remove)
await createKeyFiles(join(folder.path, 'gateway'))
const key = { file: join(folder.path, 'gateway.key') }
const { publicKey } = JSON.parse(readFileSync(join(folder.path, 'gateway.pub'), 'utf8'))
const CALL = { sender: 'planner', keyId: 'k1', method: 'POST', target: '/pay', messageId: 'm1' }

let file: string
const onError = vi.fn()
beforeEach(({ task }) => {
  file = join(folder.path, `${task.id}.jsonl`)
  onError.mockClear()
})
afterEach(() => void vi.useRealTimers().restoreAllMocks())

const open = (options?: Partial<CallAuditOptions>) => openCallAudit({ file, key, onError, ...options })

async function verifiedRecords(): Promise<AuditRecord[]> {
  const records: AuditRecord[] = []
  const result = await queryAuditCalls(file, publicKey, { onRecord: (record) => records.push(record) })
  expect(result).toMatchObject({ ok: true })
  return records
}

/** Runs `body` in another process, with `audit` and `call` at hand. It needs the build. */
function startServer(body: string, options: Partial<CallAuditOptions> = {}, wrapper: string[] = []) {
  const code = `import { openCallAudit } from './dist/src/gateway/audit.js'
    import { createInterface } from 'node:readline'
    const errors = [], call = ${JSON.stringify(CALL)}
    const audit = await openCallAudit({ ...${JSON.stringify({ file, key, ...options })}, onError: (error) => errors.push(error.message) })
    ${body}`
  const [program, ...args] = [...wrapper, process.execPath, '--input-type=module', '-e', code]
  // With one thread for files, the order of their system calls is fixed.
  const env = { ...process.env, UV_THREADPOOL_SIZE: '1', UV_USE_IO_URING: '0' }
  const child = spawn(program!, args, { cwd: ROOT, env, stdio: ['pipe', 'pipe', 'inherit'] })
  onTestFinished(() => void child.kill('SIGKILL'))
  return { child, exit: once(child, 'close'), printed: createInterface(child.stdout)[Symbol.asyncIterator]() }
}

test('stores a call before it runs, without its query, and ties one outcome to it', async () => {
  const onAuditHead = vi.fn()
  const audit = await open({ onAuditHead })
  const endFirst = await audit.begin({ ...CALL, target: '/pay?token=hunter2' })
  expect(readFileSync(file, 'utf8')).toContain('"path":"/pay","method":"POST","envelopeId":"m1","keyId":"k1"')
  const endSecond = await audit.begin({ ...CALL, target: 'search' })
  endSecond({ isError: true })
  endFirst({ status: 201 })
  endFirst({ status: 500 })
  await audit.close()
  expect(await verifiedRecords()).toMatchObject([
    { sender: 'planner', path: 'search', outcome: { isError: true } },
    { sender: 'planner', path: '/pay', outcome: { responseStatus: 201 } },
  ])
  expect(onAuditHead.mock.calls).toMatchObject([[{ length: 4 }]])
})

test('calls in flight share a write', async () => {
  const append = vi.spyOn(AuditFileStore.prototype, 'append')
  const audit = await open()
  await Promise.all(Array.from({ length: 100 }, () => audit.begin(CALL)))
  expect(append).toHaveBeenCalledOnce()
  await audit.close()
})

test('reports a wrong value and an outcome after closing, and blames neither on the disk', async () => {
  const audit = await open()
  await expect(audit.begin({ ...CALL, keyId: 1 as any })).rejects.toMatchObject({ code: 'invalid_argument' })
  ;(await audit.begin(CALL))({ status: NaN })
  const end = await audit.begin(CALL)
  expect(audit.isHealthy).toBe(true)
  await audit.close()
  end({ status: 200 })
  expect(onError.mock.calls).toMatchObject([[{ code: 'invalid_argument' }], [{ code: 'closed' }]])
  await expect(audit.begin(CALL)).rejects.toMatchObject({ code: 'closed' })
})

test('summarises floods each minute, and one noisy caller does not hide another', async () => {
  vi.useFakeTimers({ toFake: ['setInterval', 'clearInterval'] })
  const audit = await open()
  for (let index = 0; index < 10_000; index++) {
    audit.noteRefusal({ code: index % 4 ? 'bad_signature' : 'expired' })
    audit.noteRefusal({ code: 'denied', sender: 'noisy' })
  }
  audit.noteRefusal({ code: 'denied', sender: 'quiet' })
  vi.advanceTimersByTime(60_000)
  audit.noteRefusal({ code: 'expired' })
  await audit.close()
  expect((await verifiedRecords()).slice(19)).toMatchObject([
    { type: 'sender-denied', sender: 'noisy', failReason: 'denied' },
    { type: 'sender-denied', sender: 'quiet', failReason: 'denied' },
    { type: 'verify-fail', count: 10_000, failReason: 'expired: 2500, bad_signature: 7500' },
    { type: 'sender-denied', sender: 'noisy', count: 9980 },
    { type: 'verify-fail', count: 1 },
  ])
})

test('counts every refusal when senders and codes never repeat', async () => {
  const audit = await open()
  for (let index = 0; index < 5000; index++) audit.noteRefusal({ code: `c${index}`, sender: `s${index}` })
  await audit.close()
  const records = await verifiedRecords()
  expect(records).toHaveLength(101)
  expect(records.at(-1)).toMatchObject({ count: 4900, failReason: expect.stringMatching(/other: 4884$/) })
})

test('refuses a call after five seconds of a silent disk, and later records that it did not run', async () => {
  const audit = await open()
  const { append } = AuditFileStore.prototype
  let release!: () => void
  const released = new Promise<void>((resolve) => (release = resolve))
  vi.spyOn(AuditFileStore.prototype, 'append').mockImplementationOnce(function (this: AuditFileStore, lines) {
    return released.then(() => append.call(this, lines))
  })
  vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout'] })
  const refused = expect(audit.begin(CALL)).rejects.toMatchObject({ code: 'audit_unavailable' })
  await vi.advanceTimersByTimeAsync(5000)
  await refused
  expect(audit.isHealthy).toBe(false)
  release()
  await vi.waitUntil(() => audit.isHealthy, 5000)
  await audit.close()
  expect(await verifiedRecords()).toMatchObject([
    { outcome: { failReason: 'audit_unavailable' } },
    { type: 'log-resumed', count: 1 },
  ])
})

test('starts no new chain when its file is emptied, and says at closing what is lost', async () => {
  const audit = await open()
  const end = await audit.begin(CALL)
  writeFileSync(file, '')
  await expect(audit.begin(CALL)).rejects.toMatchObject({ cause: { code: 'audit_damaged' } })
  end({ status: 200 })
  await expect(audit.close()).rejects.toThrow(/entries lost: 1\b/)
  expect(readFileSync(file, 'utf8')).toBe('')
})

describe.skipIf(!findProgram('prlimit'))('on a disk that fills up', () => {
  test.each([
    ['a write', undefined, (size: number) => size + 100],
    ['a rotation', 1, () => 100],
  ])('in %s, it refuses calls and then recovers by itself', async (_, rotateBytes, limitFor) => {
    const { child, printed } = startServer(
      `let end; for await (const line of createInterface(process.stdin))
        console.log(JSON.stringify(await eval(\`(async () => \${line})()\`).catch((error) => error.code)))`,
      { rotateBytes },
    )
    const ask = async (code: string) => (child.stdin.write(`${code}\n`), (await printed.next()).value)
    const limit = (bytes: number | string) =>
      execFileSync('prlimit', [`--pid=${child.pid}`, `--fsize=${bytes}:`])
    await ask('end = await audit.begin(call)')
    const before = readFileSync(file)
    limit(limitFor(before.length))
    await ask('end({ status: 200 })')
    for (let count = 0; count < 3; count++) expect(await ask('audit.begin(call)')).toBe('"audit_unavailable"')
    await ask('audit.noteRefusal({ code: "denied", sender: "planner" })')
    expect(readFileSync(file)).toEqual(before)
    // Long enough for a retry to fail.
    await ask('new Promise((resolve) => setTimeout(resolve, 700))')
    expect(await ask('audit.isHealthy')).toBe('false')
    limit('unlimited')
    await expect.poll(() => ask('audit.isHealthy'), { timeout: 5000 }).toBe('true')
    await ask('(await audit.begin(call))({ status: 201 })')
    expect(await ask('audit.close()')).toBe('undefined')
    expect(JSON.parse(await ask('errors'))).toEqual([expect.stringContaining('file too large')])
    expect(await verifiedRecords()).toMatchObject([
      { outcome: { responseStatus: 200 } },
      { type: 'log-resumed', count: 3 },
      { outcome: { responseStatus: 201 } },
      { type: 'sender-denied', count: 1 },
    ])
  })
})

/** Checks the log as a crash left it, and again after more calls and rotations. */
async function expectToGoOn(acknowledged: string[]): Promise<void> {
  const audit = await open({ rotateBytes: 1 })
  expect(readdirSync(folder.path).filter((name) => name.endsWith('next'))).toEqual([])
  for (const messageId of ['x', 'y']) await audit.begin({ ...CALL, messageId })
  await audit.close()
  const ids = (await verifiedRecords()).map((record) => record.envelopeId)
  expect(ids).toEqual(expect.arrayContaining([...acknowledged, 'x', 'y']))
}

test('loses no call that began to kill -9 while it writes and rotates', async () => {
  const { child, exit, printed } = startServer(
    `let count = 0
    for (let lane = 0; lane < 8; lane++) (async () => { for (;;) {
      const messageId = String(count++), end = await audit.begin({ ...call, messageId })
      console.log(messageId); end({ status: 200 })
    } })()`,
    { rotateBytes: 10_000 },
  )
  const acknowledged: string[] = []
  for await (const id of printed) if (acknowledged.push(id) === 200) child.kill('SIGKILL')
  expect(await exit).toEqual([null, 'SIGKILL'])
  await expectToGoOn(acknowledged)
})

// strace acts on the Nth such system call. The first fsync is of the folder, at opening.
describe.skipIf(!findProgram('strace')).each([
  ['syncing the next file', 'fsync', 2],
  ['linking', '?link,linkat', 1],
  ['syncing the link', 'fsync', 3],
  ['renaming', '?rename,?renameat,renameat2', 1],
  ['syncing the rename', 'fsync', 4],
])('a rotation that is stopped at %s', (_, calls, nth) => {
  test.each([
    ['kill -9', 'signal=KILL', undefined],
    ['an error', 'error=ENOSPC', 'audit_unavailable'],
  ])('by %s leaves the chain whole', async (_, fault, expected) => {
    const audit = await open()
    await audit.begin(CALL)
    await audit.close()
    const { exit, printed } = startServer(
      `console.log(await audit.begin(call).then(() => 'began', (error) => error.code)); await audit.close()`,
      { rotateBytes: 1 },
      ['strace', '-f', '-o', '/dev/null', `--trace=${calls}`, `--inject=${calls}:${fault}:when=${nth}`],
    )
    expect((await printed.next()).value).toBe(expected)
    expect(await exit).toEqual(expected ? [0, null] : [null, 'SIGKILL'])
    expect((await verifiedRecords()).length).toBeGreaterThan(0)
    await expectToGoOn(['m1'])
  })
})
