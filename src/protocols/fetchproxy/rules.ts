// The few combinators in which the frame validators are written.
import { parseJson } from '../../internal/json.js'
import { isRecord } from '../../internal/options.js'
import { ProtocolError } from './errors.js'

/**
 * What is wrong with a value, or `undefined` if nothing is: for example `.url: must be a string`. Each enclosing
 * rule puts its own part of the path in front, so no text is built for valid input.
 */
export type Problem = string | undefined
export type Rule<T = unknown> = (value: T) => Problem

/** A name that ends in `?` is optional. */
export type Fields = Record<string, Rule>

type Json = Record<string, unknown>

export function enforce<T>(rule: Rule<T>, value: T, label: string): void {
  const problem = rule(value)
  if (problem) throw new ProtocolError(label + problem)
}

export function requireJson(json: string | Uint8Array, label: string): unknown {
  const value = parseJson(json)
  if (value === undefined) throw new ProtocolError(`${label}: must be JSON in UTF-8`)
  return value
}

export function must<T = unknown>(expectation: string, holds: (value: T) => boolean): Rule<T> {
  const problem = `: must ${expectation}`
  return (value) => (holds(value) ? undefined : problem)
}

/** Applies the rules in order, and stops at the first problem. So a later rule can rely on the earlier ones. */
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

/** Spells a key for an error message. It is shortened and escaped, because a peer chose it. */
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
      const problem = optional && member === undefined ? undefined : rule(member)
      if (problem) return `.${name}${problem}`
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
      const problem = rule(value[key])
      if (problem) return pathOf(key) + problem
    }
    return undefined
  })
}

export function listOf(rule: Rule<never>, ...further: Rule<never>[]): Rule {
  const entries: Rule<never[]> = (list) => {
    for (let index = 0; index < list.length; index++) {
      const problem = rule(list[index]!)
      if (problem)
        return problem.startsWith(':') ? `: entry ${index}${problem.slice(1)}` : `[${index}]${problem}`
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
