import fc from 'fast-check'
import { deflateRawSync } from 'node:zlib'
import { OVERHEAD, encodeFrame, createDictionary, shadowMask, trainDictionary } from 'sealwire/frame'
import { expect, test } from 'vitest'
import { readDataSet } from '../../bench/data/read.js'
import { samples as publicSamples, useData } from '../../bench/data/samples.js'
import { codeOf, text, utf8 } from '../support/arbitraries.js'
import { describeOnBackends, outcomesOnBackends } from '../support/matrix.js'

function referenceCompress(entries: Uint8Array[], bytes: Uint8Array) {
  const output: number[] = []
  for (let at = 0; at < bytes.length;) {
    const code = entries.findIndex((entry) => entry.every((byte, index) => bytes[at + index] === byte)) + 1
    output.push(...(code > 0 || bytes[at] === 0x1b ? [0x1b, code] : [bytes[at]]))
    at += code > 0 ? entries[code - 1].length : 1
  }
  return Uint8Array.from(output)
}

const few = (minLength: number, maxLength: number) =>
  fc
    .array(fc.constantFrom(0, 1, 0x1b, 0x61, 0x61, 0xe1), { minLength, maxLength, size: 'max' })
    .map((bytes) => Uint8Array.from(bytes))
/** Entries that differ only at one place, which may be late, so that many share a hash and pass the same filters. */
const alike = fc
  .tuple(
    few(256, 256),
    fc.array(fc.tuple(fc.integer({ min: 4, max: 256 }), fc.nat()), { maxLength: 255, size: 'max' }),
  )
  .map(([stem, cuts]) => cuts.map(([length, place]) => stem.slice(0, length).with(place % length, 0x21)))
const lists = fc.oneof(fc.array(fc.oneof(few(1, 4), few(2, 40)), { maxLength: 255 }), alike)

describeOnBackends('dictionaries', () => {
  test('take the first entry that matches, and expand back', () => {
    fc.assert(
      fc.property(lists, fc.array(fc.oneof(fc.nat(), few(0, 30), fc.uint8Array())), (entries, parts) => {
        const pieces = parts.map((part) =>
          typeof part === 'number' ? (entries[part % entries.length] ?? []) : part,
        )
        const bytes = Uint8Array.from(pieces.flatMap((piece) => [...piece]))
        const dictionary = createDictionary(entries)
        const compressed = dictionary.compress(bytes)
        expect(compressed).toEqual(referenceCompress(entries, bytes))
        expect(dictionary.decompress(compressed, { maxBytes: bytes.length })).toEqual(bytes)
      }),
      { numRuns: 1000 },
    )
  })

  test('stop expanding at the limit', () => {
    const dictionary = createDictionary(
      Array.from({ length: 255 }, (_, code) => new Uint8Array(256).fill(code)),
    )
    const bomb = Buffer.alloc(200_000, Uint8Array.of(0x1b, 255))
    expect(codeOf(() => dictionary.decompress(bomb))).toBe('output_too_small')
    expect(codeOf(() => dictionary.decompress(bomb.subarray(0, 20), { maxBytes: 2559 }))).toBe(
      'output_too_small',
    )
    expect(dictionary.decompress(bomb.subarray(0, 20), { maxBytes: 2560 })).toEqual(
      new Uint8Array(2560).fill(254),
    )
  })

  test('can be used in turn', () => {
    const [first, second] = [createDictionary(['abc']), createDictionary(['xyz', 'abc'])]
    expect([first, second, first].map((dictionary) => dictionary.compress(utf8('abc'))[1])).toEqual([1, 2, 1])
  })
})

test('both backends expand arbitrary bytes alike', () => {
  fc.assert(
    fc.property(lists, few(0, 200), fc.nat(600), (entries, bytes, maxBytes) => {
      const [wasm, pure] = outcomesOnBackends(() => createDictionary(entries).decompress(bytes, { maxBytes }))
      expect(wasm).toEqual(pure)
    }),
    { numRuns: 1500 },
  )
})

test('the id follows the entries, their order and their borders', () => {
  const ids = [['ab', 'c'], ['a', 'bc'], ['c', 'ab'], []].map((entries) => createDictionary(entries).id)
  expect(new Set(ids).size).toBe(4)
  expect(createDictionary(createDictionary(['ab', 'c'])).id).toBe(ids[0])
})

