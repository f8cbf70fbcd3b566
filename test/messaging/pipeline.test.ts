import { createMemoryReplayStore, createReceiver, createSender, webCrypto } from 'sealwire'
import { expect, test, vi } from 'vitest'
import { Fault } from '../../src/internal/fault.js'
import { receiverPort, senderPort } from '../../src/messaging/binding.js'
import { codeOf } from '../support/arbitraries.js'
import { PROVIDERS } from '../support/matrix.js'
import { SECRET, party } from '../support/parties.js'
import { NOW, referenceSigned as signed } from '../support/reference.js'

const key = { alg: 'HS256', keyId: 'k1', secret: SECRET } as const
const worker = (options = {}) => party('worker', 'planner', {}, { now: () => NOW, ...options }).receiver
const task = { intent: 'TASK', content: 'hello' } as const
const fail = () => {
  throw new Error('redis://user:password@host')
}

test('telemetry sees all eight phases', async () => {
  const events: any[] = []
  const receiver = worker({ telemetry: (event: object) => events.push(event) })
  const wires = [
    signed(),
    signed(),
    signed({ timestampMs: NOW * 2 }),
    signed({ ttlMs: 0 }),
    { ...signed(), signature: undefined },
    signed({ sender: 'x' }),
    signed({}, {}, 'wrong'),
  ]
  for (const wire of [...wires, 'junk']) await receiver.receive(wire)
  const outcomes = [
    'accepted',
    ...['replay', 'clock_skew', 'validation', 'missing_signature', 'missing_material', 'bad_signature'].map(
      (why) => `rejected_${why}`,
    ),
  ]
  expect(events.map(({ phase }) => phase)).toEqual([
    ...outcomes.flatMap((outcome) => ['decoded', outcome]),
    'rejected_validation',
  ])
  expect(events[1]).toStrictEqual({
    phase: 'accepted',
    nowMs: NOW,
    sender: 'planner',
    messageId: 'm1',
    alg: 'HS256',
  })
  expect(events[3]).toMatchObject({
    sender: 'planner',
    alg: 'HS256',
    code: 'replayed',
    reason: expect.stringContaining('Replay detected'),
  })
  expect(events.at(-1)).toStrictEqual({
    phase: 'rejected_validation',
    nowMs: NOW,
    code: 'malformed',
    reason: 'Invalid JSON envelope',
  })
})

test.each([fail, async () => fail(), () => new Promise(() => {})])(
  'a broken hook changes no verdict (%#)',
  async (telemetry) => {
    const receiver = worker({ telemetry })
    expect([(await receiver.receive(signed())).ok, (await receiver.receive(signed())).ok]).toEqual([
      true,
      false,
    ])
  },
)

test('a resolver is asked every time, so a withdrawn or changed key stops working at once', async () => {
  const secret = Buffer.from(SECRET)
  const keys = vi.fn<any>(() => ({ alg: 'HS256', secret }))
  const receiver = worker({ keys })
  expect((await receiver.receive(signed())).ok).toBe(true)
  expect(keys).toHaveBeenCalledWith(signed().signature, 'planner')
  secret.fill(7)
  expect(await receiver.receive(signed({ nonce: '2' }))).toMatchObject({ code: 'bad_signature' })
  keys.mockReturnValue(null)
  expect(await receiver.receive(signed({ nonce: '3' }))).toMatchObject({
    code: 'unknown_key',
    retryable: false,
  })
})

test.each<[object, string, string, boolean]>([
  [{ keys: fail }, 'rejected_missing_material', 'key_lookup_failed', true],
  [{ keys: async () => fail() }, 'rejected_missing_material', 'key_lookup_failed', true],
  [{ keys: () => ({ alg: 'HS256', secret: 'password' }) }, 'rejected_missing_material', 'invalid_key', false],
  [{ keys: () => ({ alg: 'ED25519', secret: SECRET }) }, 'rejected_missing_material', 'unknown_key', false],
  [{ replayCache: { claim: fail } }, 'rejected_replay', 'store_unavailable', true],
  [{ replayCache: { claim: async () => fail() } }, 'rejected_replay', 'store_unavailable', true],
  [{ replayCache: { claim: () => true } }, 'rejected_replay', 'store_unavailable', true],
  [{ replayCache: { claim: async () => 'full' } }, 'rejected_replay', 'store_full', true],
  [
    { crypto: { ...webCrypto, hmac: () => ({ verify: async () => fail() }) } },
    'rejected_bad_signature',
    'bad_signature',
    false,
  ],
])('a failing part refuses the message and leaks nothing (%#)', async (options, phase, code, retryable) => {
  expect(await worker(options).receive(signed())).toStrictEqual({
    ok: false,
    phase,
    code,
    retryable,
    message: expect.not.stringContaining('password'),
  })
})

test('a message that expires while it is being verified is refused', async () => {
  let nowMs = NOW
  const pending = worker({ now: () => nowMs }).receive(signed())
  nowMs += 60_001
  expect(await pending).toMatchObject({ code: 'expired' })
})

test('a replay is refused up to the last instant of a post-dated message', async () => {
  let nowMs = NOW
  const receiver = worker({ now: () => nowMs })
  const wire = signed({ timestampMs: NOW + 30_000 })
  await receiver.receive(wire)
  nowMs += 90_000
  expect(await receiver.receive(wire)).toMatchObject({ code: 'replayed' })
})

