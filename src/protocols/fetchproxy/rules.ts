// The few combinators in which the frame validators are written.
import { parseJson } from '../../internal/json.js'
import { isRecord } from '../../internal/options.js'
import { ProtocolError } from './errors.js'

/**
 * The rest of an error message, from this value down: `.url: must be a string`. Each level adds its part of
 * the path on the way out, so valid input builds no text.
 */
export type Fault = string | undefined
export type Rule<T = unknown> = (value: T) => Fault

/** A name that ends in `?` is optional. */
export type Fields = Record<string, Rule>

type Json = Record<string, unknown>

export function enforce<T>(rule: Rule<T>, value: T, label: string): void {
  const fault = rule(value)
  if (fault) throw new ProtocolError(label + fault)
}

export function requireJson(json: string | Uint8Array, label: string): unknown {
  const value = parseJson(json)
  if (value === undefined) throw new ProtocolError(`${label}: must be JSON in UTF-8`)
  return value
}

export function must<T = unknown>(expectation: string, holds: (value: T) => boolean): Rule<T> {
  const fault = `: must ${expectation}`
  return (value) => (holds(value) ? undefined : fault)
}

/** Each later rule may assume what the earlier ones have shown. */
export function all(first: Rule, ...later: Rule<never>[]): Rule {
  return later.reduce<Rule>((earlier, rule) => (value) => earlier(value) ?? rule(value as never), first)
}

export function text(description: string, pattern: { test(value: string): boolean }): Rule {
  return must(`be ${description}`, (value) => typeof value === 'string' && pattern.test(value))
}

export function oneOf(...allowed: unknown[]): Rule {
  return must(`be ${allowed.length > 1 ? 'one of ' : ''}${allowed.join(', ')}`, (value) =>
    allowed.includes(value),
  )
}

export function integer(min: number, max = Infinity): Rule {
  return must(
    `be an integer from ${min}${max < Infinity ? ` to ${max}` : ''}`,
    (value) => Number.isInteger(value) && (value as number) >= min && (value as number) <= max,
  )
}

const POLLUTING_KEYS = ['__proto__', 'constructor', 'prototype']

/** A plain object that is safe to merge into another. Its values are not visited. */
export const object: Rule = (value) => {
  if (!isRecord(value)) return ': must be an object'
  const prototype: unknown = Object.getPrototypeOf(value)
  if (prototype !== Object.prototype && prototype !== null) return ': must be a plain object'
  for (const key of POLLUTING_KEYS) if (Object.hasOwn(value, key)) return `: must not have the key ${key}`
  return undefined
}

/** A peer chose the key, so it is cut short and escaped. */
const pathOf = (key: string): string =>
  /^[\w-]{1,64}$/.test(key) ? `.${key}` : `[${JSON.stringify(key.slice(0, 64))}]`

export const fieldNames = (fields: Fields): string[] => Object.keys(fields).map((key) => key.replace('?', ''))

/** An object that may have other keys too. */
export function open(fields: Fields): Rule {
  const names = fieldNames(fields)
  const members = Object.entries(fields).map(([key, rule], index) => ({
    name: names[index]!,
    optional: key.endsWith('?'),
    rule,
  }))
  return all(object, (value: Json) => {
    for (const { name, optional, rule } of members) {
      const member = value[name]
      const fault = optional && member === undefined ? undefined : rule(member)
      if (fault) return `.${name}${fault}`
    }
    return undefined
  })
}

export function closed(fields: Fields): Rule {
  const names = fieldNames(fields)
  return all(open(fields), (value: Json) => {
    const extra = Object.keys(value).find((key) => !names.includes(key))
    return extra === undefined ? undefined : `${pathOf(extra)}: is not a known field`
  })
}

export function mapOf(rule: Rule): Rule {
  return all(object, (value: Json) => {
    for (const key of Object.keys(value)) {
      const fault = rule(value[key])
      if (fault) return pathOf(key) + fault
    }
    return undefined
  })
}

export function listOf(rule: Rule<never>, ...further: Rule<never>[]): Rule {
  const entries: Rule<never[]> = (list) => {
    for (let index = 0; index < list.length; index++) {
      const fault = rule(list[index]!)
      if (fault) return fault.startsWith(':') ? `: entry ${index}${fault.slice(1)}` : `[${index}]${fault}`
    }
    return undefined
  }
  return all(must('be an array', Array.isArray), entries, ...further)
}

export const nonEmpty = must<unknown[]>('not be empty', (list) => list.length > 0)

export function distinct<T>(identify: (entry: T) => unknown = (entry) => entry): Rule<T[]> {
  return must('not repeat an entry', (list) => new Set(list.map(identify)).size === list.length)
}

/** An object whose `field` says which rule it follows. */
export function selectBy(field: string, variants: Record<string, Rule>, whenAbsent?: string): Rule {
  const rules = new Map<unknown, Rule | undefined>(Object.entries(variants))
  const unknown = `.${field}: must be one of ${[...rules.keys()].join(', ')}`
  if (whenAbsent) rules.set(undefined, variants[whenAbsent])
  return (value) => {
    const rule = isRecord(value) && rules.get(value[field])
    return rule ? rule(value) : (object(value) ?? unknown)
  }
}

/** A copy with the named fields alone. */
export function pick<T>(value: object, names: readonly string[]): T {
  return Object.fromEntries(Object.entries(value).filter(([name]) => names.includes(name))) as T
}
