// Every accepted message gets its entry.
import { setTimeout as sleep } from 'node:timers/promises'
import { createMemoryReplayStore, generateSecret } from 'sealwire'
import { AUDIT_GENESIS_HASH, type AuditLog, createAuditLog } from 'sealwire/audit'
import { defineBinding } from 'sealwire/binding'
import { nodeCrypto } from 'sealwire/node'
import { createWebhookSigner, createWebhookVerifier } from 'sealwire/webhook'
import { describe, expect, test } from 'vitest'
import { party } from '../../support/parties.js'
import { privateKey, publicKey } from './helpers.js'

const MESSAGE = { recipient: 'worker', intent: 'TASK', content: 'go' } as const
const UNAVAILABLE = { ok: false, code: 'audit_unavailable', retryable: true }
const { sender } = party('planner', 'worker')
const binding = defineBinding({ name: 'acme.jobs' })
const secret = `whsec_${btoa(generateSecret())}`

function setUp(options = {}) {
  const disk = { lines: [] as string[], ready: (): Promise<unknown> => sleep(1) }
  const store = {
    head: { length: 0, hash: AUDIT_GENESIS_HASH },
    append: (lines: readonly string[]) => disk.ready().then(() => void disk.lines.push(...lines)),
    lines: () => disk.lines,
  }
  const defaults = { store, crypto: nodeCrypto, maxBacklogBytes: 4000, maxWaitMs: 60_000, onError() {} }
  return { disk, log: createAuditLog(privateKey, { ...defaults, ...options }) }
}

/** A memory store whose answers wait for `ready`, as a remote store's do. */
function remoteStore(ready: () => Promise<unknown>): any {
  const store = createMemoryReplayStore()
  return {
    claim: (...args: Parameters<typeof store.claim>) => ready().then(() => store.claim(...args)),
    commit: store.commit.bind(store),
    release: store.release.bind(store),
  }
}

type Deliver = () => Promise<{ ok: boolean }[]>
/** Each gives a function that signs something, which gives a function that delivers it. */
const WAYS: Record<string, (options: any) => () => Promise<Deliver>> = {
  messages(options) {
    const { receiver } = party('worker', 'planner', {}, options)
    return () => sender.sign(MESSAGE).then((wire) => async () => [await receiver.receive(wire)])
  },
  batches(options) {
    const { receiver } = party('worker', 'planner', {}, options)
    return () =>
      sender
        .signBatch(Array(20).fill(MESSAGE), { recipient: 'worker' })
        .then((wire) => () => receiver.receiveBatch(wire))
  },
  leases(options) {
    const { receiver } = party('worker', 'planner', {}, options)
    return async () => {
      const wire = await binding.sign(sender, MESSAGE)
      return async () => [await binding.lease(receiver, wire, { leaseMs: 60_000 })]
    }
  },
  webhooks(options) {
    const verifier = createWebhookVerifier({ secret, replayCache: createMemoryReplayStore(), ...options })
    return async () => {
      const headers = await createWebhookSigner({ secret }).sign({ id: crypto.randomUUID(), body: '{}' })
      return async () => [await verifier.verify('{}', headers)]
    }
  },
}

const HOOKS = {
  "the log's hook": (log: AuditLog) => log.telemetry,
  "a user's hook": (log: AuditLog) => (event: any) => void log.telemetry({ ...event }),
}

describe.each(
  Object.keys(WAYS).flatMap((way) => Object.entries(HOOKS).map(([name, hook]) => ({ way, name, hook }))),
)('$way, through $name', ({ way, hook }) => {
  test('a log that is behind slows the receiver, and has an entry for each', async () => {
    const { log, disk } = setUp()
    const sign = WAYS[way]!({ telemetry: hook(log), replayCache: remoteStore(() => sleep(0)) })
    let [accepted, widestGap] = [0, 0]
    async function work() {
      for (let count = 0; count < 15; count++) {
        for (const result of await (await sign())()) accepted += Number(result.ok)
        widestGap = Math.max(widestGap, accepted - disk.lines.length)
      }
    }
    await Promise.all(Array.from({ length: 8 }, work))
    const size = way === 'batches' ? 20 : 1
    expect(accepted).toBe(120 * size)
    expect(widestGap).toBeLessThan(20 + 8 * size)
    await log.close()
    expect(await log.query({ type: 'verify-ok' })).toHaveLength(accepted)
    expect(await log.verifyChain(publicKey)).toMatchObject({ ok: true })
  })

  test('a log that is stuck refuses in time, and does not use the message up', async () => {
    const { log, disk } = setUp({ maxBacklogBytes: 1, maxWaitMs: 20 })
    let unblock!: () => void
    const blocked = new Promise<void>((resolve) => (unblock = resolve))
    disk.ready = () => blocked
    const sign = WAYS[way]!({ telemetry: hook(log) })
    await (
      await sign()
    )()
    const deliver = await sign()
    expect(await deliver()).toMatchObject([UNAVAILABLE])
    unblock()
    await log.head()
    await log.head()
    expect((await deliver())[0]).toMatchObject({ ok: true })
  })

  test.each(['closed', 'failed'])('a log that has %s refuses', async (state) => {
    const { log, disk } = setUp()
    disk.ready = () => Promise.reject(new Error('The disk is full'))
    await (state === 'closed' ? log.close() : log.log({ type: 'verify-ok' }).catch(() => {}))
    const sign = WAYS[way]!({ telemetry: hook(log) })
    for (const deliver of [await sign(), await sign()]) expect(await deliver()).toMatchObject([UNAVAILABLE])
  })

  test('close waits for a message that is being claimed', async () => {
    const { log } = setUp({ maxBacklogBytes: 1e6, maxWaitMs: 600_000 })
    let onClaim = () => {}
    const replayCache = remoteStore(() => (onClaim(), sleep(20)))
    const sign = WAYS[way]!({ telemetry: hook(log), replayCache })
    const first = await (await sign())()
    onClaim = () => void log.close()
    const second = await (await sign())()
    expect(second[0]).toMatchObject({ ok: true })
    expect((await log.close()).length).toBe(first.length + second.length)
  })
})

test('in a burst, what cannot wait is refused, and all the rest is logged', async () => {
  const { log } = setUp()
  const { receiver } = party('worker', 'planner', {}, { telemetry: log.telemetry, crypto: nodeCrypto })
  const wires = await Promise.all(
    Array.from({ length: 10_500 }, () => sender.sign({ ...MESSAGE, ttlMs: 600_000 })),
  )
  const refused = (await Promise.all(wires.map((wire) => receiver.receive(wire)))).filter(({ ok }) => !ok)
  expect(refused.length).toBeGreaterThan(400)
  expect(refused).toMatchObject(refused.map(() => UNAVAILABLE))
  expect(await log.query({ type: 'verify-ok' })).toHaveLength(wires.length - refused.length)
})

test('a hook may feed two logs or move to a new one, and its events are plain data', async () => {
  let logs = [setUp().log, setUp().log]
  const events: unknown[] = []
  const telemetry = (event: any) => (events.push(event), logs.forEach((log) => log.telemetry(event)))
  const sign = WAYS.messages!({ telemetry })
  await logs[0]!.close()
  const deliver = await sign()
  expect(await deliver()).toMatchObject([UNAVAILABLE])
  logs = logs.slice(1)
  expect(await deliver()).toMatchObject([{ ok: true }])
  expect(events).toStrictEqual(JSON.parse(JSON.stringify(events)))
})
