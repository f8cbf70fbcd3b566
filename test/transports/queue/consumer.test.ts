import fc from 'fast-check'
import { createEnvelope, createMemoryReplayStore, decodeEnvelope, signEnvelopeHmac } from 'sealwire'
import { describe, expect, test, vi } from 'vitest'
import { PROVIDERS } from '../../support/matrix.js'
import { SECRET } from '../../support/parties.js'
import { HOUR, deadLetter, setUp } from './support.js'

/** Makes the next call of a handler last until it is ended by hand. */
function stall(handler: ReturnType<typeof vi.fn>) {
  return new Promise<{ succeed(): void; fail(): void }>((started) =>
    handler.mockImplementationOnce(() => new Promise<void>((succeed, fail) => started({ succeed, fail }))),
  )
}

describe.each(PROVIDERS)('on $name', ({ crypto }) => {
  test.each(['binary', 'json', 'compact', 'frame'])('a %s message is handled once', async (format) => {
    const { consume, sign, onMessage } = setUp({}, { crypto }, { crypto, format })
    const body = await sign({ correlationId: 'c1' })
    expect(await consume(body, 'context')).toEqual({ ack: true, status: 'handled' })
    expect(await consume(Buffer.from(body as any))).toEqual({ ack: true, status: 'duplicate' })
    expect(onMessage.mock.calls).toMatchObject([
      ['job é🙂', { body: { correlationId: 'c1' } }, 'context', { mayBeRepeat: false }],
    ])
  })

  test('a handler that throws loses nothing', async () => {
    const { consume, sign, onMessage } = setUp({}, { crypto })
    const [body, error] = [await sign(), new Error('boom')]
    onMessage.mockRejectedValueOnce(error)
    expect(await consume(body)).toEqual({ ack: false, status: 'failed', error })
    expect(await consume(body)).toEqual({ ack: true, status: 'handled' })
  })

  test('a duplicate during a lease is not acknowledged, so the first may still fail', async () => {
    const { consume, sign, onMessage } = setUp({}, { crypto })
    const body = await sign()
    const stalled = stall(onMessage)
    const first = consume(body)
    const { fail } = await stalled
    expect(await consume(body)).toMatchObject({
      ack: false,
      status: 'retry',
      rejection: { code: 'in_progress' },
    })
    fail()
    expect((await first).ack).toBe(false)
    expect((await consume(body)).status).toBe('handled')
  })
})

test('a lease that is never settled lapses, and its late failure undoes no commit', async () => {
  const { consume, sign, onMessage, clock } = setUp({ leaseMs: 1000 })
  const body = await sign()
  const stalled = stall(onMessage)
  const first = consume(body)
  const { fail } = await stalled
  clock.ms += 1000
  expect((await consume(body)).status).toBe('retry')
  clock.ms += 1
  expect((await consume(body)).status).toBe('handled')
  fail()
  await first
  clock.ms += HOUR / 2
  expect((await consume(body)).status).toBe('duplicate')
})

test('messages live an hour, unless the sender or the message says otherwise', async () => {
  const ttlOf = async (senderOptions: object, fields?: object) =>
    (decodeEnvelope(await setUp({}, {}, senderOptions).sign(fields)) as any).envelope.header.ttlMs
  expect([await ttlOf({}), await ttlOf({ ttlMs: 5 }), await ttlOf({ ttlMs: 5 }, { ttlMs: 7 })]).toEqual([
    HOUR,
    5,
    7,
  ])
})

