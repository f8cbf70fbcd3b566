import fc from 'fast-check'
import { execFileSync } from 'node:child_process'
import { createHash } from 'node:crypto'
import { SealwireError } from 'sealwire'
import {
  type Advisory,
  AdvisorySchema,
  AdvisorySerializationError,
  CanonicalSerializationError,
  computeDecisionHash,
  parseAdvisory,
  serializeAdvisory,
} from 'sealwire/advisory'
import { describe, expect, test } from 'vitest'
import { ZodError } from 'zod'
import { describeOnBackends } from '../../support/matrix.js'
import { ROOT } from '../../support/programs.js'

const ADVISORY: Advisory = {
  role: 'Guide',
  check: 'axiom_drift',
  result: 'BLOCK',
  severity: 'HIGH',
  evidence: [],
  recommendation: 'Stop.',
  decision_hash: 'a'.repeat(64),
  timestamp_logical: 2n ** 70n + 1n,
}
const textOf = (advisory: Advisory) => Buffer.from(serializeAdvisory(advisory)).toString()
const hashOf = (input: unknown) => computeDecisionHash('Guide', 'axiom_drift', input, 'BLOCK')

function thrownBy(call: () => unknown): any {
  try {
    call()
  } catch (error) {
    return error
  }
}

describe('AdvisorySchema', () => {
  test.each(Object.keys(ADVISORY))('requires %s', (field) => {
    expect(AdvisorySchema.safeParse({ ...ADVISORY, [field]: undefined }).success).toBe(false)
  })

  test.each([
    { extra: 1 },
    { role: 'guide' },
    { severity: 'INFO' },
    { timestamp_logical: 1 },
    { timestamp_logical: -1n },
    { decision_hash: 'A'.repeat(64) },
    { decision_hash: 'a'.repeat(63) },
    { decision_hash: `${'a'.repeat(64)}\n` },
    { decision_hash: `sha256:${'a'.repeat(64)}` },
  ])('refuses %o', (change) => {
    expect(() => AdvisorySchema.parse({ ...ADVISORY, ...change })).toThrow(ZodError)
  })
})

describeOnBackends('advisories', () => {
  test('hash their four fields, whatever the order of keys', () => {
    const preimage = 'Guide||axiom_drift||{"a":9007199254740993,"b":"é"}||BLOCK'
    expect(hashOf({ b: 'é', a: 9007199254740993n })).toBe(createHash('sha256').update(preimage).digest('hex'))
  })

  test.each([1.5, NaN, undefined, () => {}, new Date(0), '\ud800'])('refuse %o, with its path', (value) => {
    const errors = [
      thrownBy(() => hashOf({ evidence: [value] })),
      thrownBy(() => serializeAdvisory({ ...ADVISORY, evidence: [value] })),
    ]
    for (const error of errors) {
      expect(error).toBeInstanceOf(AdvisorySerializationError)
      expect(error).toBeInstanceOf(SealwireError)
      expect(error.cause).toBeInstanceOf(CanonicalSerializationError)
      expect(error).toMatchObject({ name: 'AdvisorySerializationError', cause: { path: '$.evidence[0]' } })
    }
  })

  test("let a getter's own error through", () => {
    const error = new RangeError('mine')
    const input = Object.defineProperty({}, 'a', {
      enumerable: true,
      get() {
        throw error
      },
    })
    expect(thrownBy(() => hashOf(input))).toBe(error)
  })

  test('keep their bytes through a round trip', () => {
    const text = fc.string({ unit: 'binary' })
    const whole = fc.double({ noNaN: true, noDefaultInfinity: true }).map(Math.trunc)
    const { value } = fc.letrec((tie) => ({
      value: fc.oneof(
        { maxDepth: 3 },
        fc.oneof(fc.bigInt(), whole, text, fc.boolean(), fc.constant(null)),
        fc.array(tie('value')),
        fc.dictionary(text, tie('value')),
      ),
    }))
    fc.assert(
      fc.property(value, fc.bigInt({ min: 0n }), (item, timestamp_logical) => {
        const advisory = { ...ADVISORY, evidence: [item], timestamp_logical }
        const parsed = parseAdvisory(serializeAdvisory(advisory))
        expect(parsed.timestamp_logical).toBe(timestamp_logical)
        expect(textOf(parsed)).toBe(textOf(advisory))
      }),
    )
  })
})

describe('parseAdvisory', () => {
  const withEvidence = (json: string) => textOf(ADVISORY).replace('[]', `[${json}]`)

  test('gives numbers where they are safe, bigints elsewhere, and __proto__ as data', () => {
    const { evidence } = parseAdvisory(`\ufeff ${withEvidence('7, 9007199254740993, {"__proto__": 1}')}\r\n`)
    expect(evidence.slice(0, 2)).toEqual([7, 9007199254740993n])
    expect(Object.entries(evidence[2] as object)).toEqual([['__proto__', 1]])
    expect(parseAdvisory(textOf({ ...ADVISORY, timestamp_logical: 0n })).timestamp_logical).toBe(0n)
  })

  test.each([
    ['0.5', 'invalid_number'],
    ['1.0000000000000000001', 'invalid_number'],
    ['1e999', 'invalid_number'],
    ['9'.repeat(5000), 'invalid_number'],
    ['{"a":1,"\\u0061":2}', 'duplicate_key'],
    ['"\\ud800"', 'lone_surrogate'],
    ['['.repeat(100_000), 'too_deep'],
    ['1,', 'invalid_json'],
    [' '.repeat(2 ** 24), 'too_large'],
  ])('refuses evidence %#', (json, code) => {
    expect(thrownBy(() => parseAdvisory(withEvidence(json)))).toMatchObject({ code })
  })

  test('refuses invalid UTF-8, other shapes and unknown keys', () => {
    expect(thrownBy(() => parseAdvisory(Uint8Array.of(0x22, 0xff, 0x22)))).toMatchObject({
      code: 'invalid_json',
    })
    const extra = ['"extra"', '"__proto__"'].map((key) => textOf(ADVISORY).replace('{', `{${key}:{},`))
    for (const json of ['null', '[]', ...extra]) expect(() => parseAdvisory(json)).toThrow(ZodError)
  })
})

test('the example acts once on each finding', () => {
  const output = execFileSync(process.execPath, ['--import', 'tsx', 'examples/advisory.ts'], { cwd: ROOT })
  expect(output.toString().match(/^\w+/gm)).toEqual(['new', 'duplicate', 'new'])
})
