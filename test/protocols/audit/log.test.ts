import { createHash, createPublicKey, verify } from 'node:crypto'
import { generateSecret } from 'sealwire'
import {
  AUDIT_GENESIS_HASH,
  type AuditStore,
  InMemoryAuditLog,
  NoopAuditLog,
  auditEntryHash,
  createAuditLog,
  verifyAuditChain,
} from 'sealwire/audit'
import { nodeCrypto } from 'sealwire/node'
import { describe, expect, test, vi } from 'vitest'
import { PROVIDERS } from '../../support/matrix.js'
import { party } from '../../support/parties.js'
import { FULL_EVENT, privateKey, publicKey } from './helpers.js'

const head = { length: 0, hash: AUDIT_GENESIS_HASH }

describe.each(PROVIDERS)('an audit log on $name', ({ crypto }) => {
  test("signs and chains entries in 7h3's format", async () => {
    const log = createAuditLog(privateKey, { crypto, now: () => 1234 })
    const [first, second] = [await log.log(FULL_EVENT), await log.log({ type: 'verify-ok' })]
    const text =
      `{"id":"${first.id}","timestampMs":1234,"type":"sender-denied","sender":"planner","path":"/pay",` +
      '"method":"POST","envelopeId":"msg-1","failReason":"a \\"quoted\\"\\nreason 🙂","upstream":"billing",' +
      `"responseStatus":403,"prevHash":"${'0'.repeat(64)}"}`
    const key = createPublicKey({ key: Buffer.from(publicKey, 'base64url'), format: 'der', type: 'spki' })
    expect(first.id).toMatch(/^audit-1234-[\da-f]{10}$/)
    expect(verify(null, Buffer.from(text), key, Buffer.from(first.entrySignature, 'base64url'))).toBe(true)
    expect(second.prevHash).toBe(
      createHash('sha256')
        .update(text + first.entrySignature)
        .digest('hex'),
    )
    expect(await log.head()).toEqual({ length: 2, hash: auditEntryHash(second) })
    expect(await log.verify(first, publicKey)).toBe(true)
    expect(await log.verify({ ...first, sender: 'other' }, publicKey)).toBe(false)
  })

  test('keeps concurrent writes in one chain, in the order of the calls', async () => {
    const log = createAuditLog(privateKey, { crypto })
    const written = await Promise.all(
      Array.from({ length: 600 }, (_, index) => log.log({ type: 'verify-ok', responseStatus: index })),
    )
    expect(await log.query()).toEqual(written)
    expect(await verifyAuditChain(written, publicKey, { crypto })).toMatchObject({ ok: true, length: 600 })
  })
})

test('still verifies after dropping its oldest entries', async () => {
  const log = new InMemoryAuditLog(privateKey, { maxEntries: 5 })
  for (let index = 0; index < 13; index++) await log.log({ type: 'verify-ok', responseStatus: index })
  expect(await log.size()).toBe(5)
  expect((await log.query()).map((entry) => entry.responseStatus)).toEqual([8, 9, 10, 11, 12])
  expect(await log.verifyChain(publicKey)).toMatchObject({ ok: true, length: 5, head: { length: 13 } })
  const { lines, from } = await log.snapshot()
  expect(await verifyAuditChain(lines, publicKey, { from })).toMatchObject({ ok: true })
  expect(await verifyAuditChain(lines, publicKey)).toMatchObject({
    brokenAt: 0,
    reason: 'prev-hash-mismatch',
  })
})

test('queries by type, sender and time, and limits to the newest', async () => {
  let nowMs = 0
  const log = createAuditLog(privateKey, { now: () => nowMs })
  for (; nowMs < 12; nowMs++)
    void log.log({ type: nowMs % 2 ? 'verify-fail' : 'verify-ok', sender: `s${nowMs % 3}` })
  const times = async (query: object) => (await log.query(query)).map((entry) => entry.timestampMs)
  expect(await times({ type: 'verify-fail', sender: 's0' })).toEqual([3, 9])
  expect(await times({ since: 10 })).toEqual([10, 11])
  expect(await times({ limit: 2, type: 'verify-ok' })).toEqual([8, 10])
  expect(await times({ limit: 0 })).toEqual([])
  for (const query of [{ limit: -1 }, { since: '5' }, { type: 'ok' }])
    await expect(times(query)).rejects.toMatchObject({ code: 'invalid_argument' })
})

test('is not changed by changes to an event or a returned entry', async () => {
  const log = createAuditLog(privateKey)
  const event = { ...FULL_EVENT }
  const logged = log.log(event)
  event.sender = (await logged).sender = 'other'
  ;(await log.query())[0].sender = 'other'
  expect((await log.query())[0].sender).toBe('planner')
})

