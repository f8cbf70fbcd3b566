import reference from 'canonicalize'
import fc from 'fast-check'
import { runInNewContext } from 'node:vm'
import {
  CanonicalSerializationError,
  canonicalBytes,
  canonicalize,
  canonicalizeJson,
} from 'sealwire/canonical'
import { expect, test, vi } from 'vitest'
import { awkwardText, codeOf, damaged, text, utf8 } from '../support/arbitraries.js'
import { describeOnBackends, outcomesOnBackends } from '../support/matrix.js'
import { hasUpstreamVectors, readVectorBytes } from '../support/vectors.js'

const fromText = (json: string) => text(canonicalizeJson(utf8(json)))
const doubles = fc.oneof(
  fc.double({ noNaN: true, noDefaultInfinity: true }),
  fc.integer(),
  fc
    .tuple(fc.maxSafeInteger(), fc.integer({ min: -95, max: 3 }))
    .map(([digits, power]) => digits * 2 ** power),
  fc
    .tuple(fc.integer(), fc.integer({ min: -22, max: 22 }))
    .map(([digits, power]) => Number(`${digits}e${power}`)),
  // Around 15 digits, where the core changes its method.
  fc
    .tuple(fc.stringMatching(/^[1-9][0-9]{0,3}(0{10}|9{10})[0-9]{0,3}$/), fc.integer({ min: -28, max: 0 }))
    .map(([digits, power]) => Number(`${digits}e${power}`)),
  fc.integer({ min: -40, max: 60 }).map((power) => 2 ** power),
)
const { value: values } = fc.letrec((tie) => ({
  value: fc.oneof(
    { maxDepth: 4 },
    fc.oneof(fc.constantFrom(null, true, false), doubles, awkwardText),
    fc.array(tie('value')),
    fc.dictionary(
      fc.oneof(awkwardText, fc.constantFrom('a', 'b', '1', '10', '2', '__proto__')),
      tie('value'),
      { maxKeys: 30 },
    ),
  ),
}))

