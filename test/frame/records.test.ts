import fc from 'fast-check'
import { AgentMessage, Reader, Writer, defineMessage, encodeFrame } from 'sealwire/frame'
import { expect, test } from 'vitest'
import { awkwardText, codeOf, damaged } from '../support/arbitraries.js'
import { describeOnBackends, outcomesOnBackends } from '../support/matrix.js'

const Sample = defineMessage({ a: 'u8', b: 'u16', s: 'str', c: 'u32', d: 'u64', x: 'bytes', t: 'str' })
const samples = fc.record({
  a: fc.nat(255),
  b: fc.nat(65_535),
  s: awkwardText,
  c: fc.integer({ min: 0, max: 2 ** 32 - 1 }),
  d: fc.bigInt(0n, 2n ** 64n - 1n),
  x: fc.uint8Array(),
  t: awkwardText,
})
const agent = { id: 1n, role: 2, tokenCount: 3, name: 'tool', content: 'é' }

describeOnBackends('records', () => {
  test('a codec writes what a Writer writes, and reads what a Reader reads', () => {
    fc.assert(
      fc.property(samples, (value) => {
        const { a, b, s, c, d, x, t } = value
        const bytes = new Writer().u8(a).u16(b).str(s).u32(c).u64(d).bytes(x).str(t).finish()
        const r = new Reader(bytes)
        expect([r.u8(), r.u16(), r.str(), r.u32(), r.u64(), r.bytes(), r.str(), r.remaining]).toEqual([
          a,
          b,
          s,
          c,
          d,
          x,
          t,
          0,
        ])
        expect(Sample.encode(value)).toEqual(bytes)
        expect(Sample.encode(value, new Uint8Array(bytes.length))).toEqual(bytes)
        expect(codeOf(() => Sample.encode(value, new Uint8Array(bytes.length - 1)))).toBe('out_of_space')
        expect(Sample.decode(Uint8Array.of(...bytes, 255))).toEqual(value)
        expect(Sample.encodeFrames(4, [value])).toEqual(encodeFrame(4, bytes))
      }),
    )
  })

  test.each([0, 1, 3000])('%i values go through frames', (count) => {
    const values = fc.sample(samples, count)
    const frames = Sample.encodeFrames(9, values)
    const decoded = Sample.decodeFrames(frames)
    expect(decoded).toEqual(values)
    expect(decoded.every(({ x }) => x.buffer === frames.buffer)).toBe(true)
  })

  test('a record may have many fields', () => {
    const names = Array.from({ length: 1500 }, (_, index) => `f${index}`)
    const codec = defineMessage(Object.fromEntries(names.map((name) => [name, 'str'])))
    const value = Object.fromEntries(names.map((name) => [name, name]))
    expect(codec.decodeFrames(codec.encodeFrames(1, [value, value]))).toEqual([value, value])
  })

  test('earlier results do not change', () => {
    const [first, copy] = [AgentMessage.encode(agent), Uint8Array.from(AgentMessage.encode(agent))]
    AgentMessage.decodeFrames(AgentMessage.encodeFrames(1, [{ ...agent, content: 'x'.repeat(2 ** 20) }]))
    expect(first).toEqual(copy)
  })

  test('a field never reads into the next frame', () => {
    const cut = encodeFrame(1, AgentMessage.encode(agent).subarray(0, -1))
    const good = AgentMessage.encodeFrames(1, [agent])
    expect(codeOf(() => AgentMessage.decodeFrames(Uint8Array.of(...cut, ...good)))).toBe('too_short')
    expect(codeOf(() => AgentMessage.decodeFrames(good.subarray(0, -1)))).toBe('too_short')
    expect(codeOf(() => AgentMessage.decodeFrames(good.with(12, 9)))).toBe('checksum_mismatch')
  })

  test.each([
    [{ role: 256 }, 'out_of_range'],
    [{ role: -1 }, 'out_of_range'],
    [{ role: 0.5 }, 'out_of_range'],
    [{ role: '1' }, 'out_of_range'],
    [{ tokenCount: 2 ** 32 }, 'out_of_range'],
    [{ tokenCount: NaN }, 'out_of_range'],
    [{ id: 2n ** 64n }, 'out_of_range'],
    [{ id: -1n }, 'out_of_range'],
    [{ id: 1 }, 'out_of_range'],
    [{ name: 'é'.repeat(513) }, 'name_too_long'],
    [{ name: 'é'.repeat(512) }, undefined],
    [{ content: 'x'.repeat(2 ** 20 + 1) }, 'content_too_long'],
    [{ content: '\ud83d' }, 'bad_utf8'],
    [{ content: undefined }, 'invalid_argument'],
  ])('encoding case %#', (change, code) => {
    expect(codeOf(() => AgentMessage.encode({ ...agent, ...change } as any))).toBe(code)
  })

  test('decoding errors have their own codes', () => {
    const bytes = AgentMessage.encode(agent)
    const decode = (input: Uint8Array) => codeOf(() => AgentMessage.decode(input))
    expect([
      decode(bytes.subarray(0, 5)),
      decode(bytes.with(14, 5)),
      decode(bytes.with(22, 1)),
      decode(bytes.with(-1, 0)),
    ]).toEqual(['too_short', 'name_too_long', 'content_too_long', 'bad_utf8'])
    expect(codeOf(() => AgentMessage.encode(agent, new Uint8Array(24)))).toBe('buffer_too_small')
    expect(codeOf(() => new Reader(Uint8Array.of(1, 0, 0, 1)).str())).toBe('too_long')
    expect(codeOf(() => new Reader(Uint8Array.of(1, 0, 0, 0)).bytes())).toBe('truncated')
  })
})

test('a refused field leaves a Writer as it was', () => {
  const writer = new Writer(new Uint8Array(6)).u8(1)
  expect([codeOf(() => writer.str('ab')), codeOf(() => writer.u64(1n)), writer.length]).toEqual([
    'out_of_space',
    'out_of_space',
    1,
  ])
  expect(codeOf(() => writer.str('a').str(''))).toBe('out_of_space')
})

test.each([{ 0: 'u8' }, { ['__proto__']: 'u8' }, { a: 'f64' }, { a: 'toString' }, null])(
  '%j is no layout',
  (fields) => {
    expect(codeOf(() => defineMessage(fields as any))).toBe('invalid_argument')
  },
)

test('both backends judge damaged records alike', () => {
  fc.assert(
    fc.property(damaged(samples.map((value) => Sample.encode(value))), (bytes) => {
      const [wasm, pure] = outcomesOnBackends(() => Sample.decode(bytes))
      expect(wasm).toEqual(pure)
      expect([undefined, 'truncated', 'too_long', 'bad_utf8']).toContain(wasm.code)
    }),
    { numRuns: 1000 },
  )
})
