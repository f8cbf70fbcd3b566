import { invalidArgument } from '../../internal/options.js'

/**
 * Names, `'*'` for all, or a test.
 *
 * @inline
 */
export type Allowlist<Context> = readonly string[] | '*' | ((name: string, context: Context) => boolean)

export function nameSet(option: string, names: unknown): Set<string> {
  if (Array.isArray(names) && names.every((name) => typeof name === 'string')) return new Set(names)
  throw invalidArgument(`${option} must be a list of names, or '*' for all`)
}

/** `..` as a server could come to read it: in any escaping, between slashes of either kind, and amid white space. */
const CLIMBS = /(^|[/\\]|%(25)*(2f|5c))(\.|%(25)*2e){2}($|[/\\?#;\s]|%)/i

/** A pattern that ends with `*` covers what starts with the rest, and does not climb out of it. */
function coversUri(prefixes: string[], uri: string): boolean {
  return prefixes.some((prefix) => uri.startsWith(prefix)) && !CLIMBS.test(uri.replace(/[\t\r\n]/g, ''))
}

export function allowlistTest<Context>(
  option: string,
  list: Allowlist<Context>,
  takesPatterns = false,
): (name: string, context: Context) => boolean {
  if (typeof list === 'function') return (name, context) => list(name, context) === true
  if (list === '*') return () => true
  const names = nameSet(option, list)
  const prefixes = takesPatterns
    ? list.filter((name) => name.endsWith('*')).map((name) => name.slice(0, -1))
    : []
  return (name) => names.has(name) || coversUri(prefixes, name)
}
