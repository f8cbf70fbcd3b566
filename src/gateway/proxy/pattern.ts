// A route's path, such as `/users/*/files/**`. Its form leaves nothing to try twice, so matching takes linear time.
import { normalisePath } from './path.js'

export interface Pattern {
  /** For each segment, its text, or the texts before and after its `*`. */
  parts: string[][]
  /** Whether it ends with `**`. */
  isOpen: boolean
}

/** Gives the reason if the text is no pattern. */
export function parsePattern(text: string): Pattern | string {
  // Taken as plain text, a parameter would match nothing, and leave its requests to a later route.
  if (/\/:|[{}?#]/.test(text)) return 'must have no query or named parameter: write * for a segment'
  const segments = normalisePath(text.toWellFormed().replace(/[^!-~]+/g, encodeURI))?.segments
  if (!segments) return 'must be a path such as /orders/**'
  const isOpen = segments.at(-1) === '**'
  const parts = (isOpen ? segments.slice(0, -1) : segments).map((segment) => segment.split('*'))
  if (parts.some((part) => part.length > 2))
    return 'may have one * in a segment, and ** only as its last segment'
  return { parts, isOpen }
}

function matchesSegment([start, end]: string[], segment: string): boolean {
  if (end === undefined) return segment === start
  return segment.length >= start!.length + end.length && segment.startsWith(start!) && segment.endsWith(end)
}

/** Whether `wide` matches every path that `narrow` does. A `*` in a segment is matched only by another. */
export function includes(wide: Pattern, narrow: Pattern): boolean {
  const segments = narrow.parts.map((part) => part.join('*'))
  return (wide.isOpen || !narrow.isOpen) && matches(wide, segments)
}

export function matches({ parts, isOpen }: Pattern, segments: string[]): boolean {
  if (isOpen ? segments.length < parts.length : segments.length !== parts.length) return false
  return parts.every((part, index) => matchesSegment(part, segments[index]!))
}
