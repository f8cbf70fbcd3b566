import { invalidArgument, requireId } from './options.js'

/** Checks a list of senders that the caller chose. */
export function requireIds(name: string, ids: unknown): Set<string> {
  if (Array.isArray(ids)) return new Set(ids.map((id) => requireId(`Each of ${name}`, id)))
  throw invalidArgument(`${name} must be a list of ids, such as ['shop']`)
}
