import fc from 'fast-check'
import { expect, test } from 'vitest'
import { readMessageLines } from '../../src/gateway/mcp/message-lines.js'
import { Members, ambiguityIn } from '../../src/internal/json-members.js'

const key = fc.oneof(fc.constantFrom('a', 'b', '"', '\\', ':', '},'), fc.string({ unit: 'grapheme' }))
const spacing = fc.constantFrom('', ' ', '\r\n\t')
const json = fc.oneof(fc.json(), fc.constantFrom('1.0', '12345678901234567890123', '-0', '[ 1E+2 ]'))
const members = fc.array(fc.tuple(key, json))
const escaped = (name: string) =>
  `"${name.replace(/[^]/g, (char) => `\\u${char.charCodeAt(0).toString(16).padStart(4, '0')}`)}"`
const write = (entries: [string, string][], space: string) =>
  `${space}{${space}${entries.map(([name, text], index) => [index % 2 ? escaped(name) : JSON.stringify(name), ':', text, ''].join(space))}}`

test('members keep the text of their values', () => {
  fc.assert(
    fc.property(members, spacing, (entries, space) => {
      const text = write(entries, space)
      expect([...Members.of(text)]).toEqual([...new Map(entries)])
      expect(JSON.parse(String(Members.of(text)))).toEqual(JSON.parse(text))
    }),
  )
})

test('a repeated key is found in any spelling and at any depth, and only within one object', () => {
  fc.assert(
    fc.property(members, spacing, (entries, space) => {
      const repeats = new Map(entries).size < entries.length
      const text = `{"a":[{"a":"b","b":0},${write(entries, space)}],"b":"a"}`
      expect(ambiguityIn(text, 256)).toBe(repeats ? 'repeated' : undefined)
    }),
  )
  expect([3, 2].map((depth) => ambiguityIn('[{"a":["[["]}]', depth))).toEqual([undefined, 'deep'])
})

test('an oversized line gives its own id, and never one from within', () => {
  const id = fc.oneof(fc.integer(), key)
  fc.assert(
    fc.property(
      id,
      id,
      fc.boolean(),
      fc.integer({ min: 1, max: 3000 }),
      (own, inner, isFirst, chunkBytes) => {
        const result = { id: inner, text: 'x'.repeat(10_000), more: { jsonrpc: '2.0', id: inner } }
        const message = isFirst ? { id: own, jsonrpc: '2.0', result } : { result, jsonrpc: '2.0', id: own }
        const bytes = Buffer.from(`${JSON.stringify(message)}\r\n{}\n`)
        const seen: unknown[] = []
        const read = readMessageLines(5000, {
          onText: (text) => seen.push(text),
          onOversized: (...args) => seen.push(args),
        })
        for (let at = 0; at < bytes.length; at += chunkBytes) read(bytes.subarray(at, at + chunkBytes))
        expect(seen).toEqual([[own, false], '{}'])
      },
    ),
  )
})
