// Judges a tool's arguments by a JSON Schema, as any server could come to read them.
import { Ajv2020, type ValidateFunction } from 'ajv/dist/2020.js'
import { Members } from '../../internal/json-members.js'
import { invalidArgument, isRecord } from '../../internal/options.js'
import { lookAlikeFinder } from '../../mcp/gateway/ambiguity.js'
import { clip } from '../../mcp/gateway/answer.js'
import { SEPARATOR } from '../../mcp/gateway/catalog.js'
import { checkSettings } from '../settings.js'
import { ONE_SCHEMA, SCHEMA_LISTS, SCHEMA_MAPS, ruleSchema } from './rule-schema.js'

type Schema = Record<string, unknown>
/** Takes the arguments as JSON, and says what is wrong with them. It never quotes a value. */
type Rule = (text: string) => string | undefined

const keysOf = (value: unknown): string[] => Object.keys(value ?? {})
const valuesOf = (value: unknown): unknown[] => Object.values(value ?? {})

/** The keys that a schema names, at any depth. */
function namedIn(schema: Schema): string[] {
  const { properties, required = [], dependentRequired, dependentSchemas } = schema
  const children = [
    ...ONE_SCHEMA.split(' ').flatMap((keyword) => schema[keyword] ?? []),
    ...`${SCHEMA_LISTS} ${SCHEMA_MAPS}`.split(' ').flatMap((keyword) => valuesOf(schema[keyword])),
  ]
  const own = [
    required,
    ...valuesOf(dependentRequired),
    ...[properties, dependentRequired, dependentSchemas].map(keysOf),
  ]
  return [...(own.flat() as string[]), ...(children as Schema[]).flatMap(namedIn)]
}

function findDeep(value: unknown, find: (value: unknown) => string | undefined): string | undefined {
  let found = find(value)
  if (typeof value === 'object') for (const child of valuesOf(value)) found ??= findDeep(child, find)
  return found
}

const STRING_OR_NUMBER = /"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.]*(?:[eE][+-]?\d+)?/g
/** Few enough digits for a double to hold, or an exponent beyond its range. */
const isExact = (token: string): boolean =>
  token.startsWith('"') ||
  (token.replace(/[eE].*|\D/g, '').length <= 15 && !/[eE][+-]?\d{3}/.test(token)) ||
  (String(Number(token)) === token && Math.abs(Number(token)) <= Number.MAX_SAFE_INTEGER)

/**
 * A double rounds 9007199254740993 and 100.00000000000000001, and the server may not. So a rule must also hold with
 * each such number a little above, and a little below.
 */
function readingsOf(text: string): string[] {
  if (!/[\d.]{16}|\d[eE][+-]?\d{3}/.test(text)) return [text]
  const nudged = (sign: number): string =>
    text.replace(STRING_OR_NUMBER, (token) => {
      if (isExact(token)) return token
      const value = Math.max(-Number.MAX_VALUE / 2, Math.min(Number(token), Number.MAX_VALUE / 2))
      return String(value + sign * Math.max(Math.abs(value) * Number.EPSILON, Number.MIN_VALUE))
    })
  return [text, nudged(1), nudged(-1)]
}

function validatorOf(schema: Schema, title: string): ValidateFunction {
  try {
    // `ruleSchema` has checked it. Without `ownProperties`, every object would have a `constructor`.
    return new Ajv2020({ strict: false, meta: false, validateSchema: false, ownProperties: true }).compile(
      schema,
    )
  } catch (error) {
    throw invalidArgument(`${title}: ${(error as Error).message}`)
  }
}

function compile(tool: string, given: unknown): Rule {
  const title = `The rule for ${tool}`
  const schema = checkSettings(ruleSchema, given, title)
  const findLookAlike = lookAlikeFinder(namedIn(schema))
  const validate = validatorOf(schema, title)

  function problemIn(reading: string): string | undefined {
    const value: unknown = JSON.parse(reading)
    if (!isRecord(value)) return 'they must be an object'
    const key = findDeep(value, findLookAlike)
    if (key) return `the key '${clip(key)}' differs only in case from one that its rule names`
    if (validate(value)) return undefined
    const { instancePath, keyword, params } = validate.errors!.at(-1)!
    if (keyword === 'required') return `'${params.missingProperty}' is required`
    return `${instancePath ? `${clip(instancePath)} breaks` : 'they break'} the rule's ${keyword}`
  }

  return (text) => {
    try {
      return readingsOf(text).reduce<string | undefined>(
        (problem, reading) => problem ?? problemIn(reading),
        undefined,
      )
    } catch {
      // Such as a `$ref` that leads to itself.
      return 'its rule cannot be applied to them'
    }
  }
}

/** A tool's name changes when another server comes to have it too, and its rule must go on holding. */
export function argumentChecker(
  rules: readonly [tool: string, schema: unknown][],
  serverNames: readonly string[],
): (tool: string, params: string) => string | undefined {
  const prefixes = serverNames.map((name) => name + SEPARATOR)
  const bare = (tool: string): string =>
    tool.slice(prefixes.find((prefix) => tool.startsWith(prefix))?.length)
  const compiled = rules.map(([name, schema]) => ({ name, rule: compile(name, schema) }))
  return (tool, params) => {
    for (const { name, rule } of compiled) {
      const applies = name === tool || name === bare(tool) || bare(name) === tool
      const problem = applies && rule(Members.of(params).get('arguments') ?? '{}')
      if (problem) return problem
    }
    return undefined
  }
}
