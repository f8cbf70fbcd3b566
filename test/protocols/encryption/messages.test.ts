import fc from 'fast-check'
import { inspect } from 'node:util'
import {
  createMemoryReplayStore,
  createReceiver,
  createSender,
  decodeEnvelope,
  encodeEnvelope,
  encodeEnvelopeBatch,
  generateKeyPair,
  receiveEnvelope,
} from 'sealwire'
import { defineBinding } from 'sealwire/binding'
import { cborFormat } from 'sealwire/cbor'
import { decryptWith, encryptTo, generateEncryptionKeyPair } from 'sealwire/encryption'
import { describe, expect, test, vi } from 'vitest'
import { PROVIDERS, describeOnBackends } from '../../support/matrix.js'
import { SECRET, party } from '../../support/parties.js'
import { hasUpstreamVectors, readVectors } from '../../support/vectors.js'
import {
  PLANNER,
  SECRET_TEXT,
  TASK,
  WORKER,
  boxIn,
  reveals,
  secretParty,
  signedAround,
  upstreamBox,
  upstreamDecrypt,
} from './support.js'

const BODY = { intent: 'TASK', content: SECRET_TEXT, capability: 'tools.é', correlationId: 'c1' } as const
const KEY = { alg: 'HS256', keyId: 'k1', secret: SECRET } as const
const envelopeOf = (wire: any) => decodeEnvelope(wire, { formats: [cborFormat] }).envelope!
const workerWith = (keys: string[], options = {}) =>
  party('worker', 'planner', {}, { encryption: decryptWith(keys), ...options }).receiver

describeOnBackends('an encrypted message', () => {
  const cases = PROVIDERS.flatMap((from) =>
    PROVIDERS.flatMap((to) =>
      ['binary', 'json', 'compact', 'frame', cborFormat].map((format) => ({ from, to, format })),
    ),
  )
  test.each(cases)('goes from $from.name to $to.name once, as $format', async ({ from, to, format }) => {
    const wire = await secretParty('planner', { format, crypto: from.crypto }).sender.sign({
      ...TASK,
      ...BODY,
    })
    expect(reveals(wire, 'launch') || reveals(wire, 'tools.')).toBe(false)
    const { header, body } = envelopeOf(wire)
    expect(body).toMatchObject({
      intent: 'ENCRYPTED',
      capability: 'x25519-chacha20poly1305',
      correlationId: 'c1',
    })
    const names = { sender: 'planner', recipient: 'worker', messageId: header.messageId }
    expect(upstreamDecrypt(body.content)).toEqual({ ...BODY, ...names })

    const { receiver } = secretParty('worker', {}, { crypto: to.crypto, formats: [cborFormat] })
    const result: any = await receiver.receive(wire)
    expect(result.envelope).toEqual({ header, body: BODY, signature: expect.anything(), encrypted: 'bound' })
    expect(await receiver.receive(wire)).toMatchObject({ code: 'replayed' })
  })

  test.each(PROVIDERS)('travels in signed and JSON batches on $name', async ({ crypto }) => {
    const { sender } = secretParty('planner', { crypto })
    const { receiver } = secretParty('worker', {}, { crypto })
    const bodies = [BODY, { intent: 'PING', content: '' } as const, { ...BODY, content: 'x"'.repeat(50_000) }]
    const signed = await sender.signBatch(bodies, { recipient: 'worker' })
    const singles = await Promise.all(bodies.map((body) => sender.sign({ ...body, recipient: 'worker' })))
    for (const wire of [signed, encodeEnvelopeBatch(singles.map(envelopeOf))]) {
      expect(reveals(wire, 'launch')).toBe(false)
      const results: any[] = await receiver.receiveBatch(wire)
      expect(results.map(({ envelope }) => envelope.body)).toEqual(bodies)
      expect(results.map(({ envelope }) => envelope.encrypted)).toEqual(['bound', 'bound', 'bound'])
    }
    expect(await party('worker', 'planner').receiver.receiveBatch(signed)).toMatchObject([
      { code: 'decrypt_failed' },
    ])
  })
})

test('any well-formed text comes back as it was', async () => {
  const [{ sender }, { receiver }] = [secretParty('planner'), secretParty('worker')]
  await fc.assert(
    fc.asyncProperty(fc.string({ unit: 'binary' }), async (content) => {
      const result: any = await receiver.receive(await sender.sign({ ...TASK, content }))
      expect(result.envelope.body.content).toBe(content)
    }),
    { seed: 1 },
  )
})

