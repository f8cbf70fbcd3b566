import {
  AdvisorySchema,
  AdvisorySerializationError,
  DECISION_HASH_REGEX,
  HASH_FIELD_SEPARATOR,
  computeDecisionHash,
  parseAdvisory,
  serializeAdvisory,
} from 'sealwire/advisory'
import { describe, expect, test } from 'vitest'
import { describeOnBackends } from '../../support/matrix.js'
import { hasUpstreamVectors, readVectors } from '../../support/vectors.js'

const cycle: any = {}
cycle.self = cycle
const SPECIAL: Record<string, unknown> = {
  undefined,
  function: () => {},
  symbol: Symbol(),
  NaN,
  Infinity,
  '-0': -0,
  Map: new Map(),
  Date: new Date(0),
  Buffer: Buffer.alloc(1),
  cycle,
}

function untag(value: any): any {
  if (typeof value !== 'object' || value === null) return value
  if (Array.isArray(value)) return value.map(untag)
  if ('$bigint' in value) return BigInt(value.$bigint)
  if ('$js' in value) return SPECIAL[value.$js]
  return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, untag(item)]))
}

const load = (name: string) => untag(readVectors(`advisory/${name}.json`))
const textOf = (value: any) => Buffer.from(serializeAdvisory(value)).toString()

describe.skipIf(!hasUpstreamVectors)('vectors', () => {
  describeOnBackends('advisories', () => {
    test("agree with Colibri's stated cases", () => {
      const stated = load('upstream')
      const { fields, hashInput } = stated.fixture
      const hash = (input: unknown) => computeDecisionHash(fields.role, fields.check, input, fields.result)
      const advisory = AdvisorySchema.parse({ ...fields, decision_hash: hash(hashInput) })
      const isValid = (field: string, value: unknown) =>
        AdvisorySchema.safeParse({ ...advisory, [field]: value }).success
      expect([HASH_FIELD_SEPARATOR, DECISION_HASH_REGEX.source]).toEqual([
        stated.separator,
        stated.decisionHashPattern,
      ])
      for (const { field, value, valid } of stated.schemaCases) expect(isValid(field, value)).toBe(valid)
      for (const field of stated.invalidWhenMissing) expect(isValid(field, undefined)).toBe(false)
      for (const { value, canonical } of stated.bigintCases) expect(textOf(value)).toBe(canonical)
      const [{ input }, { evidence }] = stated.serializationErrors
      expect(() => hash(input)).toThrow(AdvisorySerializationError)
      expect(() => textOf({ ...advisory, evidence })).toThrow(AdvisorySerializationError)
    })

    test('agree with the model-derived outputs', () => {
      const derived = load('model-derived')
      for (const { value, canonical } of derived.canonical) expect(textOf(value)).toBe(canonical)
      for (const { value } of derived.throws) expect(() => textOf(value)).toThrow(AdvisorySerializationError)
      for (const { role, check, input, result, decision_hash } of derived.hashes)
        expect(computeDecisionHash(role, check, input, result)).toBe(decision_hash)
      for (const { advisory, utf8 } of derived.serialized) {
        expect(textOf(advisory)).toBe(utf8)
        expect(parseAdvisory(utf8)).toEqual(advisory)
      }
    })
  })
})
