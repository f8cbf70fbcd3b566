import * as z from 'zod/mini'
import { type ErrorCode, SealwireError } from '../../errors.js'
import { parseJson } from '../../internal/json.js'

/** Names the first bad field, and never its value. */
export function parseShape<T>(
  shape: z.ZodMiniType<T>,
  value: unknown,
  what: string,
  code: ErrorCode = 'malformed',
): T {
  const result = z.safeParse(shape, value)
  if (result.success) return result.data
  const issue = result.error.issues[0]!
  const place = issue.path.length > 0 ? `${what}: ${shortAscii(issue.path.join('.'))}` : what
  const fault = issue.code === 'unrecognized_keys' ? 'has an unknown field' : 'is missing or not valid'
  throw new SealwireError(code, `${place} ${fault}`)
}

export function requireJson(bytes: Uint8Array | undefined, what: string): unknown {
  const value = parseJson(bytes)
  if (value === undefined) throw new SealwireError('malformed', `${what} is not JSON in UTF-8`)
  return value
}

/** Makes a peer's text fit for a log or a terminal. */
export function shortAscii(text: string): string {
  return text.slice(0, 200).replace(/[^ -~]/g, '?')
}

/** Throws for data of a later version. Call it before checking the shape, which that version may have changed. */
export function refuseNewer(version: unknown, what: string, newest = 1): void {
  if (typeof version === 'number' && version > newest)
    throw new SealwireError(
      'unsupported_version',
      `${what} has version ${version}; this release reads up to ${newest}: upgrade Sealwire`,
    )
}
