import fc from 'fast-check'
import {
  createEnvelope,
  createMemoryReplayStore,
  decodeEnvelope,
  encodeEnvelope,
  signEnvelopeHmac,
} from 'sealwire'
import { trainDictionary } from 'sealwire/frame'
import { createKeyring } from 'sealwire/keys'
import { describe, expect, test, vi } from 'vitest'
import { SECRET } from '../../support/parties.js'
import { DAY, HOUR, MINUTE, deadLetter, retry, setUp } from './support.js'

const KEY = { alg: 'HS256', keyId: 'k1', secret: SECRET } as const
const FORGED = { key: { ...KEY, secret: `${SECRET}!` } }
const UNKNOWN = { key: { ...KEY, keyId: 'k2' } }
const HANDLED = { ack: true, status: 'handled' }
const FORMATS = ['binary', 'json', 'compact', 'frame']
const LAST = { lastAttempt: true }
const down = () => Promise.reject(new Error('down'))
const headerOf = (body: any) => (decodeEnvelope(body) as any).envelope.header

/** Delivers a body as a broker that obeys `retryAfterMs` would. */
async function deliverUntilAck({ consume, clock }: ReturnType<typeof setUp>, body: unknown) {
  const startMs = clock.ms
  for (let attempts = 1; attempts < 200; attempts++) {
    const outcome = await consume(body)
    if (outcome.ack) return { ...outcome, tookMs: clock.ms - startMs }
    expect(Number.isInteger(outcome.retryAfterMs) && outcome.retryAfterMs > 0).toBe(true)
    clock.ms += outcome.retryAfterMs
  }
  return expect.unreachable('The job circulates for ever')
}

describe('bodies', () => {
  const viaJson = (value: unknown) => JSON.parse(JSON.stringify(value))

  test.each<[string, string, (body: any) => unknown]>([
    ['a Uint8Array that went through JSON', 'binary', viaJson],
    ['a Buffer that went through JSON', 'frame', (body) => viaJson(Buffer.from(body))],
    ['an array of bytes', 'binary', (body) => [...body]],
    ['an ArrayBuffer', 'binary', (body) => body.slice().buffer],
    ['parsed JSON', 'json', JSON.parse],
    ['parsed compact JSON', 'compact', JSON.parse],
  ])('%s is read', async (_, format, carry) => {
    const { consume, sign } = setUp({}, {}, { format })
    const body = await sign()
    expect([await consume(carry(body)), (await consume(body)).status]).toEqual([HANDLED, 'duplicate'])
  })

  test('anything else becomes a dead letter of text or bytes', async () => {
    const { consume, onDeadLetter } = setUp({ acceptUnbound: true })
    const cycle: any = {}
    cycle.self = cycle
    // A structured clone can share its parts, and so be far larger as JSON.
    let shared: unknown = 'x'
    for (let depth = 0; depth < 60; depth++) shared = [shared, shared]
    const nearBytes = fc.array(fc.oneof(fc.integer({ min: -1, max: 256 }), fc.double(), fc.string()))
    const bodies = fc.oneof(
      fc.anything({ withBigInt: true, withMap: true, withTypedArray: true, withSparseArray: true }),
      nearBytes.map((items) => ({ ...items })),
      nearBytes.map((data) => ({ type: 'Buffer', data })),
    )
    const examples = [undefined, null, cycle, shared, new Array(2 ** 32 - 1), { ack: true }]
    await fc.assert(
      fc.asyncProperty(bodies, async (body) => {
        expect((await consume(body)).status).toBe('dead_letter')
        const { unverifiedBody } = onDeadLetter.mock.lastCall![0]
        expect(typeof unverifiedBody === 'string' || ArrayBuffer.isView(unverifiedBody)).toBe(true)
      }),
      { seed: 13, examples: examples.map((body): [unknown] => [body]) },
    )
  })

  test('a dead letter has the bytes that were published', async () => {
    const { consume, sign, onDeadLetter } = setUp({}, { maxBytes: 100 })
    const body = await sign()
    expect(await consume(viaJson(body))).toMatchObject(deadLetter('too_large'))
    expect(onDeadLetter.mock.lastCall![0].unverifiedBody).toEqual(body)
  })

  const dictionary = trainDictionary(Array(20).fill('x'.repeat(100)))
  test.each([...FORMATS.map((format) => ({ format })), { format: 'frame', dictionary }])(
    'signing refuses exactly the $format jobs that are too large for a receiver (%#)',
    async (senderOptions) => {
      const { consume, sign } = setUp({}, { maxBytes: 1000, dictionary }, senderOptions)
      for (let length = 500; length < 1000; length++) {
        const content = `é${'x'.repeat(length)}`
        const signed = await sign({ content, maxBytes: 1000 }).catch((error) => error)
        const { rejection } = await consume(await sign({ content }))
        expect(signed.code).toBe(rejection?.code)
      }
      await expect(sign({ content: 'x'.repeat(2 ** 20) })).rejects.toThrow(/1048576 bytes.*maxBytes/)
      await sign({ content: 'x'.repeat(2 ** 20), maxBytes: 2 ** 21 })
    },
  )
})

