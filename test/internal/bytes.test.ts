import fc from 'fast-check'
import { SealwireError } from 'sealwire'
import { Reader, Writer, defineMessage } from 'sealwire/frame'
import { expect, test, vi } from 'vitest'
import { decodeBase64, decodeBase64Url, encodeBase64, encodeBase64Url } from '../../src/internal/base64.js'
import { readAtMost } from '../../src/internal/read-stream.js'
import { codeOf } from '../support/arbitraries.js'
import { describeOnBackends } from '../support/matrix.js'

describeOnBackends('bytes', () => {
  test.each([
    ['base64', encodeBase64, decodeBase64],
    ['base64url', encodeBase64Url, decodeBase64Url],
  ] as const)('%s has one spelling for each value', (name, encode, decode) => {
    fc.assert(
      fc.property(fc.uint8Array({ maxLength: 3000, size: 'max' }), (bytes) => {
        expect(encode(bytes)).toBe(Buffer.from(bytes).toString(name))
        expect(decode(encode(bytes))).toEqual(bytes)
      }),
    )
    const long = new Uint8Array(200_000).map((_, at) => at * 7 + (at >> 8))
    expect([encode(long), Buffer.compare(decode(encode(long))!, long)]).toEqual([
      Buffer.from(long).toString(name),
      0,
    ])
    const ending = fc.string({ unit: fc.constantFrom(...'AAQQgw9+/-_==\n éŁ'), maxLength: 9 })
    fc.assert(
      fc.property(
        fc.constantFrom(0, 4, 400, 49_148, 49_152),
        ending,
        fc.constantFrom(0, 64),
        (before, middle, after) => {
          const spelling = 'A'.repeat(before) + middle + 'A'.repeat(after)
          const isCanonical = Buffer.from(spelling, name).toString(name) === spelling
          expect(decode(spelling) !== undefined).toBe(isCanonical)
        },
      ),
      { numRuns: 3000 },
    )
  })

  test('UTF-8 is judged as the platform judges it, at every position in a block', () => {
    const edges = [
      0x41, 0x7f, 0x80, 0x8f, 0x90, 0x9f, 0xa0, 0xbf, 0xc1, 0xc2, 0xdf, 0xe0, 0xe1, 0xed, 0xf0, 0xf4, 0xf5,
    ]
    const codec = defineMessage({ first: 'str', second: 'str' })
    const sequence = fc.array(fc.constantFrom(...edges), { maxLength: 4 })
    fc.assert(
      fc.property(fc.nat(34), sequence, (padding, bytes) => {
        const field = Uint8Array.from([...Array(padding).fill(0x61), ...bytes])
        const record = new Writer().bytes(field).str('é'.repeat(200)).finish()
        const expected = codeOf(() => new Reader(record).str()) ?? new Reader(record).str()
        expect(codeOf(() => codec.decode(record)) ?? codec.decode(record).first).toBe(expected)
      }),
      { numRuns: 20_000 },
    )
  })
})

test('a stream is cancelled at its limit', async () => {
  const cancel = vi.fn()
  const endless = new ReadableStream({ pull: (output) => output.enqueue(new Uint8Array(7)), cancel })
  expect(await readAtMost(endless, 100)).toBeUndefined()
  expect(cancel).toHaveBeenCalled()
  expect(await readAtMost(new Response('abc').body, 3)).toEqual(Uint8Array.of(97, 98, 99))
})

test('errors are recognised across copies of the package, and subclasses stay distinct', async () => {
  vi.resetModules()
  const copy = await import('sealwire')
  class Special extends SealwireError {}
  expect(copy.SealwireError).not.toBe(SealwireError)
  expect(new copy.SealwireError('timeout', '')).toBeInstanceOf(SealwireError)
  expect(new SealwireError('timeout', '')).not.toBeInstanceOf(Special)
  expect(new Special('timeout', '')).toBeInstanceOf(Special)
})
