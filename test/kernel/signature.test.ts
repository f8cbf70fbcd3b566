import fc from 'fast-check'
import { expect, test } from 'vitest'
import { kernel } from '../../src/kernel/backend.js'
import { describeOnBackends } from '../support/matrix.js'
import { referenceSigned } from '../support/reference.js'

function read(value: string, length: number) {
  const envelope = { ...referenceSigned(), signature: { alg: 'HS256', keyId: 'k1', value } } as const
  const bytes = kernel().signatureOfEnvelope(envelope, length)
  kernel().canonicalUntouchedEnvelope(envelope)
  return bytes && Buffer.from(bytes)
}

describeOnBackends("a signature's bytes", () => {
  test.each([32, 64])('come from their one spelling, and from no other (%i)', (length) => {
    const character = fc.oneof(
      fc.string({ unit: 'binary-ascii', minLength: 1, maxLength: 1 }),
      fc.constantFrom('é', '€'),
    )
    fc.assert(
      fc.property(
        fc.uint8Array({ minLength: length, maxLength: length }),
        fc.nat(),
        character,
        (bytes, at, other) => {
          const value = Buffer.from(bytes).toString('base64url')
          expect(read(value, length)).toEqual(Buffer.from(bytes))
          for (const place of [at % value.length, value.length - 1]) {
            const changed = [...value].with(place, other).join('')
            const lenient = Buffer.from(changed, 'base64url')
            expect(read(changed, length)).toEqual(
              lenient.toString('base64url') === changed ? lenient : undefined,
            )
          }
        },
      ),
      { numRuns: 1000 },
    )
  })
})