describe('a job from a fast clock', () => {
  test.each([31_000, 2 * DAY])('%i ms ahead is retried, and then handled', async (aheadMs) => {
    const policy = vi.fn(() => true)
    const { clock, consume, sign, onDeadLetter } = setUp({}, { policy })
    clock.aheadMs = aheadMs
    const body = await sign()
    expect(await consume(body)).toMatchObject({ ...retry('clock_skew'), retryAfterMs: aheadMs - 30_000 })
    expect([policy.mock.calls, onDeadLetter.mock.calls]).toEqual([[], []])
    clock.ms += aheadMs - 30_000
    expect(await consume(body)).toEqual(HANDLED)
  })

  test.each([
    ['forged', FORGED, HOUR, 'bad_signature'],
    ['under an unknown key', UNKNOWN, HOUR, 'unknown_key'],
    ['over 30 days ahead', {}, 31 * DAY, 'clock_skew'],
  ])('is a dead letter if it is %s', async (_, senderOptions, aheadMs, code) => {
    const { clock, consume, sign } = setUp({}, {}, senderOptions)
    clock.aheadMs = aheadMs
    expect(await consume(await sign())).toMatchObject(deadLetter(code))
  })
})

describe('an unknown key', () => {
  test('is retried until the consumer learns it', async () => {
    const keys = vi.fn().mockReturnValueOnce(undefined).mockReturnValue(KEY)
    const { consume, sign } = setUp({}, { keys })
    const body = await sign()
    expect(await consume(body)).toMatchObject({ ...retry('unknown_key'), retryAfterMs: 5000 })
    expect(await consume(body)).toEqual(HANDLED)
  })

  test.each([
    [{}, 10 * MINUTE],
    [{ unknownKeyRetryMs: 20_000 }, 20_000],
    [{ unknownKeyRetryMs: 0 }, 0],
  ])('with %j is a dead letter after %i ms', async (options, tookMs) => {
    const queue = setUp(options, {}, UNKNOWN)
    expect(await deliverUntilAck(queue, await queue.sign())).toMatchObject({
      ...deadLetter('unknown_key'),
      tookMs,
    })
  })

  test('circulates for a bounded time, whatever dates the job claims', async () => {
    const offset = fc.oneof(fc.integer({ min: -HOUR, max: HOUR }), fc.integer({ min: 0, max: 29 * DAY }))
    await fc.assert(
      fc.asyncProperty(offset, fc.option(offset), async (aheadMs, delayMs) => {
        const queue = setUp({}, {}, UNKNOWN)
        queue.clock.aheadMs = aheadMs
        const notBefore = delayMs === null ? undefined : queue.clock.ms + aheadMs + delayMs
        const { status, tookMs } = await deliverUntilAck(queue, await queue.sign({ notBefore }))
        expect([status, tookMs <= 40 * MINUTE]).toEqual(['dead_letter', true])
      }),
      { seed: 13 },
    )
  })
})

describe('retryAfterMs', () => {
  test("outlasts a dead consumer's lease, but not the job", async () => {
    const { consume, sign } = setUp({}, { replayCache: { claim: () => 'leased' } })
    expect(await consume(await sign())).toMatchObject({ ...retry('in_progress'), retryAfterMs: MINUTE })
    expect((await consume(await sign({ ttlMs: 10_000 }))).retryAfterMs).toBe(5000)
  })
})

