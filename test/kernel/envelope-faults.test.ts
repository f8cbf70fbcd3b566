import { decodeEnvelope, encodeEnvelope } from 'sealwire'
import { expect, test } from 'vitest'
import { describeOnBackends } from '../support/matrix.js'
import { referenceSigned } from '../support/reference.js'

const envelope = referenceSigned()
const json = JSON.stringify(envelope)
const withBadByte = (wire: Buffer) => wire.with(wire.indexOf('hello'), 0xff)

describeOnBackends('envelope decoding', () => {
  test('an unsigned binary envelope round-trips', () => {
    const unsigned = { header: envelope.header, body: envelope.body }
    expect(decodeEnvelope(encodeEnvelope(unsigned, 'binary')).envelope).toStrictEqual(unsigned)
  })

  test.each([
    [
      'binary with a bad byte',
      withBadByte(Buffer.from(encodeEnvelope(envelope, 'binary'))),
      'not valid UTF-8',
    ],
    ['JSON with a bad byte', withBadByte(Buffer.from(json)), 'not valid UTF-8'],
    ['JSON with half a character', json.replace('hello', '\ud83d'), 'not valid UTF-8'],
    ['JSON that is cut short', json.slice(0, -1), 'Invalid JSON'],
    ['JSON with a field twice', json.replace('"nonce"', '"nonce":"","nonce"'), 'duplicate key'],
    ['JSON with objects in a list', json.replace('"hello"', '[{"a":1}]'), 'content must be a string'],
  ])('%s is refused for that reason', (_, wire, reason) => {
    expect(decodeEnvelope(wire)).toMatchObject({
      ok: false,
      diagnostics: [{ message: expect.stringContaining(reason) }],
    })
  })
})
