import fc from 'fast-check'
import * as sealwire from 'sealwire'
import { expect, test } from 'vitest'
import { codeOf } from '../../support/arbitraries.js'
import { describeOnBackends } from '../../support/matrix.js'
import { SECRET } from '../../support/parties.js'
import { NOW, referenceSigned } from '../../support/reference.js'

const { createEnvelope, decodeEnvelope, encodeEnvelope, validateEnvelope, verifyEnvelopeHmac } = sealwire
const { publicKey, privateKey } = await sealwire.generateKeyPair()
const input = { sender: 'planner', intent: 'TASK', content: 'hello' } as const
const options = (more = {}) => ({
  replayCache: sealwire.createMemoryReplayStore(),
  nowMs: NOW,
  secretResolver: () => SECRET,
  ...more,
})
const messages = (envelope: any) => validateEnvelope(envelope, NOW).map(({ message }) => message)

test("createEnvelope fills in 7h3's defaults, and writes no empty field", () => {
  const { header, body } = createEnvelope({
    ...input,
    nowMs: NOW,
    recipient: '',
    capability: '',
    correlationId: '',
  })
  expect(body).toStrictEqual({ intent: 'TASK', content: 'hello' })
  expect(header).toStrictEqual({
    version: '7h3/0.1',
    messageId: expect.stringMatching(/^msg-1750000000000-[\da-f]{12}$/),
    timestampMs: NOW,
    ttlMs: 60_000,
    sender: 'planner',
    nonce: expect.stringMatching(/^[\da-f]{24}$/),
  })
  expect(new Set(Array.from({ length: 5000 }, () => createEnvelope(input).header.nonce)).size).toBe(5000)
})

test("validateEnvelope lists every fault in 7h3's order and words", () => {
  const header = { version: 'x\n', messageId: ' ', sender: null, nonce: '', ttlMs: 0, timestampMs: NOW - 1 }
  expect(messages(referenceSigned(header, { content: ' ' }))).toEqual([
    "Unsupported protocol version 'x?'",
    'Missing messageId',
    'Missing sender identity',
    'Missing nonce — replay protection requires a unique nonce per message',
    'ttlMs must be greater than zero',
    'Message TTL expired',
    'Empty content payload',
  ])
  expect(messages(referenceSigned({ timestampMs: NOW + 30_001, ttlMs: 86_400_001 }))).toEqual([
    'ttlMs exceeds maximum allowed 86400000 ms',
    'timestampMs is more than 30000 ms in the future',
  ])
  expect(messages(referenceSigned({ timestampMs: 'abc', ttlMs: NaN }))).toEqual([
    'timestampMs must be a finite number',
    'ttlMs must be a finite number',
  ])
  expect(messages(referenceSigned({ extra: 1 }))).toEqual([expect.stringContaining('unknown field')])
  expect(validateEnvelope(referenceSigned({}, { content: '' }), NOW)).toMatchObject([{ level: 'warning' }])
})