test('refuses wrong keys, options and events, and goes on', async () => {
  for (const key of [publicKey, generateSecret()]) expect(() => createAuditLog(key)).toThrow(/privateKey/)
  expect(() => createAuditLog(privateKey, { maxEntries: 0 })).toThrow(/maxEntries/)
  const log = createAuditLog(privateKey)
  const wrong = [null, { type: 'ok' }, { sender: 1 }, { responseStatus: NaN }, { prevHash: 'x' }]
  for (const change of wrong) {
    await expect(log.log((change && { ...FULL_EVENT, ...change }) as any)).rejects.toMatchObject({
      code: 'invalid_argument',
    })
  }
  await log.log(FULL_EVENT)
  expect(await log.verifyChain(publicKey)).toMatchObject({ ok: true, length: 1 })
})

test('cuts long text, and can read back the longest entry', async () => {
  const log = createAuditLog(privateKey)
  const text = '\u0001'.repeat(5000)
  const fields = {
    sender: text,
    path: text,
    method: text,
    envelopeId: text,
    failReason: text,
    upstream: '\ud800',
  }
  expect((await log.log({ type: 'verify-fail', ...fields })).sender).toBe(`${text.slice(0, 1024)}…`)
  expect(await log.verifyChain(publicKey)).toMatchObject({ ok: true, length: 1 })
})

test('stores what is waiting when it closes, and takes nothing after', async () => {
  const log = createAuditLog(privateKey)
  void log.log(FULL_EVENT)
  expect(await log.close()).toMatchObject({ length: 1 })
  await expect(log.log(FULL_EVENT)).rejects.toMatchObject({ code: 'closed' })
  expect(await log.size()).toBe(1)
})

test('stops for good when its store fails, and says so once', async () => {
  const error = new Error('disk full')
  const store = { head, append: vi.fn().mockRejectedValue(error), lines: () => [], close: vi.fn() }
  const onError = vi.fn()
  const log = createAuditLog(privateKey, { store, onError, crypto: nodeCrypto })
  const results = await Promise.allSettled(Array.from({ length: 600 }, () => log.log(FULL_EVENT)))
  expect(results).toEqual(Array(600).fill({ status: 'rejected', reason: error }))
  await expect(log.log(FULL_EVENT)).rejects.toBe(error)
  await expect(log.close()).rejects.toBe(error)
  expect([store.append, store.close, onError].map((call) => call.mock.calls.length)).toEqual([1, 1, 1])
})

describe("as a receiver's telemetry", () => {
  test('records each verdict once', async () => {
    const log = createAuditLog(privateKey)
    const { receiver } = party('worker', 'planner', {}, { telemetry: log.telemetry })
    const wire = await party('planner', 'worker').sender.sign({
      intent: 'TASK',
      content: 'go',
      messageId: 'm1',
    })
    for (const input of [wire, wire, 'junk']) await receiver.receive(input)
    expect(await log.query()).toMatchObject([
      { type: 'verify-ok', sender: 'planner', envelopeId: 'm1' },
      { type: 'verify-fail', sender: 'planner', failReason: expect.stringMatching(/^replayed: /) },
      { type: 'verify-fail', failReason: expect.stringMatching(/^malformed: /) },
    ])
  })

  test('counts a flood of rejections instead of holding it, and still records the accepted', async () => {
    const stored: string[] = []
    let unblock!: () => void
    const blocked = new Promise<void>((resolve) => (unblock = resolve))
    const store: AuditStore = {
      head,
      append: (lines) => blocked.then(() => void stored.push(...lines)),
      lines: () => stored,
    }
    const log = createAuditLog(privateKey, { store, crypto: nodeCrypto, maxBacklogBytes: 400_000 })
    const { receiver } = party('worker', 'planner', {}, { telemetry: log.telemetry })
    const { sender } = party('planner', 'worker', { format: 'json' })
    const wire = (await sender.sign({ intent: 'TASK', content: 'go' })) as unknown as string
    const forged = wire.replace('planner', 'x'.repeat(20_000))
    for (let count = 0; count < 2000; count++) await receiver.receive(forged)
    await receiver.receive(wire)
    unblock()

    const rejected = await log.query({ type: 'verify-fail' })
    expect(rejected.length).toBeLessThan(100)
    expect(rejected[0].sender).toHaveLength(257)
    expect(log.dropped).toBe(2000 - rejected.length)
    expect(await log.query({ type: 'verify-ok' })).toHaveLength(1)
    expect(await log.query({ type: 'rate-limited' })).toMatchObject([
      { failReason: expect.stringContaining(`0 accepted and ${log.dropped} rejected`) },
    ])
    expect(await log.verifyChain(publicKey)).toMatchObject({ ok: true })
  })
})

test('refuses entries past its backlog, until it has caught up', async () => {
  const log = createAuditLog(privateKey, { maxBacklogBytes: 1 })
  const first = log.log(FULL_EVENT)
  await expect(log.log(FULL_EVENT)).rejects.toMatchObject({ code: 'audit_backlog_full' })
  await first
  expect((await log.log(FULL_EVENT)).prevHash).toBe(auditEntryHash(await first))
})

test('NoopAuditLog records nothing and vouches for nothing', async () => {
  const log = new NoopAuditLog()
  await log.log(FULL_EVENT)
  const entry = await createAuditLog(privateKey).log(FULL_EVENT)
  expect([await log.size(), await log.query(), await log.verify(entry, publicKey)]).toEqual([0, [], false])
})