describe('the last attempt', () => {
  test.each([
    ['store_unavailable', { replayCache: { claim: down } }],
    ['in_progress', { replayCache: { claim: () => 'leased' } }],
    ['key_lookup_failed', { keys: down }],
    ['unknown_key', { keys: [] }],
    ['clock_skew', { now: () => Date.now() - HOUR }],
  ])('makes a dead letter of %s', async (code, receiverOptions) => {
    const { consume, sign, onDeadLetter } = setUp({}, receiverOptions)
    const body = await sign()
    expect(await consume(body, 1, { lastAttempt: false })).toMatchObject(retry(code))
    expect(await consume(body, 2, LAST)).toMatchObject(deadLetter(code))
    expect(onDeadLetter.mock.calls).toMatchObject([[{ unverifiedBody: body }, 2]])
  })

  test('makes a dead letter of a job whose handler throws, and it can be recovered', async () => {
    const { consume, sign, onMessage, onDeadLetter } = setUp()
    const [body, error] = [await sign(), new Error('boom')]
    onMessage.mockRejectedValueOnce(error)
    expect(await consume(body, undefined, LAST)).toMatchObject({ ...deadLetter('handler_failed'), error })
    expect(onDeadLetter.mock.lastCall![0]).toMatchObject({ unverifiedBody: body, error })
    expect(await consume.recover(body)).toEqual(HANDLED)
    expect((await consume(body, undefined, LAST)).status).toBe('duplicate')
  })

  test('is named exactly', async () => {
    const { consume } = setUp()
    await expect(consume('', undefined, { isLastAttempt: true })).rejects.toThrow('did you mean lastAttempt')
    await expect(consume('', undefined, { lastAttempt: 4 })).rejects.toThrow('lastAttempt must')
  })
})

test("the outcome has the handler's result", async () => {
  const { consume, sign } = setUp({ onMessage: async () => 0 })
  expect(await consume(await sign())).toStrictEqual({ ...HANDLED, result: 0 })
  const silent = setUp()
  expect(await silent.consume(await silent.sign())).toStrictEqual(HANDLED)
})

describe('a delayed job', () => {
  test.each(FORMATS)('in %s never runs early, and lives from when it is due', async (format) => {
    const { clock, consume, sign } = setUp({}, {}, { format })
    const notBefore = clock.ms + 30 * DAY
    const bodies = [await sign({ notBefore }), await sign({ notBefore: new Date(notBefore) })]
    const late = await sign({ notBefore })
    expect(headerOf(late)).toMatchObject({ timestampMs: notBefore, ttlMs: HOUR })
    expect(await consume(bodies[0])).toMatchObject({ ...retry('clock_skew'), retryAfterMs: 30 * DAY })
    clock.ms = notBefore - 1
    expect(await consume(bodies[0])).toMatchObject({ ...retry('clock_skew'), retryAfterMs: 1 })
    clock.ms = notBefore
    expect(await consume(bodies[0])).toEqual(HANDLED)
    clock.ms += HOUR
    expect([await consume(bodies[1]), (await consume(bodies[0])).status]).toEqual([HANDLED, 'duplicate'])
    clock.ms += 1
    expect(await consume(late)).toMatchObject(deadLetter('expired'))
  })

  test('that is overdue when it is signed has its whole life', async () => {
    const { clock, consume, sign } = setUp()
    expect(await consume(await sign({ notBefore: clock.ms - DAY }))).toEqual(HANDLED)
  })

  test('that is forged is a dead letter at once', async () => {
    const { clock, consume, sign } = setUp({}, {}, FORGED)
    expect(await consume(await sign({ notBefore: clock.ms + DAY }))).toMatchObject(
      deadLetter('bad_signature'),
    )
  })

  test('is due within 30 days, in milliseconds', async () => {
    const { clock, sign } = setUp()
    for (const notBefore of [clock.ms + 30 * DAY + 1, Math.floor(clock.ms / 1000), 5000, '1', new Date(NaN)])
      await expect(sign({ notBefore })).rejects.toThrow('notBefore')
    await expect(sign({ delay: 5000 })).rejects.toThrow('did you mean notBefore')
  })

  test.each([{}, { policy: () => true }])('is signed with the key that is current now (%#)', async (more) => {
    const nowMs = Date.now()
    const key = createKeyring([
      { sender: 'planner', ...KEY, notAfterMs: nowMs + DAY },
      { sender: 'planner', ...FORGED.key, keyId: 'k2', notBeforeMs: nowMs + HOUR },
    ])
    const body = await setUp({}, {}, { key, ...more }).sign({ notBefore: nowMs + 7 * DAY })
    expect((decodeEnvelope(body) as any).envelope.signature.keyId).toBe('k1')
  })

  test('alone tells the resolver when it was signed, and never a time to come', async () => {
    const keys = vi.fn((..._: unknown[]) => KEY)
    const { clock, consume, sign } = setUp({}, { keys })
    const signedAtMs = clock.ms
    const body = await sign({ notBefore: signedAtMs + 7 * DAY })
    clock.ms += 7 * DAY
    expect([await consume(body), await consume(await sign())]).toEqual([HANDLED, HANDLED])
    clock.aheadMs = MINUTE
    expect(await consume(await sign({ notBefore: clock.ms + DAY }))).toMatchObject(retry('clock_skew'))
    expect(keys.mock.calls.map((call) => call[2])).toEqual([signedAtMs, undefined, clock.ms])
  })

  test('is handled only if its signing time is well spelt, and within 30 days before it is due', async () => {
    const keys = vi.fn(() => KEY)
    const { clock, consume } = setUp({}, { keys })
    const job = { sender: 'planner', recipient: 'worker', capability: 'sealwire:queue', content: '' }
    async function deliver(time: unknown) {
      const envelope = createEnvelope({ ...job, intent: 'TASK', nonce: `n;signed=${time}`, nowMs: clock.ms })
      return consume(encodeEnvelope(await signEnvelopeHmac(envelope, SECRET, 'k1'), 'json'))
    }
    const examples = [clock.ms + 1, clock.ms - 30 * DAY - 1, `0${clock.ms}`, `${clock.ms}.0`, '', NaN]
    await fc.assert(
      fc.asyncProperty(fc.oneof(fc.string(), fc.integer()), async (time) => {
        expect(await deliver(time)).toMatchObject(deadLetter('invalid_envelope'))
      }),
      { seed: 13, examples: examples.map((time): [string | number] => [time]) },
    )
    expect(keys).not.toHaveBeenCalled()
    expect(await deliver(clock.ms - 30 * DAY)).toEqual(HANDLED)
  })
})

