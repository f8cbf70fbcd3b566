import { canonicalizeJson } from 'sealwire/canonical'
import { expect, test } from 'vitest'
import { text, utf8 } from '../support/arbitraries.js'
import { describeOnBackends } from '../support/matrix.js'

describeOnBackends('canonical JSON text', () => {
  test.each([
    ['1000000000000000000000', '1e+21'],
    ['-1000000000000000000000', '-1e+21'],
    ['12500000000000000000000', '1.25e+22'],
  ])('the integer %s loses no digit, so it is taken', (json, expected) => {
    expect(text(canonicalizeJson(utf8(json)))).toBe(expected)
  })

  test('the offset of invalid UTF-8 counts a byte order mark', () => {
    expect(() => canonicalizeJson(Uint8Array.of(...utf8('\ufeff"ab'), 0xff, 0x22))).toThrow(
      expect.objectContaining({ code: 'bad_utf8', offset: 6, message: expect.stringContaining('UTF-8') }),
    )
  })
})
