import fc from 'fast-check'
import { describe, expect, test } from 'vitest'
import { findBodyId } from '../../../src/transports/webhook/body-id.js'

const text = fc.string({
  unit: fc.constantFrom('"', '\\', '{', '}', '[', ':', ',', 'id', '"id":"x"', 'é', '\n'),
})
const key = fc.oneof(fc.constant('id'), text)
const { object } = fc.letrec((tie) => ({
  value: fc.oneof(
    { maxDepth: 3 },
    key,
    fc.integer(),
    fc.array(tie('value'), { maxLength: 3 }),
    tie('object'),
  ),
  object: fc.dictionary(key, tie('value'), { maxKeys: 4 }),
}))

describe.each([false, true])('searching from the end: %s', (comesLate) => {
  const find = (json: string | Uint8Array) =>
    findBodyId(Buffer.concat([Buffer.from('1.'), Buffer.from(json)]), 2, { name: 'id', comesLate })

  test('finds what JSON.parse finds', () => {
    fc.assert(
      fc.property(object, fc.constantFrom('', ' ', '\r\n\t'), (value: any, space) => {
        const json =
          space + JSON.stringify(value, null, space).replaceAll(/^(\s*"id"):/gm, `$1${space}:`) + space
        expect(find(json)).toBe((typeof value.id === 'string' && value.id) || undefined)
      }),
      { numRuns: 1000 },
    )
  })

  test('never throws on broken JSON', () => {
    fc.assert(fc.property(text, (rest) => void expect(() => find(`{${rest}`)).not.toThrow()))
  })

  test.each([
    '',
    '[{"id":"a"}]',
    'text={"id":"a"}',
    '{"id":"a',
    '{"id":"\\ud800"}',
    '{"id":"\\x"}',
    Buffer.from('{"id":"\xff"}', 'latin1'),
  ])('finds none in %j', (json) => expect(find(json)).toBeUndefined())

  test('an id has at most 1,024 bytes', () => {
    expect([1024, 1025].map((length) => find(`{"id":"${'a'.repeat(length)}"}`)?.length)).toEqual([
      1024,
      undefined,
    ])
  })
})
