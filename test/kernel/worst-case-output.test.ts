// Scratch memory only grows, which hides a kernel that asks for too little. So each input here outgrows it.
import { canonicalizeEnvelope, encodeEnvelope } from 'sealwire'
import { canonicalBytes } from 'sealwire/canonical'
import { createDictionary } from 'sealwire/frame'
import { expect, test } from 'vitest'
import { scratch } from '../../src/kernel/pure/scratch.js'
import { text } from '../support/arbitraries.js'
import { describeOnBackends, outcomesOnBackends } from '../support/matrix.js'
import { referenceCanonical, referenceSigned } from '../support/reference.js'

const tooMany = () => scratch(0).length + 100

test('a binary envelope has room for its lengths, and for three bytes a character', () => {
  const { header, body } = referenceSigned({ messageId: '語', nonce: '語', sender: '語', recipient: '語' })
  for (const content of ['', '語'.repeat(tooMany() * 10)]) {
    const envelope = { header, body: { ...body, content } }
    const [wasm, pure] = outcomesOnBackends(() => encodeEnvelope(envelope, 'binary'))
    expect(pure).toEqual({ value: wasm.value })
  }
})

describeOnBackends('output at its largest', () => {
  test('compression doubles a run of escape bytes', () => {
    const count = tooMany()
    const compressed = createDictionary(['entry']).compress(new Uint8Array(count).fill(0x1b))
    expect(Buffer.alloc(count * 2, Uint8Array.of(0x1b, 0)).equals(compressed)).toBe(true)
  })

  test('expansion fills its limit exactly', () => {
    const bytes = Buffer.alloc(tooMany(), 'a')
    expect(bytes.equals(createDictionary(['entry']).decompress(bytes, { maxBytes: bytes.length }))).toBe(true)
  })

  test('a canonical envelope takes three bytes a character', () => {
    const envelope = referenceSigned({}, { content: '語'.repeat(tooMany()) })
    expect(canonicalizeEnvelope(envelope)).toBe(referenceCanonical(envelope))
  })

  test('canonical JSON takes six bytes a control character', () => {
    const value = ['\x01'.repeat(Math.ceil(tooMany() / 5))]
    expect(text(canonicalBytes(value))).toBe(JSON.stringify(value))
  })
})
