import { invalidArgument, isRecord } from '../../internal/options.js'

/** A webhook's headers: a `Headers`, or a plain object with names in any letter case. */
export type WebhookHeaders =
  { get(name: string): string | null } | Readonly<Record<string, string | readonly string[] | undefined>>

/** `name` is in lower case. A header that is empty, or given more than once, counts as missing. */
export function readHeader(headers: WebhookHeaders, name: string): string | undefined {
  if (!isRecord(headers)) throw invalidArgument('headers must be a Headers or a plain object')
  const byName: Record<string, unknown> = headers
  const found: unknown =
    typeof headers.get === 'function'
      ? headers.get(name)
      : (byName[name] ?? Object.entries(byName).find(([key]) => key.toLowerCase() === name)?.[1])
  const value: unknown = Array.isArray(found) && found.length === 1 ? found[0] : found
  return typeof value === 'string' && value !== '' ? value : undefined
}
