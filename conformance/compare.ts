import { isRecord } from '../src/internal/options.js'

const sorted = (_key: string, value: unknown): unknown =>
  isRecord(value) ? Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1))) : value

/**
 * Throws an error that quotes both values, from a little before they part. It does not use the package's
 * canonical JSON, which is under test.
 */
export function requireSame(what: string, found: unknown, expected: unknown): void {
  const left = JSON.stringify(found ?? null, sorted)
  const right = JSON.stringify(expected ?? null, sorted)
  if (left === right) return
  let start = 0
  while (left[start] === right[start]) start++
  const excerpt = (text: string): string => text.slice(Math.max(0, start - 30), start + 50)
  throw new Error(`${what} has ${excerpt(left)} in place of ${excerpt(right)}`)
}