test('a binding needs its capability and a recipient, and its refusal uses up nothing', async () => {
  const port = receiverPort(worker())
  const capability = 'sealwire:test'
  const wire = signed({}, { capability })
  const check = vi.fn(async () => new Fault('binding_mismatch', 'no'))
  expect(await port.receive(signed(), { capability })).toMatchObject({ code: 'wrong_capability' })
  expect(await port.receive(signed({ recipient: undefined }, { capability }), { capability })).toMatchObject({
    code: 'wrong_recipient',
  })
  expect(await port.receive(signed({}, { capability }, 'wrong'), { capability, check })).toMatchObject({
    code: 'bad_signature',
  })
  expect(check).not.toHaveBeenCalled()
  expect(await port.receive(wire, { capability, check })).toMatchObject({ code: 'binding_mismatch' })
  expect((await port.receive(wire, { capability })).ok).toBe(true)
})

test("a binding checks a batch's messages in order, and one fault refuses them all", async () => {
  const capability = 'sealwire:test'
  const messages = ['a', 'b', 'c', 'd'].map((content) => ({ ...task, content, capability }))
  const wire = await senderPort(party('planner', 'worker', { now: () => NOW }).sender).signBatch(messages, {
    recipient: 'worker',
  })
  for (const wrap of [(value: any) => value, (value: any) => Promise.resolve(value)]) {
    for (const [bad, expected, results] of [
      ['c', 'abc', 1],
      ['none', 'abcd', 4],
    ] as const) {
      let seen = ''
      const check = ({ body }: any) => (
        (seen += body.content),
        wrap(body.content === bad ? new Fault('binding_mismatch', 'no') : undefined)
      )
      expect([(await receiverPort(worker()).receiveBatch(wire, { capability, check })).length, seen]).toEqual(
        [results, expected],
      )
    }
  }
  expect(await worker().receiveBatch(wire)).toMatchObject([{ code: 'wrong_capability' }])
})

test('a lease holds off duplicates until it is released, lapses or is committed', async () => {
  let nowMs = NOW
  const port = receiverPort(worker({ now: () => nowMs }))
  const lease = async (wire = signed()): Promise<any> => port.lease(wire, { capability: undefined }, 1000)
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

test.each(PROVIDERS)(
  'constructors read no clock, draw no randomness and start no timer on $name',
  ({ crypto: provider }) => {
    const spies = [
      vi.spyOn(Date, 'now'),
      vi.spyOn(crypto, 'getRandomValues'),
      vi.spyOn(globalThis, 'setTimeout'),
      vi.spyOn(crypto.subtle, 'importKey'),
    ]
    party('a', 'b', { crypto: provider }, { crypto: provider })
    const calls = spies.map((spy) => spy.mock.calls.length)
    vi.restoreAllMocks()
    expect(calls).toEqual([0, 0, 0, 0])
  },
)

test('a thousand receivers share one core, and import a key once each', async () => {
  await worker().receive(JSON.stringify(signed()))
  const [instances, imports] = [vi.spyOn(WebAssembly, 'Instance'), vi.spyOn(crypto.subtle, 'importKey')]
  for (let count = 0; count < 1000; count++) {
    const receiver = worker({ keys: () => key })
    await Promise.all([1, 2].map((nonce) => receiver.receive(JSON.stringify(signed({ nonce: `${nonce}` })))))
  }
  expect([instances.mock.calls.length, imports.mock.calls.length]).toEqual([0, 1000])
  vi.restoreAllMocks()
})

test.each<[object, RegExp]>([
  [{ replayCache: undefined }, /replayCache is required/],
  [{ id: '' }, /^id must/],
  [{ keys: {} }, /keys must be a list/],
  [{ keys: [key] }, /keys\[0\].sender/],
  [{ keys: Array(2).fill({ sender: 'a', ...key }) }, /keys\[1\] repeats/],
  [{ maxClockSkewMs: NaN }, /milliseconds.*NaN/],
  [{ maxClockSkewMs: 1e9 }, /to 900000, got 1000000000/],
  [{ maxTtlMs: '60000' }, /milliseconds.*Number\(\)/],
  [{ maxBytes: 0 }, /maxBytes/],
  [{ crypto: globalThis.crypto }, /nodeCrypto/],
  [{ telemetry: {} }, /telemetry/],
  [{ now: NOW }, /now must be a function/],
])('a receiver refuses a mistake at set-up (%#)', (options, message) => {
  const create = () =>
    createReceiver({ id: 'worker', keys: [], replayCache: createMemoryReplayStore(), ...options })
  expect(create).toThrow(message)
  expect(codeOf(create)).toBe('invalid_argument')
})

test.each([
  { id: ' ' },
  { ttlMs: '60000' },
  { ttlMs: 86_400_001 },
  { format: 'cbor' },
  { dictionary: ['a'] },
  { key: { ...key, keyId: '' } },
])('a sender refuses %j at set-up', (options) =>
  expect(codeOf(() => createSender({ id: 'planner', key, ...options } as any))).toBe('invalid_argument'),
)

test.each<[object, RegExp]>([
  [{ content: '🙂'.slice(0, 1) }, /content has a lone surrogate/],
  [{ content: {} }, /content must be a string/],
  [{ correlationId: 7 }, /correlationId must be a string/],
  [{ intent: 'task' }, /Unsupported intent/],
  [{ capability: 'sealwire:http' }, /reserved/],
  [{ recipient: '\ud800' }, /recipient/],
  [{ messageId: '' }, /messageId/],
  [{ ttlMs: 0.5 }, /ttlMs/],
])('a sender signs nothing that a receiver would refuse (%#)', async (change, message) => {
  await expect(party('a', 'b').sender.sign({ ...task, ...change })).rejects.toThrow(message)
})