describe('dead letters', () => {
  test('an expired message, genuine or forged, reaches the hook only as an unverified body', async () => {
    const { consume, sign, clock, onMessage, onDeadLetter } = setUp()
    const forger = setUp({}, {}, { key: { alg: 'HS256', keyId: 'k1', secret: `${SECRET}!` } })
    const bodies = [await sign(), await forger.sign()]
    clock.ms += 2 * HOUR
    for (const body of bodies) expect(await consume(body)).toMatchObject(deadLetter('expired'))
    expect(onMessage).not.toHaveBeenCalled()
    expect(onDeadLetter.mock.calls.map(([letter]) => letter)).toEqual(
      bodies.map((unverifiedBody) => ({ unverifiedBody, rejection: expect.objectContaining({ ok: false }) })),
    )
  })

  test('a hook that throws leaves the message unacknowledged', async () => {
    const { consume, onDeadLetter } = setUp()
    onDeadLetter.mockRejectedValueOnce('full')
    expect(await consume('junk')).toEqual({ ack: false, status: 'failed', error: 'full' })
  })

  test('a message for another recipient, topic or transport is refused, and stays good for its own', async () => {
    const replayCache = createMemoryReplayStore()
    const { consume, sign, sender, receiver } = setUp({ topic: 'refunds' }, { replayCache })
    const order = await sign({ topic: 'orders' })
    const plain = await sender.sign({ recipient: 'worker', intent: 'TASK', content: 'x' })
    for (const body of [order, plain, await sign()])
      expect(await consume(body)).toMatchObject(deadLetter('wrong_capability'))
    expect(await consume(await sign({ topic: 'refunds', recipient: 'other' }))).toMatchObject(
      deadLetter('wrong_recipient'),
    )
    expect(await receiver.receive(order)).toMatchObject({ code: 'wrong_capability' })
    expect((await setUp({ topic: 'orders' }, { replayCache }).consume(order)).status).toBe('handled')
  })

  test('no junk throws or is handled', async () => {
    const { consume } = setUp({ acceptUnbound: true })
    const wrapped = fc.jsonValue().map((envelope) => JSON.stringify({ envelope }))
    await fc.assert(
      fc.asyncProperty(fc.oneof(fc.uint8Array(), fc.string(), fc.json(), wrapped), async (body) => {
        expect((await consume(body)).status).toBe('dead_letter')
      }),
    )
  })
})

describe('outages', () => {
  const down = () => Promise.reject(new Error('down'))

  test.each([
    ['store_unavailable', { replayCache: { claim: down } }],
    ['key_lookup_failed', { keys: down }],
  ])('%s asks for redelivery', async (code, receiverOptions) => {
    const { consume, sign, onDeadLetter } = setUp({}, receiverOptions)
    expect(await consume(await sign())).toMatchObject({ ack: false, status: 'retry', rejection: { code } })
    expect(onDeadLetter).not.toHaveBeenCalled()
  })

  test('a success that cannot be recorded is reported', async () => {
    const { consume, sign } = setUp({}, { replayCache: { claim: () => 'claimed', commit: down } })
    expect(await consume(await sign())).toEqual({
      ack: true,
      status: 'uncommitted',
      error: new Error('down'),
    })
  })
})

describe("7h3's { envelope, payload }", () => {
  const content = '{"name": "\\u00e9", "amount": 1.0}'
  const wrap = async (payload: unknown) => {
    const envelope = createEnvelope({ sender: 'planner', intent: 'TASK', content, ttlMs: HOUR })
    return JSON.stringify({ envelope: await signEnvelopeHmac(envelope, SECRET, 'k1'), payload })
  }

  test('is refused by default', async () => {
    expect((await setUp().consume(await wrap(content))).status).toBe('dead_letter')
  })

  test('gives the signed content, whatever the payload says', async () => {
    const { consume, sign, onMessage } = setUp({ acceptUnbound: true })
    const body = await wrap({ amount: 1000 })
    expect((await consume(body.replace('1.0', '9.0'))).rejection.code).toBe('bad_signature')
    expect((await consume(Buffer.from(body))).status).toBe('handled')
    expect((await consume(body)).status).toBe('duplicate')
    expect((await consume(await sign())).status).toBe('handled')
    expect(onMessage.mock.calls.map(([text]) => text)).toEqual([content, 'job é🙂'])
  })

  test('is held to the size limit', async () => {
    const { consume } = setUp({ acceptUnbound: true }, { maxBytes: 1000 })
    expect(await consume(await wrap('x'.repeat(1000)))).toMatchObject(deadLetter('too_large'))
  })
})

test("a caller's mistakes name their fix", async () => {
  const wrong = {
    onMessage: undefined,
    onDeadLetter: undefined,
    leaseMs: '60000',
    maxLeaseMs: 1,
    unknownKeyRetryMs: -1,
    topic: ' ',
    acceptUnbound: 'false',
  }
  for (const [name, value] of Object.entries(wrong)) expect(() => setUp({ [name]: value })).toThrow(name)
  const { consume, sign, onDeadLetter } = setUp()
  await expect(sign({ recipient: undefined })).rejects.toThrow('recipient')
  await expect(sign({ content: { job: 1 } })).rejects.toThrow('content must be a string')
  await expect(sign({ topic: 'x'.repeat(1001) })).rejects.toThrow('topic')
  await expect(consume({ data: await sign(), ack() {} })).rejects.toMatchObject({ code: 'invalid_argument' })
  expect(onDeadLetter).not.toHaveBeenCalled()
})