describeOnBackends('RFC 8785', () => {
  test.skipIf(!hasUpstreamVectors).each(['arrays', 'french', 'structures', 'unicode', 'values', 'weird'])(
    '%s.json',
    (name) => {
      const [input, output] = ['input', 'output'].map((folder) =>
        readVectorBytes(`jcs/${folder}/${name}.json`),
      )
      expect(canonicalizeJson(input)).toEqual(output)
      expect(canonicalBytes(JSON.parse(text(input)))).toEqual(output)
    },
  )

  test('all three entries agree with the canonicalize package', () => {
    fc.assert(
      fc.property(values, fc.nat(2), (value, indent) => {
        const expected = reference(value)
        // Twice, since the second sight of a shape takes another path.
        expect([canonicalize(value), text(canonicalBytes(value))]).toEqual([expected, expected])
        expect(fromText(JSON.stringify(value, null, indent))).toBe(expected)
      }),
      { numRuns: 600 },
    )
  })

  test('numbers come out as ECMAScript writes them, however they were spelled', () => {
    const numbers = fc.sample(doubles, 60_000)
    expect(canonicalize(numbers).split(',')).toEqual(JSON.stringify(numbers).split(','))
    const literals = numbers.flatMap((number, index) => [
      `${number}`,
      number.toExponential(index % 21).replace('e', index % 2 ? 'E' : 'e'),
      Math.abs(number) < 1e21 ? number.toFixed(1 + (index % 30)) : '-0',
    ])
    const json = `[${literals.filter((literal) => Number.isFinite(Number(literal)))}]`
    expect(fromText(json).split(',')).toEqual(JSON.stringify(JSON.parse(json)).split(','))
  })

  test.each([
    [
      '[-0,-0.0,0e99,1e-999,1.0,1E2,0.000001,0.0000001,1e-00000000000000000000001]',
      '[0,0,0,0,1,100,0.000001,1e-7,0.1]',
    ],
    [
      '[9007199254740992,-100000000000000000000000,9007199254740993.0]',
      '[9007199254740992,-1e+23,9007199254740992]',
    ],
    [
      '[4503599627370496.5,4503599627370497.5,0.30000000000000002]',
      '[4503599627370496,4503599627370498,0.30000000000000004]',
    ],
    [
      '{"\\ufb33":1,"😂":2,"10":3,"2":4,"__proto__":5,"":6}',
      '{"":6,"10":3,"2":4,"__proto__":5,"😂":2,"\ufb33":1}',
    ],
    ['\ufeff {\r\n"a" : "\\u0041\\/\\u001F\\ud83d\\ude02" }\r\n\r\n', '{"a":"A/\\u001f😂"}'],
    [`[${Array(5000).fill('1e20')}]`, `[${Array(5000).fill('100000000000000000000')}]`],
  ])('text case %#', (json, expected) => expect(fromText(json)).toBe(expected))

  test.each([
    ['{"a":1,"\\u0061":2}', 'duplicate_key', 7],
    [`{${Array.from({ length: 99 }, (_, key) => `"${key + 100}":0`)},"150":0}`, 'duplicate_key', 793],
    ['["é","\\ud83d"]', 'lone_surrogate', 6],
    ['"\\ude02\\ud83d"', 'lone_surrogate', 0],
    ['[9007199254740993]', 'invalid_number', 1],
    ['1152921504606846976', 'invalid_number', 0],
    ['1e999', 'invalid_number', 0],
    ['['.repeat(100_000), 'too_deep', 1000],
    ['{"":'.repeat(1001), 'too_deep', 4000],
    ...['', 'NaN', '+1', '-', '.5', 'tru', '"a', '"', '"\n"', '"\\x"', "'a'"].map((json) => [
      json,
      'invalid_json',
      0,
    ]),
    ...['01', '1.', '1e', '1\0', '[', '{a:1}', '{,}'].map((json) => [json, 'invalid_json', 1]),
    ['[1,]', 'invalid_json', 3],
    ['{}{}', 'invalid_json', 2],
  ])('bad text %#', (json, code, offset) => {
    expect(() => fromText(json as string)).toThrow(expect.objectContaining({ code, offset }))
  })

  test('invalid UTF-8, a lone surrogate in a string, and too much input are refused', () => {
    for (const bad of [[0xff], [0xef, 0xbf], [0xed, 0xa0, 0x80], [0xc0, 0x80]]) {
      const json = Uint8Array.of(...utf8('"\ufffd'), ...bad, 0x22)
      expect(() => canonicalizeJson(json)).toThrow(expect.objectContaining({ code: 'bad_utf8', offset: 4 }))
    }
    expect(() => canonicalizeJson('"😂\ud83d"')).toThrow(
      expect.objectContaining({ code: 'lone_surrogate', offset: 5 }),
    )
    expect(codeOf(() => canonicalizeJson(new Uint8Array(2 ** 26 + 1)))).toBe('too_large')
  })

  const cyclic: any = { list: [0] }
  cyclic.list.push(cyclic)
  const nested = (depth: number, core: unknown = 0) =>
    Array.from({ length: depth }).reduce((inner) => ({ z: 0, a: inner }), core)

  test.each([
    [{ a: [1, NaN] }, 'invalid_number', '$.a[1]'],
    [{ 'a b': Infinity }, 'invalid_number', '$["a b"]'],
    [{ a: undefined }, 'unsupported_value', '$.a'],
    [new Array(1), 'unsupported_value', '$[0]'],
    ...[
      undefined,
      () => 1,
      Symbol(),
      1n,
      new Date(0),
      new Map(),
      Buffer.alloc(1),
      new URL('http://localhost'),
    ].map((value) => [{ value }, 'unsupported_value', '$.value']),
    [['\ud83d', '\ude02'], 'lone_surrogate', '$[0]'],
    [{ '\ud83d': 1 }, 'lone_surrogate', '$["\\ud83d"]'],
    [cyclic, 'cycle', '$.list[1]'],
    [nested(1001), 'too_deep', `$${'.a'.repeat(1000)}`],
  ])('bad value %#', (value, code, path) => {
    for (const entry of [canonicalize, canonicalBytes]) {
      expect(() => entry(value)).toThrow(CanonicalSerializationError)
      expect(() => entry(value)).toThrow(expect.objectContaining({ code, path }))
    }
  })

  test('shared references, other realms and getters that canonicalize are fine, up to a size', () => {
    const shared = runInNewContext('({ b: [1], a: Object.create(null) })')
    expect(canonicalize([shared, shared])).toBe('[{"a":{},"b":[1]},{"a":{},"b":[1]}]')
    const reentrant = Object.defineProperty({ a: 'x' }, 'b', {
      enumerable: true,
      get: () => canonicalize(['y']),
    })
    expect(canonicalize(reentrant)).toBe('{"a":"x","b":"[\\"y\\"]"}')
    const laughs = Array.from({ length: 60 }).reduce((inner) => [inner, inner], 'ha'.repeat(500))
    expect(codeOf(() => canonicalize(laughs))).toBe('too_large')
  })

  test('the integers profile takes bigints and refuses fractions', () => {
    expect(canonicalize([-(10n ** 21n), -0, 1e21], 'integers')).toBe('[-1000000000000000000000,0,1e+21]')
    expect(codeOf(() => canonicalize(1.5, 'integers'))).toBe('invalid_number')
  })

  test('a million keys in reverse order, and a large value at the deepest level', () => {
    const members = Array.from({ length: 1_000_000 }, (_, key) => `"${key + 1_000_000}":0`)
    expect(fromText(`{${members.toReversed()}}`) === `{${members}}`).toBe(true)
    const core = `"${'x'.repeat(10_000_000)}"`
    const expected = `${'{"a":'.repeat(1000)}${core}${',"z":0}'.repeat(1000)}`
    expect(fromText(`${'{"z":0,"a":'.repeat(1000)}${core}${'}'.repeat(1000)}`) === expected).toBe(true)
    expect(canonicalize(nested(1000, core.slice(1, -1))) === expected).toBe(true)
  })
})

test('the core itself canonicalizes valid text', () => {
  const documents = fc.sample(values, 300).map((value) => utf8(JSON.stringify([value, '\n'])))
  const parse = vi.spyOn(JSON, 'parse')
  documents.forEach((json) => canonicalizeJson(json))
  const calls = parse.mock.calls.length
  parse.mockRestore()
  expect(calls).toBe(0)
})

test('both backends judge damaged text alike, and accept only what JSON.parse does', () => {
  fc.assert(
    fc.property(damaged(values.map((value) => utf8(JSON.stringify(value)))), (json) => {
      const [wasm, pure] = outcomesOnBackends(() => text(canonicalizeJson(json)))
      expect(wasm).toEqual(pure)
      if (wasm.code) expect(wasm.code).not.toMatch(/uncoded/)
      else expect(wasm.value).toBe(reference(JSON.parse(text(json))))
    }),
    { numRuns: 2000 },
  )
})
