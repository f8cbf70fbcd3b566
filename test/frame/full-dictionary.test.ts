import fc from 'fast-check'
import { createDictionary } from 'sealwire/frame'
import { expect, test } from 'vitest'
import { utf8 } from '../support/arbitraries.js'
import { describeOnBackends } from '../support/matrix.js'

const ESCAPE = 0x1b

describeOnBackends('a dictionary', () => {
  test('finds each of its 255 entries', () => {
    const entries = Array.from({ length: 255 }, (_, index) => `${index}`.padStart(3, '0').repeat(5))
    const dictionary = createDictionary(entries)
    const bytes = utf8(entries.join(''))
    const compressed = dictionary.compress(bytes)
    expect([...compressed]).toEqual(entries.flatMap((_, index) => [ESCAPE, index + 1]))
    expect(dictionary.decompress(compressed)).toEqual(bytes)
  })

  test('takes the first that matches, among many that start alike', () => {
    const words = (letters: string, minLength: number, maxLength: number) =>
      fc.string({ unit: fc.constantFrom(...letters), minLength, maxLength, size: 'max' })
    const lists = fc
      .integer({ min: 1, max: 6 })
      .chain((shortest) =>
        fc.array(words('aaab!\x1b', shortest, 40), { minLength: 70, maxLength: 255, size: 'max' }),
      )
    fc.assert(
      fc.property(lists, fc.array(fc.oneof(fc.nat(), words('ab!c\x1b', 0, 90))), (entries, parts) => {
        const text = parts
          .map((part) => (typeof part === 'number' ? entries[part % entries.length] : part))
          .join('')
        let expected = ''
        for (let at = 0; at < text.length;) {
          const code = entries.findIndex((entry) => text.startsWith(entry, at)) + 1
          expected += code > 0 || text[at] === '\x1b' ? String.fromCharCode(ESCAPE, code) : text[at]
          at += entries[code - 1]?.length ?? 1
        }
        expect(Buffer.from(createDictionary(entries).compress(utf8(text))).toString('latin1')).toBe(expected)
      }),
      { numRuns: 150 },
    )
  })

  test('does not match an entry that runs past the end of the input', () => {
    expect(createDictionary(['aaaa']).compress(utf8('aaa'))).toEqual(utf8('aaa'))
  })
})
