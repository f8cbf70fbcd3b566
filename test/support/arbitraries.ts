import fc from 'fast-check'

const AWKWARD = [
  ...'"\\/\n\r\t\b\f\0\x1f\x1b\x7f\x80é\u07ff\u0800\u2028\ud7ff\ue000\ufeff\ufffd\uffff🙂\u{10ffff}:,{}[]u',
]

/** Well-formed text, rich in what escaping and UTF-8 get wrong, and long enough to cross vector blocks. */
export const awkwardText = fc.oneof(
  fc.string({ maxLength: 70, size: 'max' }),
  fc.string({ unit: 'binary', maxLength: 40, size: 'max' }),
  fc.string({ unit: fc.constantFrom(...AWKWARD, ...'aaaabbnnrrtt'), maxLength: 90, size: 'max' }),
  fc.string({ unit: fc.constantFrom(...'\\\\\\"\nn'), maxLength: 60, size: 'max' }),
  // Whole blocks of plain text take paths of their own.
  fc
    .array(fc.tuple(fc.nat(50), fc.constantFrom(...AWKWARD)), { maxLength: 4 })
    .map((runs) => runs.map(([length, mark]) => 'x'.repeat(length) + mark).join('')),
)

const id = awkwardText.map((text) => `x${text}`)

export const envelopes = fc.record({
  header: fc.record(
    {
      version: fc.constantFrom('7h3/0.1', 'aip/0.1'),
      messageId: id,
      timestampMs: fc.oneof(fc.nat(), fc.maxSafeNat()),
      ttlMs: fc.integer({ min: 1, max: 86_400_000 }),
      sender: id,
      recipient: id,
      nonce: id,
    },
    {
      requiredKeys: ['version', 'messageId', 'timestampMs', 'ttlMs', 'sender', 'nonce'],
      noNullPrototype: true,
    },
  ),
  body: fc.record(
    {
      intent: fc.constantFrom('PING', 'PONG', 'CAPS', 'TASK', 'RESULT', 'ERROR'),
      content: fc.oneof(
        awkwardText,
        awkwardText.map((text) => text.repeat(40)),
      ),
      capability: id,
      correlationId: id,
    },
    { requiredKeys: ['intent', 'content'], noNullPrototype: true },
  ),
  signature: fc.record({ alg: fc.constantFrom('HS256', 'ED25519'), keyId: id, value: awkwardText }),
})

/** Valid bytes after a few overwrites, insertions and deletions. */
export function damaged(valid: fc.Arbitrary<Uint8Array>) {
  const edit = fc.tuple(fc.nat(), fc.nat(2), fc.uint8Array({ maxLength: 2 }))
  return fc.tuple(valid, fc.array(edit, { minLength: 1, maxLength: 3 })).map(([bytes, edits]) => {
    const result = [...bytes]
    for (const [at, removed, added] of edits) result.splice(at % (result.length + 1), removed, ...added)
    return Uint8Array.from(result)
  })
}

export const utf8 = (text: string) => new TextEncoder().encode(text)
export const text = (bytes: Uint8Array) => new TextDecoder('utf-8', { ignoreBOM: true }).decode(bytes)

/** The code of the error that a call throws. */
export function codeOf(call: () => unknown): string | undefined {
  try {
    call()
  } catch (error: any) {
    return error.code ?? `uncoded: ${error}`
  }
}
