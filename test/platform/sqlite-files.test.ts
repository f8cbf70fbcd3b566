// What every SQLite file of ours does on disk: closing, checkpoints and failed syncs.
import Database from 'libsql'
import { spawnSync } from 'node:child_process'
import { existsSync, readdirSync, readlinkSync, statSync } from 'node:fs'
import { join } from 'node:path'
import { createSqliteReplayStore, createSqliteVaultState, createSqliteVaultStorage } from 'sealwire/node'
import { describe, expect, onTestFinished, test } from 'vitest'
import { tryLock } from '../../src/platform/node/file-lock.js'
import { inTransaction, openDatabase } from '../../src/platform/node/sqlite.js'
import { testFolder } from '../support/folder.js'
import { ROOT, findProgram } from '../support/programs.js'
import { newEntry } from './fixtures.js'

function newPath() {
  const folder = testFolder()
  return join(folder, 'a #1?%20.db')
}

const descriptorsOf = (path: string) =>
  readdirSync('/proc/self/fd')
    .map((name) => `/proc/self/fd/${name}`)
    .flatMap((link) => (existsSync(link) ? [readlinkSync(link)] : []))
    .filter((target) => target.startsWith(path))

const USERS: Record<string, (path: string) => Promise<() => void>> = {
  async 'the replay store'(path) {
    const store = createSqliteReplayStore(path)
    await store.claim(newEntry(), Date.now())
    return () => store.close()
  },
  async "the vault's storage"(path) {
    const storage = createSqliteVaultStorage(path)
    await storage.addGrant('token', 'hash', { memberId: 'member', expiresAt: 2 }, 1, 10)
    await storage.findToken('hash')
    return () => storage.close()
  },
  async "the vault's state"(path) {
    const state = createSqliteVaultState(path)
    await state.update('key', () => ({}) as any)
    await state.get('key')
    return () => state.close()
  },
  'a lock': async (path) => tryLock(path)!,
}

test.skipIf(!existsSync('/proc/self/fd')).each(Object.keys(USERS))(
  'closing %s leaves no descriptor and no log',
  async (name) => {
    const path = newPath()
    const close = await USERS[name]!(path)
    expect(descriptorsOf(path)).not.toEqual([])
    close()
    expect(descriptorsOf(path)).toEqual([])
    expect([existsSync(`${path}-wal`), existsSync(`${path}-shm`)]).toEqual([false, false])
  },
)

describe('checkpoints', () => {
  const format = {
    name: 'test',
    applicationId: 'SWtt',
    version: 1,
    schema: 'CREATE TABLE t (x)',
    busyTimeoutMs: 1,
  }
  const MEGABYTE = 'INSERT INTO t VALUES (zeroblob(1000000))'

  function open(path: string) {
    const database = openDatabase(path, format)
    onTestFinished(() => database.close())
    return database
  }

  test('never run while another connection could reset the log', () => {
    const path = newPath()
    const [database, writer] = [open(path), new Database(path)]
    onTestFinished(() => void writer.close())
    const size = statSync(path).size
    for (let count = 0; count < 6; count++) database.transaction(() => database.exec(MEGABYTE))
    writer.exec('BEGIN IMMEDIATE')
    database.checkpointIfDue()
    expect(statSync(path).size).toBe(size)

    writer.exec('ROLLBACK')
    let refusal: unknown
    database.checkpointIfDue(() => {
      try {
        writer.exec('BEGIN IMMEDIATE')
      } catch (error) {
        refusal = error
      }
    })
    expect(refusal).toMatchObject({ code: 'SQLITE_BUSY' })
    expect(statSync(path).size).toBeGreaterThan(6e6)
  })

  test('keep the log small', () => {
    const path = newPath()
    const database = open(path)
    for (let count = 0; count < 20; count++) inTransaction(database, () => database.exec(MEGABYTE))
    expect(statSync(`${path}-wal`).size).toBeLessThan(6e6)
  })
})

const canTrace =
  Boolean(findProgram('strace')) && spawnSync('strace', ['-o', '/dev/null', 'true']).status === 0

test.skipIf(!canTrace)('a claim whose sync failed is not a replay after a crash', async () => {
  const [path, entry] = [newPath(), newEntry()]
  const script = `const store = require('sealwire/node').createSqliteReplayStore(process.argv[1])
    const entry = JSON.parse(process.argv[2])
    store.claim({ ...entry, nonce: 'other' }, Date.now()).then(async (first) => {
      require('fs').writeSync(1, first + ' ' + (await store.claim(entry, Date.now())))
      process.kill(process.pid, 'SIGKILL')
    })`
  createSqliteReplayStore(path).close()
  // The log's header and the first claim are synced. Every later sync of the log fails.
  const faults = ['-o', '/dev/null', '-P', `${path}-wal`, '-e', 'inject=fsync,fdatasync:error=EIO:when=3+']
  const { stdout } = spawnSync(
    'strace',
    [...faults, process.execPath, '-e', script, path, JSON.stringify(entry)],
    { cwd: ROOT },
  )
  expect(`${stdout}`).toBe('claimed unavailable')
  const store = createSqliteReplayStore(path)
  onTestFinished(() => store.close())
  expect(await store.claim(entry, Date.now())).toBe('claimed')
})