test('no content or plaintext makes a receiver throw', async () => {
  const receiver = workerWith([WORKER.privateKey])
  const member = fc.oneof(fc.jsonValue(), fc.constantFrom('TASK', 'ENCRYPTED', 'planner', 'sealwire:x'))
  const names = ['intent', 'content', 'capability', 'correlationId', 'sender']
  const plaintext = fc.dictionary(fc.constantFrom(...names), member).map((body) => upstreamBox(body))
  const damaged = fc
    .dictionary(fc.constantFrom('ephemeralPublic', 'nonce', 'ciphertext', 'tag'), member, { minKeys: 1 })
    .map((members) => ({ ...upstreamBox(BODY), ...members }))
  await fc.assert(
    fc.asyncProperty(fc.oneof(plaintext, damaged, fc.string()), async (box) => {
      const result = await receiver.receive(await signedAround(box))
      if (result.ok)
        expect(result.envelope.body).toMatchObject({ intent: 'TASK', content: expect.any(String) })
      else expect(result.retryable).toBe(false)
    }),
    { seed: 1, numRuns: 300 },
  )
})

describe('a sender', () => {
  test('sends nothing in the clear: a stranger or a broadcast is an error', async () => {
    const { sender } = secretParty('planner')
    await expect(sender.sign({ ...TASK, recipient: 'constructor' })).rejects.toMatchObject({
      code: 'unknown_key',
    })
    await expect(sender.sign({ ...TASK, recipient: undefined })).rejects.toThrow('needs a recipient')
    await expect(sender.signBatch([BODY])).rejects.toThrow('needs a recipient')
  })

  test('refuses to sign plaintext under the intent ENCRYPTED', async () => {
    const message = { ...TASK, intent: 'ENCRYPTED' } as const
    for (const { sender } of [party('planner', 'worker'), secretParty('planner')]) {
      await expect(sender.sign(message)).rejects.toThrow('ENCRYPTED has no effect')
      await expect(sender.signBatch([message], { recipient: 'worker' })).rejects.toThrow(
        'ENCRYPTED has no effect',
      )
    }
  })

  test('keeps one agreement for a minute, with a new nonce for each message', async () => {
    let nowMs = 1_800_000_000_000
    const find = vi.fn(async () => WORKER.publicKey)
    const { sender } = party('planner', 'worker', { encryption: encryptTo(find), now: () => nowMs })
    const next = async () => boxIn(envelopeOf(await sender.sign(TASK)).body.content)
    const [first, second] = await Promise.all([next(), next()])
    nowMs += 59_999
    const third = await next()
    nowMs += 1
    const boxes = [first, second, third, await next()]
    expect(boxes.map((box) => box.ephemeralPublic === first.ephemeralPublic)).toEqual([
      true,
      true,
      true,
      false,
    ])
    expect(new Set(boxes.map((box) => box.nonce)).size).toBe(4)
    expect(find).toHaveBeenCalledTimes(2)
  })

  test('asks again after a lookup that failed or found nothing', async () => {
    const find = vi.fn().mockRejectedValueOnce(new Error('down')).mockReturnValueOnce(null)
    const { sender } = party('planner', 'worker', {
      encryption: encryptTo(find.mockReturnValue(WORKER.publicKey)),
    })
    await expect(sender.sign(TASK)).rejects.toThrow('down')
    await expect(sender.sign(TASK)).rejects.toMatchObject({ code: 'unknown_key' })
    expect(await secretParty('worker').receiver.receive(await sender.sign(TASK))).toMatchObject({ ok: true })
  })

  test('shows both policies the plaintext, and telemetry none of it', async () => {
    const [seen, events]: any[][] = [[], []]
    const policy = ({ body }: any) => seen.push(body.content) > 0
    const wire = await secretParty('planner', { policy }).sender.sign(TASK)
    await secretParty(
      'worker',
      {},
      { policy, telemetry: (event: any) => events.push(event) },
    ).receiver.receive(wire)
    expect(seen).toEqual([SECRET_TEXT, SECRET_TEXT])
    expect(events.map(({ phase }) => phase)).toEqual(['decoded', 'accepted'])
    expect(JSON.stringify(events)).not.toContain('launch')
  })
})