describe('recovering a dead letter', () => {
  const repeats = (onMessage: any) => onMessage.mock.calls.map((call: any) => call[3].mayBeRepeat)

  test('warns that an expired job may have been handled, and runs it only once more', async () => {
    const { clock, consume, sign, onMessage } = setUp()
    const body = await sign()
    await consume(body)
    expect((await consume.recover(body)).status).toBe('duplicate')
    clock.ms += 2 * HOUR
    expect(await consume(body)).toMatchObject(deadLetter('expired'))
    expect(await consume.recover(body)).toEqual({ ...HANDLED, mayBeRepeat: true })
    clock.ms += 29 * DAY
    expect((await consume.recover(body)).status).toBe('duplicate')
    clock.ms += DAY
    expect(await consume.recover(body)).toMatchObject({ status: 'refused', rejection: { code: 'expired' } })
    expect(repeats(onMessage)).toEqual([false, true])
  })

  test('while it is alive needs no warning, and is remembered after it expires', async () => {
    const { clock, consume, sign, onMessage } = setUp()
    const body = await sign()
    await consume.recover(body)
    clock.ms += DAY
    expect([(await consume.recover(body)).status, repeats(onMessage)]).toEqual(['duplicate', [false]])
  })

  test('runs once among consumers that share a store', async () => {
    const shared = { replayCache: createMemoryReplayStore(), now: () => Date.now() + DAY }
    const [one, two] = [setUp({}, shared), setUp({}, shared)]
    const body = await one.sign()
    await Promise.all([one.consume.recover(body), two.consume.recover(body)])
    expect([...repeats(one.onMessage), ...repeats(two.onMessage)]).toEqual([true])
  })

  test('applies every other rule, and makes no second dead letter', async () => {
    const { clock, consume, sign, onMessage, onDeadLetter } = setUp({}, { policy: () => false })
    const bodies = {
      bad_signature: await setUp({}, {}, FORGED).sign(),
      unknown_key: await setUp({}, {}, UNKNOWN).sign(),
      wrong_capability: await sign({ topic: 'other' }),
      policy_denied: await sign(),
      malformed: null,
    }
    const early = await sign({ notBefore: clock.ms + 2 * DAY })
    clock.ms += DAY
    for (const [code, body] of Object.entries(bodies))
      expect(await consume.recover(body)).toMatchObject({
        ack: false,
        status: 'refused',
        rejection: { code },
      })
    expect(await consume.recover(early)).toMatchObject({ ...retry('clock_skew'), retryAfterMs: DAY })
    expect([onMessage.mock.calls, onDeadLetter.mock.calls]).toEqual([[], []])
  })
})
