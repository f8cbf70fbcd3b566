import { createSender, decodeEnvelope } from 'sealwire'
import {
  createReplayGuard,
  defineBinding,
  receiverSettings,
  refuse,
  senderSettings,
  unbound,
} from 'sealwire/binding'
import { cborFormat } from 'sealwire/cbor'
import { createMemoryReplayStore } from 'sealwire'
import { describe, expect, test, vi } from 'vitest'
import * as builtIn from '../../src/binding/built-in.js'
import { PROVIDERS } from '../support/matrix.js'
import { SECRET, party } from '../support/parties.js'
import { NOW, referenceSigned } from '../support/reference.js'

const mqtt = defineBinding({ name: 'acme.mqtt' })
const task = { recipient: 'worker', intent: 'TASK', content: 'hello' } as const
const mistake = (text: string) => ({ code: 'invalid_argument', message: expect.stringContaining(text) })

describe.each(PROVIDERS)('on $name', ({ crypto }) => {
  const planner = (options = {}) => party('planner', 'worker', { crypto, ...options }).sender
  const worker = (options = {}) => party('worker', 'planner', {}, { crypto, ...options }).receiver

  test.each(['binary', 'json', 'compact', 'frame', cborFormat])(
    'a message is accepted once (%#)',
    async (format) => {
      const wire = await mqtt.sign(planner({ format }), task)
      expect(typeof wire).toBe(format === 'json' || format === 'compact' ? 'string' : 'object')
      const receiver = worker({ formats: [cborFormat] })
      expect(await mqtt.receive(receiver, wire)).toMatchObject({
        ok: true,
        envelope: {
          header: { sender: 'planner' },
          body: { content: 'hello', capability: 'sealwire:acme.mqtt' },
        },
      })
      expect(await mqtt.receive(receiver, wire)).toMatchObject({ code: 'replayed' })
    },
  )

  test('the transport can choose the format, or take the envelope as an object', async () => {
    const text = await mqtt.sign(planner(), task, { format: 'json' })
    const envelope = await mqtt.signEnvelope(planner(), task)
    expect(JSON.parse(text).body).toEqual(envelope.body)
    expect([(await mqtt.receive(worker(), text)).ok, (await mqtt.receive(worker(), envelope)).ok]).toEqual([
      true,
      true,
    ])
  })

  test('each binding takes its own messages and no others, and a refusal uses nothing up', async () => {
    const { queueBinding } = builtIn
    const bindings = [
      mqtt,
      ...['acme.amqp', 'acme.mqtt/2', 'acme.MQTT', 'queue.a'].map((name) => defineBinding({ name })),
      ...[undefined, 'a', 'acme.mqtt'].map(queueBinding),
      ...Object.values(builtIn).filter((member) => typeof member === 'object'),
    ]
    const receiver = worker()
    const plain = await planner().sign(task)
    for (const own of bindings) {
      const wire = await own.sign(planner(), task)
      const refusals = [
        await receiver.receive(wire),
        ...(await receiver.receiveBatch(wire)),
        await own.receive(receiver, plain),
      ]
      for (const other of [unbound, ...bindings.filter((binding) => binding !== own)])
        refusals.push(
          await other.receive(receiver, wire),
          await other.lease(receiver, wire, { leaseMs: 1000 }),
        )
      expect(new Set(refusals.map((result: any) => result.code))).toEqual(new Set(['wrong_capability']))
      expect((await own.receive(receiver, wire)).ok).toBe(true)
    }
    expect((await unbound.receive(receiver, plain)).ok).toBe(true)
  })

  test.each<[string, unknown, string]>([
    ['false', false, 'binding_mismatch'],
    ['nothing', undefined, 'binding_mismatch'],
    ['a value that is only truthy', 'yes', 'binding_mismatch'],
    ['an object', { ok: true }, 'binding_mismatch'],
    ['a reason', { code: 'too_large', message: 'Too much' }, 'too_large'],
  ])('a check that gives %s refuses, and uses nothing up', async (_, answer, code) => {
    const [receiver, wire] = [worker(), await mqtt.sign(planner(), task)]
    for (const check of [(): any => answer, async (): Promise<any> => answer]) {
      expect(await mqtt.receive(receiver, wire, { check })).toMatchObject({
        ok: false,
        code,
        retryable: false,
      })
      expect(await mqtt.lease(receiver, wire, { check, leaseMs: 1000 })).toMatchObject({ ok: false, code })
    }
    expect((await mqtt.receive(receiver, wire, { check: async () => true })).ok).toBe(true)
  })

  test("a check's own error reaches the caller, and uses nothing up", async () => {
    const [receiver, wire] = [worker(), await mqtt.sign(planner(), task)]
    const check = () => expect.unreachable('broken check')
    await expect(mqtt.receive(receiver, wire, { check })).rejects.toThrow('broken check')
    expect((await mqtt.receive(receiver, wire)).ok).toBe(true)
  })

  test('a check never sees a forgery or a broadcast', async () => {
    const check = vi.fn(() => true)
    const receiver = worker({ now: () => NOW })
    const body = { capability: mqtt.capability }
    const forged = referenceSigned({}, body, 'another secret')
    const broadcast = referenceSigned({ recipient: undefined }, body)
    expect(await mqtt.receive(receiver, forged, { check })).toMatchObject({ code: 'bad_signature' })
    expect(await mqtt.receive(receiver, broadcast, { check })).toMatchObject({ code: 'wrong_recipient' })
    expect(check).not.toHaveBeenCalled()
  })

  test('a message that expires during its check is refused', async () => {
    let nowMs = Date.now()
    const receiver = worker({ now: () => nowMs })
    const check = async () => (nowMs += 120_000) > 0
    for (const [take, more] of [
      [mqtt.receive, {}],
      [mqtt.lease, { leaseMs: 1000 }],
    ] as any) {
      const wire = await mqtt.sign(planner({ now: () => nowMs }), task)
      expect(await take(receiver, wire, { check, ...more })).toMatchObject({ code: 'expired' })
    }
  })

  test('a lease holds off copies until it is released, lapses or is committed', async () => {
    let nowMs = Date.now()
    const [receiver, wire] = [worker({ now: () => nowMs }), await mqtt.sign(planner(), task)]
    const lease = async (given: any = wire): Promise<any> => mqtt.lease(receiver, given, { leaseMs: 1000 })
    const first = await lease()
    expect(await lease()).toMatchObject({ phase: 'rejected_replay', code: 'in_progress', retryable: true })
    await first.release()
    expect((await lease()).ok).toBe(true)
    nowMs += 1001
    await (await lease()).commit()
    nowMs += 5000
    expect([(await lease()).code, (await lease('junk')).code, (await lease()).commit]).toEqual([
      'replayed',
      'malformed',
      undefined,
    ])
  })
})

