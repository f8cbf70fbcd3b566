import fc from 'fast-check'
import { expect, test } from 'vitest'
import { printable } from '../../src/cli/terminal.js'

test('printable JSON has no control character, and the same value', () => {
  const unit = fc.integer({ min: 0, max: 0x2100 }).map((code) => String.fromCharCode(code))
  fc.assert(
    fc.property(fc.string({ unit }), (text) => {
      const shown = printable(JSON.stringify(text))
      expect(shown).not.toMatch(/[\p{Cc}\u202a-\u202e]/u)
      expect(JSON.parse(shown)).toBe(text)
    }),
  )
})
