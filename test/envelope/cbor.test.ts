import { Encoder } from 'cbor-x'
import { cborFormat, decodeEnvelopeCbor, encodeEnvelopeCbor } from 'sealwire/cbor'
import { expect, test } from 'vitest'
import { codeOf } from '../support/arbitraries.js'
import { party } from '../support/parties.js'
import { referenceSigned } from '../support/reference.js'
import { fromHex, hasUpstreamVectors, readVectors, toHex } from '../support/vectors.js'

const small: any = {
  header: { version: '7h3/0.1', messageId: 'm', timestampMs: 256, ttlMs: 24, sender: 's', nonce: 'n' },
  body: { intent: 'PING', content: '\ufeff' },
}
const HEADER = '01673768332f302e3102616d0319010004181805617307616e'
const BODY = '016450494e470263efbbbf'
const SMALL = `a201a6${HEADER}02a2${BODY}`

test('the layout is integer keys, ascending, with shortest heads', () => {
  expect(toHex(encodeEnvelopeCbor(small))).toBe(SMALL)
  expect(decodeEnvelopeCbor(fromHex(SMALL))).toEqual(small)
  expect(decodeEnvelopeCbor(fromHex(`a201a6${HEADER}02a3${BODY}03f6`))).toEqual(small)
  expect(decodeEnvelopeCbor(fromHex(SMALL.replace('190100', 'fb4070000000000000')))).toEqual(small)
})

test.skipIf(!hasUpstreamVectors)("integers are written as in upstream's tests", () => {
  for (const { value, hex } of readVectors('7h3/upstream_test_values.json').cborUnsignedIntegers) {
    expect(
      toHex(encodeEnvelopeCbor({ ...small, header: { ...small.header, timestampMs: value } })),
    ).toContain(`6d03${hex}04`)
  }
})

test('another CBOR library reads it', () => {
  const envelope = referenceSigned()
  const maps = new Encoder({ mapsAsObjects: false }).decode(encodeEnvelopeCbor(envelope))
  expect([Number(maps.get(1).get(3)), maps.get(3).get(3)]).toEqual([
    envelope.header.timestampMs,
    envelope.signature.value,
  ])
})

test.each([
  ['trailing bytes', `${SMALL}00`],
  ['a duplicate key', `a201a6${HEADER}02a3${BODY}026161`],
  ['a text key', SMALL.replace('a201', 'a26131')],
  ['a float key', SMALL.replace('a201', 'a2fb3ff0000000000000')],
  ['the key __proto__', `a3${SMALL.slice(2)}695f5f70726f746f5f5fa0`],
  ['an unknown key', `a201a6${HEADER}02a3${BODY}0900`],
  ['a field of the wrong type', SMALL.replace('63efbbbf', '43efbbbf')],
  ['invalid UTF-8', SMALL.replace('efbbbf', 'efbbff')],
  ['a tag', SMALL.replace('03190100', '03c1190100')],
  ['a short float', SMALL.replace('190100', 'f95c00')],
  ['an indefinite map', `bf${SMALL.slice(2)}ff`],
  ['deep nesting', `a101${'81'.repeat(50_000)}`],
  ['a huge declared length', 'a1019affffffff'],
  ['nothing', ''],
])('%s is refused', (_, hex) => expect(codeOf(() => decodeEnvelopeCbor(fromHex(hex)))).toBe('malformed'))

test('a NaN time and an oversized message are refused', () => {
  expect(codeOf(() => decodeEnvelopeCbor(fromHex(SMALL.replace('190100', 'fb7ff8000000000000'))))).toBe(
    'invalid_envelope',
  )
  expect(codeOf(() => decodeEnvelopeCbor(fromHex(SMALL), { maxBytes: 10 }))).toBe('too_large')
})

test('a sender and a receiver take it as a format', async () => {
  const wire = await party('a', 'b', { format: cborFormat }).sender.sign({ intent: 'TASK', content: 'é' })
  expect(await party('b', 'a').receiver.receive(wire)).toMatchObject({ code: 'malformed' })
  expect(await party('b', 'a', {}, { formats: [cborFormat] }).receiver.receive(wire)).toMatchObject({
    envelope: { body: { content: 'é' } },
  })
})