describe('a receiver', () => {
  test('does not use up what it cannot decrypt, and takes any of its keys', async () => {
    const replayCache = createMemoryReplayStore()
    const wire = await secretParty('planner').sender.sign(TASK)
    for (const receiver of [
      party('worker', 'planner', {}, { replayCache }).receiver,
      workerWith([PLANNER.privateKey], { replayCache }),
    ])
      expect(await receiver.receive(wire)).toMatchObject({ code: 'decrypt_failed' })
    const rotating = workerWith([PLANNER.privateKey, WORKER.privateKey], { replayCache })
    expect(await rotating.receive(wire)).toMatchObject({ ok: true })
  })

  test('verifies before it decrypts', async () => {
    const { header, body, signature } = envelopeOf(await secretParty('planner').sender.sign(TASK))
    const forged = { header: { ...header, nonce: 'another' }, body, signature }
    expect(await workerWith([PLANNER.privateKey]).receive(forged)).toMatchObject({ code: 'bad_signature' })
  })

  test('takes plain messages unless encryption is required', async () => {
    const { sender } = party('planner', 'worker')
    const [wire, batch] = [await sender.sign(TASK), await sender.signBatch([BODY], { recipient: 'worker' })]
    const { receiver } = secretParty('worker')
    expect(await receiver.receive(wire)).toMatchObject({ code: 'encryption_required' })
    expect(await receiver.receiveBatch(batch)).toMatchObject([{ code: 'encryption_required' }])
    const result: any = await workerWith([WORKER.privateKey]).receive(wire)
    expect(Object.keys(result.envelope)).toEqual(['header', 'body', 'signature'])
  })

  test('does not let a peer say that a message was encrypted', async () => {
    const claim = {
      ...envelopeOf(await party('planner', 'worker').sender.sign(TASK)),
      encrypted: 'bound' as const,
    }
    for (const wire of [claim, JSON.stringify(claim)])
      expect(await workerWith([WORKER.privateKey]).receive(wire)).toMatchObject({ code: 'malformed' })
  })

  test("leaves the caller's envelope encrypted, and cannot forward the plaintext by mistake", async () => {
    const given = envelopeOf(await secretParty('planner').sender.sign(TASK))
    const result: any = await secretParty('worker').receiver.receive(given)
    expect(given.body.intent).toBe('ENCRYPTED')
    expect(() => encodeEnvelope(result.envelope)).toThrow()
  })

  test.each([{ sender: 'mallory' }, { messageId: 'another' }, { recipient: undefined }])(
    'refuses a ciphertext that is signed again with %j',
    async (change) => {
      const { header, body } = envelopeOf(await secretParty('planner').sender.sign(TASK))
      const keys = ['planner', 'mallory'].map((sender) => ({ sender, ...KEY }))
      const copy = await signedAround(body.content, { messageId: header.messageId, ...change })
      expect(await workerWith([WORKER.privateKey], { keys }).receive(copy)).toMatchObject({
        code: 'binding_mismatch',
      })
    },
  )

  test("opens 7h3's messages as unbound, through receiveEnvelope too", async () => {
    const wire = await signedAround(upstreamBox({ ...BODY, correlationId: null, later: 1 }))
    const expected = { body: { ...BODY, correlationId: undefined }, encrypted: 'unbound' }
    const options = { replayCache: createMemoryReplayStore(), secretResolver: () => SECRET }
    const encryption = decryptWith([WORKER.privateKey])
    for (const result of [
      await secretParty('worker').receiver.receive(wire),
      await receiveEnvelope(wire, { ...options, encryption }),
    ] as any[])
      expect({ body: result.envelope.body, encrypted: result.envelope.encrypted }).toEqual(expected)
  })

  test('checks the capability that was inside, and a binding takes only bound ciphertexts', async () => {
    const [mqtt, amqp] = [defineBinding({ name: 'acme.mqtt' }), defineBinding({ name: 'acme.amqp' })]
    const [{ sender }, { receiver }] = [secretParty('planner'), secretParty('worker')]
    const wire = await mqtt.sign(sender, TASK)
    expect(await receiver.receive(wire)).toMatchObject({ code: 'wrong_capability' })
    expect(await amqp.receive(receiver, wire)).toMatchObject({ code: 'wrong_capability' })
    expect(await mqtt.receive(receiver, await sender.sign(TASK))).toMatchObject({ code: 'wrong_capability' })
    const unbound = await signedAround(upstreamBox({ ...BODY, capability: mqtt.capability }))
    expect(await mqtt.receive(receiver, unbound)).toMatchObject({ code: 'binding_mismatch' })
    const check = ({ body }: any) => body.content === SECRET_TEXT
    expect(await mqtt.receive(receiver, wire, { check })).toMatchObject({ ok: true })
  })

  test.each([
    ['a second layer', { ...BODY, intent: 'ENCRYPTED' }, 'malformed'],
    ['an unknown intent', { ...BODY, intent: 'LAUNCH' }, 'malformed'],
    ['content that is no text', { ...BODY, content: {} }, 'malformed'],
    ['a lone surrogate', { ...BODY, content: '\ud800' }, 'malformed'],
    ['invalid UTF-8', Buffer.from('{"intent":"TASK","content":"\xff"}', 'latin1'), 'malformed'],
    ['a long correlationId', { ...BODY, correlationId: 'x'.repeat(1025) }, 'invalid_envelope'],
    ['only some of the names', { ...BODY, sender: 'planner' }, 'binding_mismatch'],
  ])('refuses a plaintext with %s, and quotes none of it', async (_, plaintext, code) => {
    const result = await secretParty('worker').receiver.receive(await signedAround(upstreamBox(plaintext)))
    expect(result).toMatchObject({ code })
    expect(JSON.stringify(result)).not.toMatch(/launch/i)
  })
})

