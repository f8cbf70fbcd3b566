import fc from 'fast-check'
import { canonicalizeEnvelope, decodeEnvelope, encodeEnvelope } from 'sealwire'
import { cborFormat } from 'sealwire/cbor'
import { expect, test, vi } from 'vitest'
import { awkwardText, damaged, envelopes, utf8 } from '../support/arbitraries.js'
import { describeOnBackends, outcomesOnBackends } from '../support/matrix.js'
import { referenceCanonical } from '../support/reference.js'

const formats = fc.constantFrom<any>('binary', 'frame', 'json', 'compact', cborFormat)
const options = { formats: [cborFormat] }
const asBytes = (wire: string | Uint8Array) => (typeof wire === 'string' ? utf8(wire) : wire)

describeOnBackends('envelope codecs', () => {
  test('canonical bytes match the definition', () => {
    fc.assert(
      fc.property(envelopes, (envelope) => canonicalizeEnvelope(envelope) === referenceCanonical(envelope)),
    )
  })

  test('json is what JSON.stringify writes', () => {
    fc.assert(
      fc.property(envelopes, (envelope) => {
        const json = encodeEnvelope(envelope, 'json')
        expect(json).toBe(JSON.stringify(JSON.parse(json)))
      }),
    )
  })

  test('every format round-trips, as text or as bytes', () => {
    fc.assert(
      fc.property(envelopes, formats, (envelope, format) => {
        const wire = encodeEnvelope(envelope, format)
        expect(decodeEnvelope(wire, options).envelope).toEqual(envelope)
        expect(decodeEnvelope(asBytes(wire), options).envelope).toEqual(envelope)
      }),
      { numRuns: 600 },
    )
  })

  test('JSON may be spaced, reordered and escaped in any way', () => {
    const escapeAll = (json: string) =>
      json.replace(
        /[^\0-~]/g,
        (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0').toUpperCase()}`,
      )
    fc.assert(
      fc.property(envelopes, ({ header, body, signature }) => {
        const json = escapeAll(JSON.stringify({ signature, body, header }, null, '\t')).replaceAll('/', '\\/')
        expect(decodeEnvelope(`\r\n ${json}\n`).envelope).toEqual({ header, body, signature })
      }),
    )
  })
})

test('the core reads ordinary JSON itself', () => {
  const samples = fc.sample(
    envelopes.filter(({ header }) => header.timestampMs > 0 && header.timestampMs < 1e15),
    100,
  )
  const wires = samples.flatMap((envelope) => [
    encodeEnvelope(envelope, 'json'),
    encodeEnvelope(envelope, 'compact'),
  ])
  const parse = vi.spyOn(JSON, 'parse')
  const results = wires.map((wire) => decodeEnvelope(wire).ok)
  const calls = parse.mock.calls.length
  parse.mockRestore()
  expect([calls, results.includes(false)]).toEqual([0, false])
})

test('both backends write the same bytes', () => {
  fc.assert(
    fc.property(envelopes, formats, (envelope, format) => {
      const [wasm, pure] = outcomesOnBackends(() => encodeEnvelope(envelope, format))
      expect(wasm).toEqual(pure)
    }),
  )
})

test('both backends judge damaged input alike, without throwing', () => {
  const wires = fc
    .tuple(envelopes, formats)
    .map(([envelope, format]) => asBytes(encodeEnvelope(envelope, format)))
  fc.assert(
    fc.property(fc.oneof(damaged(wires), fc.uint8Array(), awkwardText), (wire) => {
      const [wasm, pure] = outcomesOnBackends(() => decodeEnvelope(wire, options))
      expect(wasm).toHaveProperty('value')
      expect(wasm).toEqual(pure)
    }),
    { numRuns: 2000 },
  )
})
