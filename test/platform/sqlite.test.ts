import { execFile } from 'node:child_process'
import { randomUUID } from 'node:crypto'
import { once } from 'node:events'
import { readFileSync, rmSync, statSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { promisify } from 'node:util'
import Database from 'libsql'
import { createSqliteReplayStore } from 'sealwire/node'
import { afterAll, describe, expect, onTestFinished, test } from 'vitest'
import { ROOT, temporaryFolder } from '../support/programs.js'
import { replayContract } from './contract.js'
import { coded, newEntry, newLease, tally } from './fixtures.js'
import { expectFourProcessesToAgree, signMany, startNode } from './fleet.js'
import { leaseChecks } from './sql-leases.js'

const folder = temporaryFolder()
afterAll(folder.remove)
const newPath = () => join(folder.path, `${randomUUID()}.db`)
const node = (...args: string[]) => promisify(execFile)(process.execPath, args, { cwd: ROOT })

function open(path: string, options = {}) {
  const store = createSqliteReplayStore(path, options)
  onTestFinished(() => store.close())
  return store
}

const count = (path: string) =>
  new Database(path).prepare('SELECT count(*) FROM claims').raw().all().flat()[0]

describe('contract', () => {
  const path = newPath()
  leaseChecks(() => open(path))
  // Last, because its checks of a loss leave the file with one.
  replayContract(
    () => open(path, { onDegraded() {} }),
    () => rmSync(path),
  )
})

test('four processes given the same 20,000 messages accept 20,000 in all', () =>
  expectFourProcessesToAgree({ path: newPath() }))

test('whatever was answered before kill -9 is a replay afterwards', async () => {
  const [path, wires] = [newPath(), await signMany(5000)]
  const first = await startNode({ path })
  const before = await first.offer(wires, 500)
  first.child.kill('SIGKILL')
  await once(first.child, 'close')
  const after = await (await startNode({ path })).offer(wires)
  expect(tally(before)).toEqual({ accepted: before.length })
  expect(tally(after.slice(0, before.length))).toEqual({ replayed: before.length })
})

test('close writes what is waiting, and later calls are refused', async () => {
  const [path, entry] = [newPath(), newEntry()]
  const store = open(path)
  const waiting = store.claim(entry, Date.now())
  store.close()
  expect([await waiting, await store.claim(newEntry(), Date.now())]).toEqual(['claimed', 'unavailable'])
  await expect(store.commit(entry, Date.now(), newLease())).rejects.toEqual(coded('closed'))
  expect(await open(path).claim(entry, Date.now())).toBe('replayed')
})

test('a lock that is held too long is an outage, which costs no message', async () => {
  const [path, entry] = [newPath(), newEntry()]
  const [hasty, patient, other] = [
    open(path, { timeoutMs: 50 }),
    open(path, { timeoutMs: 30_000 }),
    new Database(path),
  ]
  other.exec('BEGIN IMMEDIATE')
  const waiting = patient.claim(entry, Date.now())
  expect(await hasty.claim(entry, Date.now())).toBe('unavailable')
  other.exec('ROLLBACK')
  expect(await waiting).toBe('claimed')
})

test('claims, releases and commits of one turn apply in order', async () => {
  const [store, entry, first, second, now] = [
    open(newPath(), { senderCapacity: 2 }),
    newEntry(),
    newLease(),
    newLease(),
    Date.now(),
  ]
  const statuses = await Promise.all([
    store.claim(entry, now, first),
    store.release(entry, now, first),
    store.claim(entry, now, second),
    store.commit(entry, now, second),
    store.claim(entry, now),
  ])
  expect(statuses).toEqual(['claimed', undefined, 'claimed', undefined, 'replayed'])
  expect([await store.claim(newEntry(), now), await store.claim(newEntry(), now)]).toEqual([
    'claimed',
    'full',
  ])
})

test("one sender's share leaves room for others, and comes back as entries expire", async () => {
  const path = newPath()
  const store = open(path, { senderCapacity: 6000 })
  const old = Array.from({ length: 6001 }, () => newEntry({ expiresAtMs: 2000 }))
  expect(tally(await Promise.all(old.map((entry) => store.claim(entry, 1000))))).toEqual({
    claimed: 6000,
    full: 1,
  })
  expect(await store.claim(newEntry({ sender: 'other' }), 1000)).toBe('claimed')
  for (let round = 0; round < 2; round++) expect(await store.claim(newEntry(), Date.now())).toBe('claimed')
  expect(count(path)).toBe(3)
  // Its row is gone, and a clock that is far behind still cannot bring it back.
  expect(await store.claim(old[0]!, 1000)).toBe('unavailable')
})

test('a clock that is far behind does not make a replay of a message that nobody handled', async () => {
  const [store, handled] = [open(newPath()), newEntry({ expiresAtMs: 2000 })]
  await store.claim(newEntry({ expiresAtMs: 2000 }), 1000)
  await store.claim(newEntry(), Date.now())
  expect(await store.claim(newEntry({ expiresAtMs: 2000 }), 1000, newLease())).toBe('unavailable')
  await store.commit(handled, 1000, newLease())
  expect(await store.claim(handled, 1000)).toBe('replayed')
})

test('a fast clock drops nothing that others need, and entries outlive their messages', async () => {
  const [path, now] = [newPath(), Date.now()]
  const entries = [newEntry(), newEntry({ expiresAtMs: now - 1000 })]
  for (const entry of entries) await open(path).claim(entry, now - 2000)
  await open(path).claim(newEntry({ expiresAtMs: now + 2e9 }), now + 1e9)
  expect(count(path)).toBe(3)
  expect(await open(path).claim(newEntry(), now)).toBe('claimed')
})

test('only the owner can read the files', async () => {
  const path = newPath()
  await open(path).claim(newEntry(), Date.now())
  for (const suffix of ['', '-wal', '-shm']) expect(statSync(path + suffix).mode & 0o777).toBe(0o600)
})

test("a newer version, another program's file and a bad path are refused, and left as they are", () => {
  const [newer, foreign, text] = [newPath(), newPath(), newPath()]
  open(newer)
  new Database(newer).exec('PRAGMA user_version = 2')
  new Database(foreign).exec('CREATE TABLE notes (text)')
  writeFileSync(text, 'notes\n'.repeat(100))
  const contents = () => [foreign, text].map((path) => readFileSync(path))
  const before = contents()
  expect(() => open(newer)).toThrow(coded('unsupported_store', 'upgrade'))
  for (const path of [foreign, text])
    expect(() => open(path)).toThrow(coded('unsupported_store', 'not a Sealwire'))
  expect(contents()).toEqual(before)
  expect(() => open(join(folder.path, 'missing', 'a.db'))).toThrow(coded('store_unavailable', 'folder'))
  for (const path of ['', ':memory:', undefined])
    expect(() => open(path as any)).toThrow(coded('invalid_argument'))
})

test('the driver is loaded only when a store is opened', async () => {
  const script = `const loaded = () => Object.keys(require.cache).some((path) => path.includes('libsql'))
    const { createSqliteReplayStore } = require('sealwire/node')
    const before = loaded()
    createSqliteReplayStore(process.argv[1])
    console.log([before, loaded()].join())`
  expect((await node('-e', script, newPath())).stdout).toBe('false,true\n')
})

test('the threads of examples/worker-pool.ts share one verdict', async () => {
  const { stdout } = await node('--import', 'tsx', 'examples/worker-pool.ts')
  expect(stdout).toBe('2000 messages, each given to 4 threads\naccepted: 2000\nreplayed: 6000\n')
})