test.each([[['']], [['x'.repeat(257)]], [Array(256).fill('x')], [['\ud800']], [[1]], ['text']])(
  'bad list %#',
  (entries) => {
    expect(codeOf(() => createDictionary(entries as any))).toBe('invalid_argument')
  },
)

test('a trained dictionary beats deflate on short messages that it has not seen', () => {
  useData(readDataSet)
  const messages = publicSamples('API events', 220, 600).map(utf8)
  const half = (parity: number) => messages.filter((_, index) => index % 2 === parity)
  const dictionary = trainDictionary(half(0))
  const total = (compress: (bytes: Uint8Array) => Uint8Array) =>
    half(1).reduce((sum, message) => sum + compress(message).length, 0)
  expect(total(dictionary.compress)).toBeLessThan(total(deflateRawSync) * 0.8)
  const lengths = dictionary.entries.map((entry) => entry.length)
  expect(lengths).toEqual(lengths.toSorted((a, b) => b - a))
})

test('training picks what saves the most, and copes with nothing, little and much', () => {
  const samples = [
    '1 a long shared phrase 2 bit',
    '3 bit;4 a long shared phrase 5',
    '6 a long shared phrase 7',
  ]
  expect(trainDictionary(samples, { maxEntries: 1 }).entries.map(text)).toEqual([' a long shared phrase '])
  for (const useless of [[], [''], ['abcdef']]) expect(trainDictionary(useless).entries).toEqual([])
  expect(trainDictionary(['a'.repeat(3_000_000)]).compress(utf8('a'.repeat(640)))).toHaveLength(20)
})

test('the shadow mask is SplitMix64', () => {
  fc.assert(
    fc.property(
      fc.bigInt(0n, 2n ** 64n - 1n),
      fc.uint8Array({ maxLength: 200, size: 'max' }),
      (key, bytes) => {
        const expected = bytes.map((byte, index) => {
          let z = BigInt.asUintN(64, key + BigInt(index + 1) * 0x9e3779b97f4a7c15n)
          z = BigInt.asUintN(64, (z ^ (z >> 30n)) * 0xbf58476d1ce4e5b9n)
          z = BigInt.asUintN(64, (z ^ (z >> 27n)) * 0x94d049bb133111ebn)
          return byte ^ Number((z ^ (z >> 31n)) & 255n)
        })
        expect(shadowMask(bytes, key)).toEqual(expected)
      },
    ),
  )
  expect(codeOf(() => shadowMask(utf8('a'), -1n))).toBe('out_of_range')
})

describeOnBackends("with the caller's buffer", () => {
  const dictionary = createDictionary()

  test('gives the same bytes, there, and touches nothing else', () => {
    const pieces = fc.array(fc.oneof(fc.constantFrom('user', 'orchestrator', '\x1b'), fc.string()))
    fc.assert(
      fc.property(pieces, (parts) => {
        const plain = new TextEncoder().encode(parts.join(''))
        const packed = dictionary.compress(plain)
        const cases = [
          [dictionary.compress, plain, packed, 'buffer_too_small'],
          [dictionary.decompress, packed, plain, 'output_too_small'],
        ] as const
        for (const [run, input, output, code] of cases) {
          const whole = new Uint8Array(output.length + 2).fill(7)
          if (output.length > 0)
            expect(() => run(input, whole.subarray(3))).toThrow(expect.objectContaining({ code }))
          expect(new Set(whole)).toEqual(new Set([7]))
          const view = run(input, whole.subarray(1, -1))
          expect([view.buffer === whole.buffer, view, [...whole]]).toEqual([true, output, [7, ...output, 7]])
        }
      }),
    )
  })

  test('may work in place, and compress still serves as a callback of map', () => {
    const buffer = Buffer.from('a user and a tool')
    const packed = dictionary.compress(buffer, buffer)
    expect(String(Buffer.from(dictionary.decompress(packed, buffer)))).toBe('a user and a tool')
    const whole = new ArrayBuffer(20)
    expect(dictionary.decompress(dictionary.compress(buffer), whole as any).buffer).toBe(whole)
    expect([buffer].map(dictionary.compress as any)).toHaveLength(1)
  })
})

test('OVERHEAD is what a frame adds', () => {
  expect([OVERHEAD, encodeFrame(1, new Uint8Array(5)).length]).toEqual([14, 19])
})

test('compress and decompress can be handed to map', () => {
  const { compress, decompress } = createDictionary()
  const list = [utf8('a user'), utf8('a tool')]
  expect(list.map(compress as any).map(decompress as any)).toEqual(list)
})
