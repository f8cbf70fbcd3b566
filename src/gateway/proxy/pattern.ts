// A route's path, such as `/users/*/files/**`. Unlike a grant's glob, it takes no notice of a slash at the end.
import type { Glob } from '../../internal/http/glob.js'
import { escapePath, normalisePath } from '../../internal/http/path.js'

/** With a slash after each segment, `/files/**` also matches `/files`. */
export const closedPath = (segments: string[]): string => ['', ...segments, ''].join('/')

/** Gives the reason if the text is no pattern. */
export function parsePattern(text: string): Glob | string {
  // Taken as plain text, a parameter would match nothing, and leave its requests to a later route.
  if (/\/:|[{}?#]/.test(text)) return 'must have no query or named parameter: write * for a segment'
  const segments = normalisePath(escapePath(text))?.segments
  if (!segments) return 'must be a path such as /orders/**'
  const isOpen = segments.at(-1) === '**'
  const named = isOpen ? segments.slice(0, -1) : segments
  if (named.some((segment) => segment.split('*').length > 2))
    return 'may have one * in a segment, and ** only as its last segment'
  return [...closedPath(named).split(/(\*)/), ...(isOpen ? ['**'] : [])]
}
