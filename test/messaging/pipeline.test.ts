import { webCrypto } from 'sealwire'
import { expect, test, vi } from 'vitest'
import { SECRET, party } from '../support/parties.js'
import { NOW, referenceSigned as signed } from '../support/reference.js'

const worker = (options = {}) => party('worker', 'planner', {}, { now: () => NOW, ...options }).receiver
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
