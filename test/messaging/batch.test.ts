import fc from 'fast-check'
import { createHmac } from 'node:crypto'
import { createMemoryReplayStore, createReceiver, createSender, generateKeyPair } from 'sealwire'
import { createDictionary, decodeFrame, encodeFrame } from 'sealwire/frame'
import { expect, test, vi } from 'vitest'
import { envelopes, utf8 } from '../support/arbitraries.js'
import { PROVIDERS, describeOnBackends } from '../support/matrix.js'
import { SECRET, party } from '../support/parties.js'
import { NOW, referenceSigned as signed } from '../support/reference.js'

const clock = { now: () => NOW }
const planner = (options = {}) => party('planner', 'worker', { ...clock, ...options }).sender
const worker = (options = {}) => party('worker', 'planner', {}, { ...clock, ...options }).receiver
const tasks = (...contents: string[]) => contents.map((content) => ({ intent: 'TASK' as const, content }))
const to = { recipient: 'worker' }
const codes = (results: any[]) => results.map(({ code }) => code ?? 'accepted')
const payloadOf = (frame: Uint8Array) => Buffer.from((decodeFrame(frame) as any).payload)

describeOnBackends('signed batches', () => {
  test('carry any messages, in order, each with its own id', async () => {
    await fc.assert(
      fc.asyncProperty(fc.array(envelopes, { minLength: 1 }), async (samples) => {
        const bodies = samples.map(({ body }) => body)
        const results: any[] = await worker().receiveBatch(await planner().signBatch(bodies, to))
        expect(results.map(({ envelope }) => envelope.body)).toEqual(bodies)
        expect(new Set(results.map(({ envelope }) => envelope.header.messageId)).size).toBe(bodies.length)
        expect(results[0].envelope.header).toMatchObject({
          sender: 'planner',
          recipient: 'worker',
          timestampMs: NOW,
          ttlMs: 60_000,
        })
      }),
      { numRuns: 100 },
    )
  })

  test.each(PROVIDERS)('verify once and claim once, with Ed25519 on $name', async ({ crypto }) => {
    const key = { alg: 'ED25519', keyId: 'k1', ...(await generateKeyPair()) } as const
    const [replayCache, keys, telemetry] = [createMemoryReplayStore(), vi.fn(() => key), vi.fn()]
    const receiver = createReceiver({ id: 'worker', keys, replayCache, crypto, telemetry })
    const wire = await createSender({ id: 'planner', key, crypto }).signBatch(tasks('a', 'b'))
    expect(codes(await receiver.receiveBatch(wire))).toEqual(['accepted', 'accepted'])
    expect([replayCache.size, keys.mock.calls.length]).toEqual([1, 1])
    expect(telemetry.mock.calls.map(([{ phase }]) => phase)).toEqual(['decoded', 'accepted', 'accepted'])
    expect(codes(await receiver.receiveBatch(wire))).toEqual(['replayed'])
  })

  test('any edit refuses the whole batch, even with the checksum mended and any key id allowed', async () => {
    const payload = payloadOf(await planner().signBatch(tasks('one', 'two', 'six'), to))
    const receiver = worker({ keys: () => ({ alg: 'HS256', secret: SECRET }) })
    const flips = Array.from({ length: payload.length * 8 }, (_, bit) =>
      payload.with(bit >> 3, payload[bit >> 3] ^ (1 << (bit & 7))),
    )
    const moved = Buffer.from(payload.toString('latin1').replace('onetwo', 'twoone'), 'latin1')
    const dropped = Buffer.concat([
      payload.subarray(0, 59),
      payload.subarray(68, -35),
      payload.subarray(-32),
    ]).fill(2, 29, 30)
    for (const edit of flips)
      expect(await receiver.receiveBatch(encodeFrame(2, edit))).toMatchObject([{ ok: false }])
    for (const edit of [moved, dropped])
      expect(codes(await receiver.receiveBatch(encodeFrame(2, edit)))).toEqual(['bad_signature'])
    expect(codes(await receiver.receiveBatch(encodeFrame(1, payload)))).toEqual(['malformed'])
    expect(codes(await receiver.receiveBatch(encodeFrame(2, payload)))).toEqual(Array(3).fill('accepted'))
  })

  test('a buffer that is reused during the key lookup cannot pass off other messages', async () => {
    const genuine = await planner().signBatch(tasks('good'), to)
    const buffer = encodeFrame(
      2,
      Buffer.from(payloadOf(genuine).toString('latin1').replace('good', 'evil'), 'latin1'),
    )
    const pending = worker({ keys: async () => ({ alg: 'HS256', secret: SECRET }) }).receiveBatch(buffer)
    buffer.set(genuine)
    expect(codes(await pending)).toEqual(['bad_signature'])
  })

  test.each(PROVIDERS)('what a signer made wrongly is refused whole on $name', async ({ crypto }) => {
    const payload = payloadOf(await planner().signBatch(tasks('a', 'b'), to))
    const resigned = (bytes: Uint8Array) => {
      const signed = bytes.subarray(0, -32)
      return encodeFrame(2, Buffer.concat([signed, createHmac('sha256', SECRET).update(signed).digest()]))
    }
    const edits = [
      payload,
      payload.with(50, 7),
      payload.with(-33, 0xff),
      payload.with(15, 2),
      payload.with(29, 3),
      payload.with(29, 0),
    ]
    const results = await Promise.all(edits.map((edit) => worker({ crypto }).receiveBatch(resigned(edit))))
    expect(results.flatMap(codes)).toEqual([
      'accepted',
      'accepted',
      'malformed',
      'malformed',
      'unsupported_version',
      'malformed',
      'malformed',
    ])
  })

  test('go through the same checks as one message', async () => {
    const wire = await planner().signBatch(tasks('a', 'b'), { recipient: 'other', ttlMs: 5 })
    expect(codes(await worker().receiveBatch(wire))).toEqual(['wrong_recipient'])
    expect(codes(await worker({ now: () => NOW + 6 }).receiveBatch(wire))).toEqual(['expired'])
    expect(await worker().receive(wire)).toMatchObject({
      code: 'malformed',
      message: expect.stringContaining('receiveBatch'),
    })
    expect(codes(await worker().receiveBatch(signed()))).toEqual(['accepted'])
    expect(
      await worker().receiveBatch(await planner().signBatch(tasks(...Array(10_000).fill('')), to)),
    ).toHaveLength(10_000)
  })

  test('a dictionary shrinks frames and batches, and a mismatch is an error', async () => {
    const dictionary = createDictionary(['a long phrase that repeats'])
    const other = createDictionary(['another phrase'])
    const [message] = tasks('a long phrase that repeats'.repeat(100))
    const sender = planner({ format: 'frame', dictionary })
    for (const wire of [await sender.sign(message), await sender.signBatch([message], to)]) {
      expect(wire.length).toBeLessThan(420)
      expect(await worker({ dictionary: [other, dictionary] }).receiveBatch(wire)).toMatchObject([
        { envelope: { body: message } },
      ])
      for (const options of [{}, { dictionary: other }])
        expect(codes(await worker(options).receiveBatch(wire))).toEqual(['dictionary_mismatch'])
      expect(await worker({ dictionary: { ...other, id: dictionary.id } }).receiveBatch(wire)).toMatchObject([
        { ok: false },
      ])
      const keys = vi.fn()
      expect([
        codes(await worker({ dictionary, keys, maxBytes: 2000 }).receiveBatch(wire)),
        keys.mock.calls,
      ]).toEqual([['too_large'], []])
    }
  })
})

