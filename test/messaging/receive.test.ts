import { runInNewContext } from 'node:vm'
import {
  createMemoryReplayStore,
  createReceiver,
  createSender,
  encodeEnvelope,
  generateKeyPair,
} from 'sealwire'
import { encodeFrame } from 'sealwire/frame'
import { describe, expect, test } from 'vitest'
import { utf8 } from '../support/arbitraries.js'
import { PROVIDERS, describeOnBackends } from '../support/matrix.js'
import { SECRET, party } from '../support/parties.js'
import { NOW, referenceSigned as signed } from '../support/reference.js'

const pair = await generateKeyPair()
const KEYS = [
  { alg: 'HS256', keyId: 'k1', secret: SECRET },
  { alg: 'ED25519', keyId: 'k1', ...pair },
] as const
const worker = (options = {}) => party('worker', 'planner', {}, { now: () => NOW, ...options }).receiver
const verdict = async (wire: any, options = {}) =>
  ((await worker(options).receive(wire)) as any).code ?? 'accepted'
const json = (...parts: Parameters<typeof signed>) => JSON.stringify(signed(...parts))

describeOnBackends('receive', () => {
  describe.each(PROVIDERS)('on $name', ({ crypto }) => {
    const cases = KEYS.flatMap((key) =>
      (['binary', 'json', 'compact', 'frame'] as const).map((format) => ({ key, format })),
    )
    const ends = ({ key, format }: (typeof cases)[number]) => ({
      sender: createSender({ id: 'planner', key, format, crypto }),
      receiver: createReceiver({
        id: 'worker',
        keys: [{ sender: 'planner', ...key }],
        replayCache: createMemoryReplayStore(),
        crypto,
      }),
    })

    test.each(cases)(
      '$key.alg $format: small and huge messages in flight together, each accepted once',
      async (choice) => {
        const { sender, receiver } = ends(choice)
        const contents = ['', '\ufeff"é\u2028🙂\n', 'x"'.repeat(300_000), 'small', '日本'.repeat(3000)]
        const wires = await Promise.all(
          contents.map((content) => sender.sign({ recipient: 'worker', intent: 'ERROR', content })),
        )
        const results: any[] = await Promise.all(
          [...wires, ...wires, ...wires].map((wire) => receiver.receive(wire)),
        )
        expect(
          results
            .filter(({ ok }) => ok)
            .map(({ envelope }) => envelope.body.content)
            .sort(),
        ).toEqual(contents.toSorted())
        const replay = {
          ok: false,
          phase: 'rejected_replay',
          code: 'replayed',
          message: expect.any(String),
          retryable: false,
        }
        expect(results.filter(({ ok }) => !ok)).toEqual(Array(10).fill(replay))
      },
    )

    test.each(cases.filter(({ format }) => format !== 'frame'))(
      '$key.alg $format: no flipped bit passes or uses it up',
      async (choice) => {
        const { sender, receiver } = ends(choice)
        const wire = await sender.sign({
          recipient: 'worker',
          intent: 'TASK',
          content: 'é"',
          capability: 'c',
          correlationId: 'i',
        })
        const bytes = typeof wire === 'string' ? utf8(wire) : wire
        const edits = Array.from(bytes, (byte, at) => bytes.with(at, byte ^ (1 << (at % 8))))
        expect(
          (await Promise.all(edits.map((edit) => receiver.receive(edit)))).filter(({ ok }) => ok),
        ).toEqual([])
        expect((await receiver.receive(bytes)).ok).toBe(true)
      },
    )
  })

  test.each<[string, object, object, string]>([
    ['a broadcast', { recipient: undefined }, {}, 'accepted'],
    ['the earlier version', { version: 'aip/0.1' }, {}, 'accepted'],
    ['a short nonce', { nonce: '1' }, {}, 'accepted'],
    ['the last instant', { timestampMs: NOW - 60_000 }, {}, 'accepted'],
    ['the most skew', { timestampMs: NOW + 30_000 }, {}, 'accepted'],
    ['the longest life', { ttlMs: 86_400_000 }, {}, 'accepted'],
    ['the longest id', { messageId: 'x'.repeat(1024) }, { capability: 'x'.repeat(1024) }, 'accepted'],
    ['a signed empty field', {}, { capability: '' }, 'accepted'],
    ['an id that starts with a space', { messageId: ' é' }, {}, 'accepted'],
    ['another version', { version: '7h3/0.2' }, {}, 'unsupported_version'],
    ['ENCRYPTED in the earlier version', { version: 'aip/0.1' }, { intent: 'ENCRYPTED' }, 'invalid_envelope'],
    ['an instant too late', { timestampMs: NOW - 60_001 }, {}, 'expired'],
    ['too much skew', { timestampMs: NOW + 30_001 }, {}, 'clock_skew'],
    ['too long a life', { ttlMs: 86_400_001 }, {}, 'invalid_envelope'],
    ['no life', { ttlMs: 0 }, {}, 'invalid_envelope'],
    ['a fractional life', { ttlMs: 1.5 }, {}, 'invalid_envelope'],
    ['a fractional time', { timestampMs: NOW + 0.5 }, {}, 'invalid_envelope'],
    ['a negative time', { timestampMs: -1 }, {}, 'invalid_envelope'],
    ['a time as text', { timestampMs: `${NOW}` }, {}, 'malformed'],
    ['a blank nonce', { nonce: ' \u00a0' }, {}, 'invalid_envelope'],
    ['a null nonce', { nonce: null }, {}, 'malformed'],
    ['no sender', { sender: undefined }, {}, 'malformed'],
    ...['messageId', 'nonce', 'sender', 'recipient'].map((field): any => [
      `a long ${field}`,
      { [field]: 'x'.repeat(1025) },
      {},
      'invalid_envelope',
    ]),
    ['a long correlationId', {}, { correlationId: 'x'.repeat(1025) }, 'invalid_envelope'],
    ['a lone surrogate', { messageId: '\ud800' }, {}, 'malformed'],
    ['an unknown intent', {}, { intent: 'task' }, 'invalid_envelope'],
    ['content that is not text', {}, { content: 7 }, 'malformed'],
    ['an unknown header field', { admin: true }, {}, 'malformed'],
    ['an unknown body field', {}, { admin: true }, 'malformed'],
    ['another recipient', { recipient: 'other' }, {}, 'wrong_recipient'],
    ['an empty recipient', { recipient: '' }, {}, 'wrong_recipient'],
    ["one's own message", { sender: 'worker', recipient: 'planner' }, {}, 'reflected'],
    ["one's own broadcast", { sender: 'worker', recipient: undefined }, {}, 'reflected'],
    ["a transport's capability", {}, { capability: 'sealwire:http' }, 'wrong_capability'],
    ["another sender's key", { sender: 'mallory' }, {}, 'unknown_key'],
    ['the sender __proto__', { sender: '__proto__' }, {}, 'unknown_key'],
    ['the sender constructor', { sender: 'constructor' }, {}, 'unknown_key'],
  ])('%s', async (_, header, body, expected) => {
    expect([await verdict(json(header, body)), await verdict(signed(header, body))]).toEqual([
      expected,
      expected,
    ])
  })

  test('NaN and infinite times are refused', async () => {
    for (const time of [NaN, Infinity, -Infinity, 2 ** 53]) {
      expect(await verdict(signed({ timestampMs: time }))).toMatch(/clock_skew|invalid_envelope/)
      expect(await verdict(signed({ ttlMs: time }))).toBe('invalid_envelope')
    }
    expect(await verdict(json().replace('60000', '1e999'))).toBe('invalid_envelope')
  })

  test('seconds and skew are named, with the difference', async () => {
    expect(await worker().receive(signed({ timestampMs: NOW / 1000 }))).toHaveProperty(
      'message',
      expect.stringMatching(/1748249940000 ms late.*not seconds/),
    )
    expect(await worker().receive(signed({ timestampMs: NOW - 60_007 }))).toHaveProperty(
      'message',
      'Message TTL expired: it is 7 ms late',
    )
    expect(await worker().receive(signed({ timestampMs: NOW + 90_000 }))).toMatchObject({
      phase: 'rejected_clock_skew',
      message: expect.stringContaining('90000 ms ahead'),
    })
    expect(await verdict(signed({ timestampMs: NOW + 90_000 }), { maxClockSkewMs: 90_000 })).toBe('accepted')
    expect(await verdict(signed(), { maxTtlMs: 59_999 })).toBe('invalid_envelope')
  })

  test.each<[string, (json: string) => string, string]>([
    ['a BOM and CRLF', (text) => `\ufeff${text}\r\n`, 'accepted'],
    ['a null optional field', (text) => text.replace('"intent"', '"capability":null,"intent"'), 'accepted'],
    [
      'an escaped key and an exponent',
      (text) => text.replace('"ttlMs":60000', '"\\u0074tlMs":6e4'),
      'accepted',
    ],
    ['a duplicate field', (text) => text.replace('"content"', '"content":"evil","content"'), 'malformed'],
    [
      'a duplicate in another spelling',
      (text) => text.replace('"content"', '"\\u0063ontent":"evil","content"'),
      'malformed',
    ],
    ['a duplicate part', (text) => text.replace('"body"', '"body":{},"body"'), 'malformed'],
    [
      'a result dressed as an envelope',
      (text) => text.replace('{', '{"ok":true,"diagnostics":[],'),
      'malformed',
    ],
    ['a __proto__ field', (text) => text.replace('{', '{"__proto__":{},'), 'malformed'],
    ['both formats at once', (text) => text.replace('{', '{"cap":"x",'), 'malformed'],
    ['a second document', (text) => text + text, 'malformed'],
    ['an unknown algorithm', (text) => text.replace('HS256', 'hs256'), 'malformed'],
    ['the other algorithm', (text) => text.replace('HS256', 'ED25519'), 'unknown_key'],
    ['a long keyId', (text) => text.replace('k1', 'k'.repeat(1025)), 'invalid_envelope'],
    ['no signature', (text) => text.replace(/,"signature".*/, '}'), 'missing_signature'],
  ])('JSON with %s', async (_, edit, expected) => {
    expect([await verdict(edit(json())), await verdict(utf8(edit(json())))]).toEqual([expected, expected])
  })

  test('text that only repair would make valid is refused', async () => {
    const text = json({}, { content: '\ufffd' })
    const binary = Buffer.from(encodeEnvelope(JSON.parse(text), 'binary'))
    expect(await verdict(text.replace('\ufffd', '\ud800'))).toBe('malformed')
    expect(await verdict(Buffer.from(text.replace('\ufffd', '\xff'), 'latin1'))).toBe('malformed')
    expect(await verdict(binary.fill(0xff, binary.indexOf(0xef), binary.indexOf(0xef) + 1))).toBe('malformed')
  })

  test('a signature has one spelling', async () => {
    const envelope = Array.from({ length: 50 }, (_, nonce) => signed({ nonce: `${nonce}` })).find(
      ({ signature }) => /[-_]/.test(signature.value),
    )
    const { value } = envelope.signature
    const spareBit = value.slice(0, -1) + String.fromCharCode(value.charCodeAt(42) + 1)
    const wide = String.fromCharCode(value.charCodeAt(0) + 256) + value.slice(1)
    for (const other of [
      `${value}=`,
      `${value}A`,
      ` ${value}`,
      `${value}\n`,
      value.replace('-', '+').replace('_', '/'),
      spareBit,
      wide,
      '',
    ]) {
      const edited = { ...envelope, signature: { ...envelope.signature, value: other } }
      for (const format of ['binary', 'json'] as const)
        expect(await verdict(encodeEnvelope(edited, format))).toBe('bad_signature')
    }
  })

  test('binary faults are named', async () => {
    const bytes = encodeEnvelope(signed(), 'binary')
    const why = async (wire: Uint8Array) => ((await worker().receive(wire)) as any).message
    expect(await why(bytes.with(4, 2))).toBe('Unsupported binary envelope version')
    expect(await why(bytes.with(5, bytes[5] | 0x10))).toBe('Unknown flags in binary envelope')
    expect(await why(bytes.with(-54, 3))).toBe('Unsupported binary signature algorithm')
    expect(await why(Uint8Array.of(...bytes, 0))).toBe('Trailing bytes found in binary envelope')
    for (let length = 4; length < bytes.length; length++)
      expect(await why(bytes.subarray(0, length))).toBe('Unexpected end of binary envelope')
    expect(await why(encodeFrame(1, bytes.with(0, 0)))).toBe('Invalid binary envelope magic')
    expect(await why(encodeFrame(1, bytes).with(20, 1))).toContain('checksum_mismatch')
    expect(await why(Uint8Array.of(...encodeFrame(1, bytes), 0))).toContain('Trailing')
  })

  test('bytes may be pooled, bare or from another realm', async () => {
    const bytes = encodeEnvelope(signed(), 'binary')
    const foreign = runInNewContext('Uint8Array.from(bytes)', { bytes })
    for (const wire of [Buffer.from(bytes), bytes.slice().buffer, foreign, foreign.buffer])
      expect(await verdict(wire)).toBe('accepted')
  })

  test('the size limit counts bytes, in every format, and can be set', async () => {
    const large = signed({}, { content: 'é'.repeat(530_000) })
    for (const wire of [large, JSON.stringify(large), encodeEnvelope(large, 'frame')]) {
      expect([await verdict(wire), await verdict(wire, { maxBytes: 2 ** 21 })]).toEqual([
        'too_large',
        'accepted',
      ])
    }
    expect([
      await verdict(json(), { maxBytes: json().length }),
      await verdict(json(), { maxBytes: json().length - 1 }),
    ]).toEqual(['accepted', 'too_large'])
  })

  test('a replay in another format is a replay, and delimiters make no false one', async () => {
    const receiver = worker({ keys: () => KEYS[0] })
    const wires = [
      signed({ sender: 'a|b', messageId: 'c' }),
      signed({ sender: 'a', messageId: 'b|c' }),
      signed({ sender: 'a', messageId: 'b', nonce: '|cn1' }),
    ]
    for (const wire of wires) expect((await receiver.receive(wire)).ok).toBe(true)
    for (const wire of wires)
      expect(await receiver.receive(encodeEnvelope(wire, 'frame'))).toMatchObject({ code: 'replayed' })
  })

  test('a hook that uses the core in mid-receive cannot swap the bytes that are verified', async () => {
    const genuine = signed()
    const forged = encodeEnvelope({ ...genuine, body: { ...genuine.body, content: 'evil!' } }, 'binary')
    const meddle = () => encodeEnvelope(genuine, 'binary')
    for (const options of [
      { telemetry: meddle },
      { keys: () => (meddle(), KEYS[0]) },
      { keys: async () => (await 0, meddle(), KEYS[0]) },
    ]) {
      expect([await verdict(forged, options), await verdict(meddle(), options)]).toEqual([
        'bad_signature',
        'accepted',
      ])
    }
  })
})
