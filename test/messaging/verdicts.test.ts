import { createHmac } from 'node:crypto'
import { createMemoryReplayStore, receiveEnvelope } from 'sealwire'
import { defineBinding } from 'sealwire/binding'
import { encodeFrame } from 'sealwire/frame'
import { describe, expect, test } from 'vitest'
import { SIGNATURE_BYTES, encodeBatch } from '../../src/envelope/batch.js'
import { PROVIDERS } from '../support/matrix.js'
import { SECRET, party } from '../support/parties.js'
import { NOW, referenceSigned as signed } from '../support/reference.js'

const BATCH_FRAME = 2
const key = { sender: 'planner', alg: 'HS256', keyId: 'k1', secret: SECRET } as const
const worker = (options = {}) => party('worker', 'planner', {}, { now: () => NOW, ...options }).receiver
const storeThatSays = (status: string) => ({ replayCache: { claim: () => status } })

/** Signs bodies that `signBatch` would refuse, as another implementation might. */
function uncheckedBatch(...changes: object[]) {
  const { header, body } = signed()
  const bodies = changes.map((change) => ({ ...body, ...change }))
  const bytes = encodeBatch(header, 'HS256', 'k1', bodies).subarray(0, -SIGNATURE_BYTES.HS256)
  return encodeFrame(BATCH_FRAME, Buffer.concat([bytes, createHmac('sha256', SECRET).update(bytes).digest()]))
}

describe.each(PROVIDERS)('a signed batch on $name', ({ crypto }) => {
  test('gives each message an accepted result', async () => {
    expect(await worker({ crypto }).receiveBatch(uncheckedBatch({}, {}))).toMatchObject([
      { ok: true },
      { ok: true },
    ])
  })

  test.each([
    ["a transport's capability", { capability: 'sealwire:http' }, 'wrong_capability'],
    ['a long capability', { capability: 'x'.repeat(1025) }, 'invalid_envelope'],
    ['a long correlationId', { correlationId: 'x'.repeat(1025) }, 'invalid_envelope'],
  ])('is refused whole for %s in any position', async (_, change, code) => {
    for (const position of [0, 1, 2]) {
      const wire = uncheckedBatch(...[{}, {}, {}].with(position, change))
      expect(await worker({ crypto }).receiveBatch(wire)).toMatchObject([{ ok: false, code }])
    }
  })
})

test('a sender may have several keys, and each verifies only under its own id', async () => {
  const next = { ...key, keyId: 'k2', secret: `${SECRET}, rotated` }
  const verdict = async (keyId: string, secret: string) => {
    const wire = signed({}, {}, secret)
    wire.signature.keyId = keyId
    return ((await worker({ keys: [key, next] }).receive(wire)) as any).code ?? 'accepted'
  }
  expect(await verdict('k1', key.secret)).toBe('accepted')
  expect(await verdict('k2', next.secret)).toBe('accepted')
  expect(await verdict('k1', next.secret)).toBe('bad_signature')
  expect(await verdict('k2', key.secret)).toBe('bad_signature')
})

test('receiveEnvelope without a recipient takes a message for anyone', async () => {
  const options = { nowMs: NOW, replayCache: createMemoryReplayStore(), secretResolver: () => SECRET }
  expect(await receiveEnvelope(signed({ recipient: 'anyone' }), options)).toMatchObject({ ok: true })
})

test.each([
  ['Missing signature', { ...signed(), signature: undefined }],
  ['No signature verification material found for keyId/sender', signed({ sender: 'stranger' })],
  ['Signature verification failed', signed({}, {}, 'wrong')],
  ['Recipient mismatch: envelope not addressed to this agent', signed({ recipient: 'other' })],
])("a refusal keeps 7h3's words: %s", async (message, wire) => {
  expect(await worker().receive(wire)).toMatchObject({ message })
})

test.each<[RegExp, object, object]>([
  [/own, sent back/, signed({ sender: 'worker', recipient: 'planner' }), {}],
  [/another transport/, signed({}, { capability: 'sealwire:http' }), {}],
  [/store is unavailable/, signed(), storeThatSays('unavailable')],
  [/store is full/, signed(), storeThatSays('full')],
  [/being handled/, signed(), storeThatSays('leased')],
  [/could not be looked up/, signed(), { keys: () => Promise.reject(new Error('down')) }],
  [/key is unfit/, signed(), { keys: () => ({ alg: 'HS256', secret: 'short' }) }],
])('a refusal names its cause: %s', async (cause, wire, options) => {
  expect(await worker(options).receive(wire as any)).toMatchObject({ message: expect.stringMatching(cause) })
})

test('a transport that refuses a broadcast says why', async () => {
  const binding = defineBinding({ name: 'acme.test' })
  const wire = signed({ recipient: undefined }, { capability: binding.capability })
  expect(await binding.receive(worker(), wire)).toMatchObject({
    message: expect.stringContaining('without a recipient'),
  })
})

test.each<[string, object]>([
  ['maxTtlMs', { maxTtlMs: 0 }],
  ['maxClockSkewMs', { maxClockSkewMs: -1 }],
  ['keys[1].keyId', { keys: [key, { ...key, keyId: '' }] }],
])('a mistake in %s is named', (name, options) => expect(() => worker(options)).toThrow(name))