test.each([
  [[]],
  [tasks(...Array(10_001).fill(''))],
  [[null]],
  ...[{ recipient: 'x' }, { ttlMs: 1 }, { messageId: 'm' }, { capability: 'sealwire:x' }].map((change) => [
    [{ ...tasks('a')[0], ...change }],
  ]),
])('signBatch refuses mistake %#', (messages) =>
  expect(planner().signBatch(messages as any, to)).rejects.toMatchObject({ code: 'invalid_argument' }),
)

describeOnBackends("7h3's JSON batches", () => {
  const item = (nonce: string, more = {}) =>
    JSON.stringify({ ...signed({ nonce }, { content: '],["\\' }), ...more })

  test('give a verdict for each item, in order', async () => {
    const dressed = item('3', { ok: true, diagnostics: [], envelope: signed(), signature: undefined })
    const batch = `\ufeff [ ${item('1')},\r\n${item('1')}, ${dressed}, [1,2], ${item('4').replace('"4"', '"5"')}, ${item('2')} ]\n`
    for (const wire of [batch, utf8(batch)]) {
      expect(codes(await worker().receiveBatch(wire))).toEqual([
        'accepted',
        'replayed',
        'malformed',
        'malformed',
        'bad_signature',
        'accepted',
      ])
    }
    expect(await worker().receive(batch)).toHaveProperty('message', expect.stringContaining('receiveBatch'))
  })

  test.each([
    '[]',
    '[ ]',
    '[',
    `[${item('1')},]`,
    `[${item('1')}] x`,
    `[${item('1')},{]}]`,
    `[${Array(10_001).fill(0)}]`,
    'junk',
  ])('a refused or empty one gives exactly one failure (%#)', async (wire) =>
    expect(await worker().receiveBatch(wire)).toMatchObject([{ ok: false }]),
  )

  test('reach the store in one tick', async () => {
    const claimsAtNextTick: number[] = []
    let claims = 0
    const claim = async () => (claims++, await 0, claimsAtNextTick.push(claims), 'claimed')
    await worker({ replayCache: { claim } }).receiveBatch(`[${['1', '2', '3'].map((nonce) => item(nonce))}]`)
    expect(claimsAtNextTick).toEqual([3, 3, 3])
  })
})
