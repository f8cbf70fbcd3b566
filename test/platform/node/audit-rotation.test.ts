import { readFileSync, readdirSync, rmSync, symlinkSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { type AuditRecord, verifyAuditChain } from 'sealwire/audit'
import { nodeCrypto, openAuditLog, queryAuditCalls, queryAuditFile, verifyAuditFile } from 'sealwire/node'
import { beforeEach, expect, test } from 'vitest'
import { FULL_EVENT, privateKey, publicKey } from '../../protocols/audit/helpers.js'
import { temporaryFolder } from '../../support/programs.js'

let folder: string
let path: string
beforeEach(() => {
  const temporary = temporaryFolder()
  folder = temporary.path
  path = join(folder, 'audit.jsonl')
  return temporary.remove
})

const part = (number: number) => `${path}.part-00000${number}`
const read = (file: string) => readFileSync(file, 'utf8')

/** Writes four files, of two entries each. */
async function writeRotatedLog() {
  const log = await openAuditLog(path, privateKey, { rotateBytes: 750 })
  for (let index = 0; index < 8; index++) await log.log({ type: 'verify-ok', sender: `s${index}` })
  return log.close()
}

test('rotates by size, and reads as one chain: by its path, through a link, joined, and in an open log', async () => {
  const head = await writeRotatedLog()
  const files = [part(1), part(2), part(3), path].map(read)
  expect(Math.max(...files.map((text) => text.length))).toBeLessThanOrEqual(750)
  symlinkSync(path, join(folder, 'link'))
  const whole = { ok: true, length: 8, head }
  expect(await verifyAuditFile(path, publicKey)).toMatchObject(whole)
  expect(await verifyAuditFile(join(folder, 'link'), publicKey)).toMatchObject(whole)
  expect(await verifyAuditChain(files.join('').split('\n'), publicKey)).toMatchObject(whole)
  const log = await openAuditLog(path, privateKey)
  expect(await log.verifyChain(publicKey)).toMatchObject(whole)
  expect(await log.query()).toEqual(await queryAuditFile(path))
  await log.close()
})

test.each([1, 2, 3])('notices that file %i is missing', async (number) => {
  await writeRotatedLog()
  rmSync(part(number))
  expect(await verifyAuditFile(path, publicKey)).toMatchObject({ reason: 'missing-file', file: part(number) })
  await expect(queryAuditFile(path)).rejects.toMatchObject({ code: 'audit_damaged' })
})

test('starts no second chain beside rotated files when the newest is gone', async () => {
  await writeRotatedLog()
  rmSync(path)
  await expect(openAuditLog(path, privateKey)).rejects.toMatchObject({ code: 'audit_damaged' })
  expect(await verifyAuditFile(path, publicKey)).toMatchObject({ reason: 'missing-file', file: path })
})

test.each([
  ['an edit', (text: string) => text.replace('s3', 'sx'), 2, 3, 'bad-signature'],
  ['a cut tail', (text: string) => text.replace(/.*\n$/, ''), 3, 1, 'prev-hash-mismatch'],
  ['a wrong length', (text: string) => text.replace('"length":2', '"length":1'), 2, 1, 'prev-hash-mismatch'],
  ['a lost header', (text: string) => text.replace(/.*\n/, ''), 2, 1, 'prev-hash-mismatch'],
])('names the file and line after %s in a rotated file', async (_, change, number, line, reason) => {
  await writeRotatedLog()
  writeFileSync(part(2), change(read(part(2))))
  expect(await verifyAuditFile(path, publicKey)).toMatchObject({ file: part(number), line, reason })
})

test('goes on, and verifies from a head, after old files were archived', async () => {
  await writeRotatedLog()
  const archived = await verifyAuditFile(part(2), publicKey)
  if (!archived.ok) expect.unreachable()
  for (const number of [1, 2]) rmSync(part(number))
  const head = await writeRotatedLog()
  expect(await verifyAuditFile(path, publicKey, { from: archived.head })).toMatchObject({ length: 12, head })
})

test('verifies while the log rotates', async () => {
  const log = await openAuditLog(path, privateKey, { rotateBytes: 1 })
  const head = (await log.log(FULL_EVENT), await log.head())
  for (let round = 0; round < 20; round++) {
    const [result] = await Promise.all([verifyAuditFile(path, publicKey, { head }), log.log(FULL_EVENT)])
    expect(result).toMatchObject({ ok: true })
  }
  await log.close()
})

test('never overwrites a file that has the name of the next rotated one', async () => {
  await writeRotatedLog()
  writeFileSync(part(4), 'notes')
  const log = await openAuditLog(path, privateKey, { rotateBytes: 1, onError() {} })
  await expect(log.log(FULL_EVENT)).rejects.toMatchObject({ code: 'store_unavailable' })
  await expect(log.close()).rejects.toThrow('already exists')
  expect(read(part(4))).toBe('notes')
})

test('stays version 1 when only a value looks like a new field', async () => {
  const log = await openAuditLog(path, privateKey)
  const entry = await log.log({ type: 'verify-ok', sender: ',"keyId":', path: ',"type":"call-ended"' })
  await log.close()
  expect(read(path)).toBe(`${JSON.stringify(entry)}\n`)
})

test.each([{ rotateBytes: 0 }, { rotateMb: 1 }])('refuses %o before it creates a file', async (options) => {
  await expect(openAuditLog(path, privateKey, options)).rejects.toThrow('rotateBytes')
  expect(readdirSync(folder)).toEqual([])
})

test('a query refuses a misspelt head, since a cut tail would pass', async () => {
  const options = { expectedHead: await writeRotatedLog(), onRecord() {} }
  await expect(queryAuditCalls(path, publicKey, options)).rejects.toThrow('did you mean head')
})

test('a query holds at most 10,000 calls that have no outcome, and lists them all', async () => {
  const log = await openAuditLog(path, privateKey)
  await Promise.all(Array.from({ length: 10_002 }, () => log.log({ type: 'call-started' })))
  await log.log({ type: 'log-resumed' })
  await log.close()
  const records: AuditRecord[] = []
  await queryAuditCalls(path, publicKey, { crypto: nodeCrypto, onRecord: (record) => records.push(record) })
  expect([records.length, records.findIndex(({ type }) => type === 'log-resumed')]).toEqual([10_003, 2])
})