describe('mistakes', () => {
  const { sender } = party('planner', 'worker')
  const { receiver } = party('worker', 'planner')

  test.each([
    undefined,
    '',
    'mqtt',
    'ws',
    'queue:a.b',
    'sealwire:a.b',
    '.a',
    'a.',
    'a b.c',
    `a.${'b'.repeat(255)}`,
  ])('the name %j is refused', (name) =>
    expect(() => defineBinding({ name } as any)).toThrow("like 'acme.mqtt'"),
  )

  test.each<[string, () => Promise<unknown>]>([
    ['recipient must', () => mqtt.sign(sender, { ...task, recipient: undefined } as any)],
    ['its own capability', () => mqtt.sign(sender, { ...task, capability: 'sealwire:ws' } as any)],
    ['format must', () => mqtt.sign(sender, task, { format: 'xml' } as any)],
    ['check must', () => mqtt.receive(receiver, '', { check: true } as any)],
    ['leaseMs must', () => mqtt.lease(receiver, '', undefined as any)],
    ['call lease()', () => mqtt.receive(receiver, '', { leaseMs: 1000 } as any)],
    ['got undefined', () => mqtt.receive(undefined as any, '')],
    ['reserved', () => sender.sign({ ...task, capability: mqtt.capability })],
    ['createSender()', () => mqtt.sign(receiver as any, task)],
    ['createReceiver()', () => mqtt.receive(sender as any, '')],
  ])('%s', (text, call) => expect(call()).rejects.toMatchObject(mistake(text)))
})

test('settings show what a party was set up with, and no key', async () => {
  const sender = createSender({
    id: 'a',
    key: { alg: 'HS256', keyId: 'k', secret: SECRET },
    ttlMs: 5,
    format: 'json',
  })
  expect(Object.keys(senderSettings(sender))).toEqual(['format', 'ttlMs', 'encrypts', 'crypto', 'now'])
  expect(senderSettings(sender)).toMatchObject({ format: 'json', ttlMs: 5 })
  expect(decodeEnvelope(await mqtt.sign(sender, task)).envelope?.header.ttlMs).toBe(5)
  expect(receiverSettings(party('a', 'b', {}, { maxBytes: 99 }).receiver).maxBytes).toBe(99)
})

test("refuse gives a rejection that the receiver's telemetry hears of", () => {
  const telemetry = vi.fn()
  const rejection = refuse(party('a', 'b', {}, { telemetry }).receiver, {
    code: 'missing_signature',
    message: 'None',
  })
  expect(rejection).toMatchObject({ ok: false, phase: 'rejected_missing_signature', retryable: false })
  expect(telemetry.mock.calls).toMatchObject([[{ code: 'missing_signature', reason: 'None' }]])
})

test('a replay guard claims and leases entries of any scheme', async () => {
  const phases: string[] = []
  const guard = createReplayGuard({
    replayCache: createMemoryReplayStore(),
    telemetry: ({ phase }) => phases.push(phase),
  })
  const nowMs = Date.now()
  const entry = (messageId: string) => ({
    sender: 'acme.hook',
    messageId,
    nonce: '1',
    expiresAtMs: nowMs + 60_000,
  })
  expect(await guard.claim(entry('a'), nowMs)).toBeUndefined()
  expect(await guard.claim(entry('a'), nowMs)).toMatchObject({ code: 'replayed' })
  const held: any = await guard.lease(entry('b'), nowMs, 1000)
  expect(await guard.lease(entry('b'), nowMs, 1000)).toMatchObject({ code: 'in_progress' })
  await held.commit()
  expect(await guard.claim(entry('b'), nowMs)).toMatchObject({ code: 'replayed' })
  expect(phases).toEqual(['accepted', 'rejected_replay', 'accepted', 'rejected_replay', 'rejected_replay'])
})

test('a replay guard refuses an entry that a store would forget at once', async () => {
  const guard = createReplayGuard({ replayCache: createMemoryReplayStore() })
  const inSeconds = {
    sender: 'a',
    messageId: 'b',
    nonce: 'c',
    expiresAtMs: Math.floor(Date.now() / 1000) + 60,
  }
  expect(await guard.claim(inSeconds, Date.now())).toMatchObject({ code: 'expired' })
  expect(await guard.lease(inSeconds, Date.now(), 1000)).toMatchObject({ code: 'expired' })
})
