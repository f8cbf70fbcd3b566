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

  test('does not match an entry that runs past the end of the input', () => {
    expect(createDictionary(['aaaa']).compress(utf8('aaa'))).toEqual(utf8('aaa'))
  })
})
