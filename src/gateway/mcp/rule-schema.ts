// The JSON Schema that a rule on a tool's arguments may use. A validator passes over what it does not know, so a
// misspelt keyword would allow everything. `format` and `uniqueItems` are left out: their time has no linear bound.
import { z } from 'zod'

const count = z.int().min(0)
const names = z.array(z.string())
const type = z.enum(['object', 'array', 'string', 'number', 'integer', 'boolean', 'null'])
const pattern = z.string().refine((source) => {
  try {
    return new RegExp(source, 'u')
  } catch {
    return false
  }
}, 'is not a regular expression')

const each = <Schema>(keywords: string, schema: Schema): Record<string, Schema> =>
  Object.fromEntries(keywords.split(' ').map((keyword) => [keyword, schema]))

export const ONE_SCHEMA = 'additionalProperties propertyNames items contains not if then else'
export const SCHEMA_LISTS = 'allOf anyOf oneOf prefixItems'
export const SCHEMA_MAPS = 'properties patternProperties dependentSchemas $defs'

const inner: z.ZodType = z.lazy(() =>
  // Not a union, whose error would not say which keyword is wrong.
  z.preprocess((given) => (given === true ? {} : given === false ? { not: {} } : given), ruleSchema),
)

export const ruleSchema: z.ZodType<Record<string, unknown>> = z
  .strictObject({
    ...each(ONE_SCHEMA, inner),
    ...each(SCHEMA_LISTS, z.array(inner).min(1)),
    ...each(SCHEMA_MAPS, z.record(z.string(), inner)),
    ...each('minimum maximum exclusiveMinimum exclusiveMaximum multipleOf', z.number()),
    ...each(
      'minLength maxLength minItems maxItems minContains maxContains minProperties maxProperties',
      count,
    ),
    ...each('$schema $comment title description', z.string()),
    $ref: z.string().regex(/^#\/\$defs\/[\w-]+$/, 'must be like #/$defs/NAME'),
    type: z.union([type, z.array(type)]),
    const: z.unknown(),
    enum: z.array(z.unknown()),
    required: names,
    dependentRequired: z.record(z.string(), names),
    patternProperties: z.record(pattern, inner),
    pattern,
  })
  .partial()