describe('keys', () => {
  const LOW_ORDER = [
    '00'.repeat(32),
    '01'.padEnd(64, '0'),
    'e0eb7a7c3b41b8ae1656e3faf19fc46ada098deb9c32b1fd866205165f49b800',
    '5f9c95bca3508c24b1d0b1559c83ef5b04445cc4581c8e86d8224eddd09f1157',
    ...['ec', 'ed', 'ee'].map((low) => `${low}${'ff'.repeat(30)}7f`),
  ].flatMap((hex) =>
    [0, 0x80].map((top) => Buffer.from(hex, 'hex').map((byte, at) => (at === 31 ? byte | top : byte))),
  )

  test.each(LOW_ORDER.map((point) => [point]))(
    'a low-order point is refused on both sides',
    async (point) => {
      expect(() => encryptTo({ worker: point })).toThrow('low order')
      const box = { ...upstreamBox(BODY), ephemeralPublic: Buffer.from(point).toString('base64url') }
      expect(await secretParty('worker').receiver.receive(await signedAround(box))).toMatchObject({
        code: 'decrypt_failed',
      })
    },
  )

  test("a pair is in 7h3's spelling, and may have a line end", async () => {
    const pair = await generateEncryptionKeyPair()
    expect(`${pair.publicKey} ${pair.privateKey}`).toMatch(/^[\w-]{43} [\w-]{43}$/)
    const { sender } = party('planner', 'worker', {
      encryption: encryptTo(new Map([['worker', `${pair.publicKey}\n`]])),
    })
    expect(await workerWith([`${pair.privateKey}\r\n`]).receive(await sender.sign(TASK))).toMatchObject({
      ok: true,
    })
  })

  test('each mistake throws at set-up, and shows no key', async () => {
    const signing = await generateKeyPair()
    const receiving = { id: 'worker', keys: [], replayCache: createMemoryReplayStore() }
    const [encryption, decryption] = [
      encryptTo({ worker: WORKER.publicKey }),
      decryptWith([WORKER.privateKey]),
    ]
    const mistakes: [() => unknown, string][] = [
      [() => encryptTo({ worker: signing.publicKey }), 'not a signing key'],
      [() => decryptWith([signing.privateKey]), 'not a signing key'],
      [() => encryptTo({ worker: undefined as any }), 'X25519 key'],
      [() => encryptTo(WORKER.publicKey as any), 'by its id'],
      [() => encryptTo(WORKER), 'by its id'],
      [() => decryptWith(WORKER.privateKey as any), 'a list of 1 to 8'],
      [() => decryptWith(Array(9).fill(WORKER.privateKey)), 'a list of 1 to 8'],
      [() => decryptWith([WORKER.privateKey], { require: true } as any), 'did you mean required'],
      [() => createSender({ id: 'a', key: KEY, encryption: decryption as any }), 'encryptTo()'],
      [() => createSender({ id: 'a', key: KEY, encryption: true as any }), 'encryptTo()'],
      [() => createSender({ id: 'a', key: KEY, encrypt: encryption } as any), 'did you mean encryption'],
      [() => createReceiver({ ...receiving, encryption: encryption as any }), 'decryptWith()'],
      [() => createReceiver({ ...receiving, decryption } as any), 'did you mean encryption'],
    ]
    for (const [mistake, advice] of mistakes) {
      expect(mistake).toThrow(advice)
      expect(mistake).not.toThrow(/[\w-]{43}/)
    }
    const shown = inspect(secretParty('worker'), { depth: 9, showHidden: true })
    expect(shown).not.toMatch(/Uint8Array\(32\)|[\w-]{43}/)
  })
})

test.skipIf(!hasUpstreamVectors).each(PROVIDERS)(
  "7h3's vectors get its verdicts on $name",
  async ({ crypto }) => {
    const { nowMs, senderEd25519, recipientX25519, cases } = readVectors('7h3/encrypted.json')
    for (const { name, envelope, upstream } of cases) {
      const result: any = await createReceiver({
        id: 'worker',
        keys: [
          {
            sender: 'planner',
            alg: 'ED25519',
            keyId: 'local-ed25519-key',
            publicKey: senderEd25519.publicKey,
          },
        ],
        replayCache: createMemoryReplayStore(),
        encryption: decryptWith([recipientX25519.privateKey]),
        now: () => nowMs,
        crypto,
      }).receive(envelope)
      expect(result.envelope?.body, name).toEqual(upstream.body)
      expect(result.ok, name).toBe(upstream.error === undefined)
    }
  },
)
