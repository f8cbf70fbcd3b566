// How a scope names stored values: by key patterns, and by JSON pointers into a value.
import { invalidArgument } from '../../internal/options.js'

const ARRAY_INDEX = /^(?:0|[1-9]\d*)$/

/**
 * Says whether a key is declared. An entry that ends in `*` matches every longer key with that prefix, and any other
 * matches only itself.
 */
export function matchesDeclaredKey(key: string, declared: readonly string[]): boolean {
  return declared.some((entry) =>
    entry.endsWith('*') ? key.length >= entry.length && key.startsWith(entry.slice(0, -1)) : key === entry,
  )
}

/** Gives the keys that match nothing in `declared`, in order. */
export function undeclaredKeys(keys: readonly string[], declared: readonly string[]): string[] {
  return keys.filter((key) => !matchesDeclaredKey(key, declared))
}

/** Says whether text is a JSON pointer by RFC 6901's syntax. */
export function isValidJsonPointer(pointer: string): boolean {
  return (
    pointer === '' || (typeof pointer === 'string' && pointer.startsWith('/') && !/~(?![01])/.test(pointer))
  )
}

/** Gives the value that a JSON pointer names in `root`, or `undefined`. Inherited properties are never followed. */
export function evalJsonPointer(root: unknown, pointer: string): unknown {
  const [head, ...tokens] = pointer.split('/')
  if (head !== '') throw invalidArgument('A JSON pointer must be empty or start with /')
  let value = root
  for (const token of tokens) {
    const key = token.replaceAll('~1', '/').replaceAll('~0', '~')
    if (typeof value !== 'object' || value === null || !Object.hasOwn(value, key)) return undefined
    if (Array.isArray(value) && !ARRAY_INDEX.test(key)) return undefined
    value = (value as Record<string, unknown>)[key]
  }
  return value
}