describeOnBackends("7h3's functions", () => {
  test("JSON is emitted in 7h3's order", () => {
    const envelope = referenceSigned({}, { correlationId: 'c', capability: 'p' })
    const { value } = envelope.signature
    expect(encodeEnvelope(envelope)).toBe(
      `{"header":{"version":"7h3/0.1","messageId":"m1","timestampMs":${NOW},"ttlMs":60000,"sender":"planner","recipient":"worker","nonce":"n1"},"body":{"intent":"TASK","content":"hello","capability":"p","correlationId":"c"},"signature":{"alg":"HS256","keyId":"k1","value":"${value}"}}`,
    )
    const compact = `{"v":"7h3/0.1","mid":"m1","ts":${NOW},"ttl":60000,"s":"planner","r":"worker","n":"n1","i":"TASK","c":"hello","cap":"p","cid":"c","sig":{"a":"HS256","k":"k1","v":"${value}"}}`
    expect(encodeEnvelope(envelope, 'compact')).toBe(compact)
    expect(decodeEnvelope(compact.replace('"a":"HS256",', '')).envelope).toEqual(envelope)
  })

  test('changing any signed field fails verification, also after decoding', async () => {
    const full = createEnvelope({ ...input, recipient: 'worker', capability: 'c', correlationId: 'i' })
    const cases = [
      [await sealwire.signEnvelopeHmac(full, 'short'), (edited: any) => verifyEnvelopeHmac(edited, 'short')],
      [
        await sealwire.signEnvelopeEd25519(full, privateKey),
        (edited: any) => sealwire.verifyEnvelopeEd25519(edited, publicKey),
      ],
    ] as const
    for (const [signed, verify] of cases) {
      expect(await verify(signed)).toBe(true)
      for (const part of ['header', 'body'] as const) {
        for (const field of Object.keys(signed[part])) {
          const decoded: any = decodeEnvelope(encodeEnvelope(signed, 'binary')).envelope
          decoded[part][field] += 1
          expect(await verify(decoded)).toBe(false)
          expect(await verify({ ...signed, [part]: { ...signed[part], [field]: undefined } })).toBe(false)
        }
      }
    }
  })

  test('nothing makes them throw', async () => {
    const hostile = new Proxy({}, { get: () => expect.unreachable(), has: () => expect.unreachable() })
    const near = fc
      .anything()
      .map((value) => ({ ...referenceSigned(), signature: { alg: 'HS256', keyId: 'k1', value } }))
    const inputs = [
      { header: {}, body: {} },
      hostile,
      ...fc.sample(fc.oneof(fc.anything({ withBigInt: true, withTypedArray: true }), fc.json(), near)),
    ]
    for (const wire of inputs as any[]) {
      expect(decodeEnvelope(wire).diagnostics).toBeInstanceOf(Array)
      expect(await verifyEnvelopeHmac(wire, SECRET)).toBe(false)
      expect(await sealwire.verifyEnvelopeEd25519(wire, publicKey)).toBe(false)
      expect(await sealwire.receiveEnvelope(wire, options())).toMatchObject({ ok: false, envelope: null })
      if (wire !== hostile) expect(validateEnvelope(wire, NOW)).toBeInstanceOf(Array)
    }
    for (const key of ['', undefined, 'junk'])
      expect(await sealwire.verifyEnvelopeEd25519(referenceSigned(), key as any)).toBe(false)
  })

  test('a public key is never an HMAC secret', async () => {
    const forged = referenceSigned({}, {}, publicKey)
    expect(await verifyEnvelopeHmac(forged, publicKey)).toBe(false)
    expect(
      await sealwire.receiveEnvelope(forged, options({ secretResolver: () => publicKey })),
    ).toMatchObject({ code: 'invalid_key' })
  })

  test('what no format can carry is refused, and empty fields are dropped before signing', async () => {
    for (const header of [{ ttlMs: 2 ** 32 }, { timestampMs: -1 }, { timestampMs: 0.5 }]) {
      expect(codeOf(() => encodeEnvelope(referenceSigned(header), 'binary'))).toBe('invalid_envelope')
    }
    await expect(
      sealwire.signEnvelopeHmac(referenceSigned({}, { content: '\ud83d' }), SECRET),
    ).rejects.toThrow('lone surrogate')
    expect(
      await sealwire.signEnvelopeHmac(referenceSigned({ recipient: '' }, { capability: '' }), SECRET, 'k1'),
    ).toEqual(referenceSigned({ recipient: undefined }))
  })

  test('receiveEnvelope checks replay, recipient and unknown senders, and needs a store', async () => {
    const shared = options({ recipient: 'worker' })
    const codes = async (...wires: any[]) =>
      (await sealwire.receiveEnvelopeBatch(sealwire.encodeEnvelopeBatch(wires), shared)).map(
        (result: any) => result.code,
      )
    expect(
      await codes(referenceSigned(), referenceSigned(), referenceSigned({ recipient: 'other' })),
    ).toEqual([undefined, 'replayed', 'wrong_recipient'])
    const secrets: any = {}
    for (const sender of ['__proto__', 'constructor', 'toString']) {
      const wire = referenceSigned({ sender }, {}, String(secrets[sender]))
      const result = await sealwire.receiveEnvelope(
        wire,
        options({ secretResolver: (_: string, name: string) => secrets[name] }),
      )
      expect(result).toMatchObject({ ok: false, phase: 'rejected_missing_material' })
    }
    await expect(sealwire.receiveEnvelope(referenceSigned(), {} as any)).rejects.toThrow(
      'replayCache is required',
    )
    await expect(sealwire.receiveEnvelope(referenceSigned(), options({ nowMs: NaN }))).rejects.toThrow(
      'milliseconds',
    )
    expect(
      sealwire.decodeEnvelopeBatch(`[${encodeEnvelope(referenceSigned())},1]`).map(({ ok }) => ok),
    ).toEqual([true, false])
  })
})
