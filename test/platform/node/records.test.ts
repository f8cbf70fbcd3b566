import fc from 'fast-check'
import { Readable } from 'node:stream'
import { encodeFrame } from 'sealwire/frame'
import { expect, test } from 'vitest'
import { type InputKind, readRecords } from '../../../src/platform/node/stream/records.js'

const chunkSize = fc.integer({ min: 1, max: 40 })

async function recordsOf(input: Uint8Array, size: number, kind: InputKind, maxBytes = 1000) {
  const chunks = Array.from({ length: Math.ceil(input.length / size) }, (_, index) =>
    input.subarray(index * size, (index + 1) * size),
  )
  const found = []
  for await (const { records } of readRecords(Readable.from(chunks), kind, maxBytes)) found.push(...records)
  return found.map((record) => (record instanceof Uint8Array ? Buffer.from(record) : record?.code))
}

test('lines are the same wherever chunks end, and only the long ones are lost', async () => {
  const lines = fc.array(fc.string({ unit: fc.constantFrom('a', 'é', ' '), maxLength: 30, size: 'max' }))
  await fc.assert(
    fc.asyncProperty(lines, fc.constantFrom('\n', '\r\n'), chunkSize, async (texts, end, size) => {
      const expected = texts.map((text) =>
        Buffer.byteLength(text) > 20 ? 'too_large' : text.trim() ? Buffer.from(text) : undefined,
      )
      const input = Buffer.from(texts.map((text) => text + end).join(''))
      expect(await recordsOf(input, size, 'text', 20)).toEqual(expected)
    }),
  )
})

test('frames are the same wherever chunks end', async () => {
  await fc.assert(
    fc.asyncProperty(fc.array(fc.uint8Array(), { minLength: 1 }), chunkSize, async (payloads, size) => {
      const frames = payloads.map((payload) => Buffer.from(encodeFrame(1, payload)))
      const input = Buffer.concat(frames)
      expect(await recordsOf(input, size, 'wire')).toEqual(frames)
      expect(await recordsOf(input.subarray(0, -1), size, 'wire')).toEqual(
        frames.with(-1, 'malformed' as any),
      )
    }),
  )
})
