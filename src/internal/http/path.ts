// Gives a request's path one spelling, which is both matched and forwarded.

export interface NormalPath {
  /** What the service gets. */
  text: string
  /** Decoded. A slash at the end adds none. */
  segments: string[]
  /** What a lenient service might take the segments for, in lower case. */
  lenientReadings: string[][]
}

export interface NormalTarget {
  path: NormalPath
  /** With its question mark, and untouched. */
  query: string
}

/** Most paths: nothing in them needs decoding, or can be read in two ways. */
const PLAIN = /^[a-z\d/_~-]*$/
const LEGAL = /^\/[!"$-~]*$/
const ESCAPE = /%[\da-f]{2}/gi
const UNRESERVED = /[\w.~-]/
/** Servers disagree on whether these separate or end a path. A leftover escape would be decoded by some. */
const AMBIGUOUS = /[/\\\p{Cc}]|%[\da-f]{2}/iu
/** Such as `..;x`, which Java's servers take for `..`. */
const DISGUISED_PARENT = /^\s*\.\.\s*(?:[;?#]|$)/

/** The text before the first `mark`, and the text after it. */
export function splitAt(mark: string, text: string): [string, string] {
  const at = text.indexOf(mark)
  return at < 0 ? [text, ''] : [text.slice(0, at), text.slice(at + 1)]
}

/** Percent-encodes what a person may write in a path, and a request cannot carry. */
export const escapePath = (text: string): string => text.toWellFormed().replace(/[^!-~]+/g, encodeURI)

function decodeSegment(segment: string): string | undefined {
  try {
    const decoded = decodeURIComponent(segment)
    return AMBIGUOUS.test(decoded) || (decoded !== '..' && DISGUISED_PARENT.test(decoded))
      ? undefined
      : decoded
  } catch {
    return undefined
  }
}

function respell(escape: string): string {
  const character = String.fromCharCode(parseInt(escape.slice(1), 16))
  return UNRESERVED.test(character) ? character : escape
}

/** Java drops `;parameters`, and Windows the dots and spaces at the end of a name. */
function bareName(segment: string): string {
  const name = segment.split(';', 1)[0]!
  let end = name.length
  while (end > 0 && /[.\s]/.test(name[end - 1]!)) end--
  return name.slice(0, end).trimStart()
}

/** Upper case first, because letters such as the long s have an ASCII capital. */
export const foldCase = (text: string): string => text.toUpperCase().toLowerCase()

/** The segments as a service that trims names would see them. */
export function bareReadings(segments: string[]): string[][] {
  // A service that decodes a URL before it parses it finds a query here.
  const cut = segments.join('/').split(/[?#]/, 1)[0]!.split('/')
  return [segments, cut].map((reading) => reading.map(bareName).filter(Boolean))
}

function lenientReadings(segments: string[]): string[][] {
  const folded = segments.map(foldCase)
  return [folded, ...bareReadings(folded)]
}

/** Drops empty and dot segments, and needless escapes. Gives nothing for a path that has no one safe reading. */
export function normalisePath(path: string): NormalPath | undefined {
  if (!LEGAL.test(path)) return undefined
  const isPlain = PLAIN.test(path)
  const spelt: string[] = []
  const segments: string[] = []
  let endsWithSlash = false
  for (const raw of path.split('/')) {
    const segment = isPlain ? raw : decodeSegment(raw)
    if (segment === undefined || (segment === '..' && segments.length === 0)) return undefined
    endsWithSlash = segment === '' || segment === '.' || segment === '..'
    if (segment === '..') {
      segments.pop()
      spelt.pop()
    } else if (!endsWithSlash) {
      segments.push(segment)
      spelt.push(isPlain ? raw : raw.replace(ESCAPE, respell))
    }
  }
  if (endsWithSlash) spelt.push('')
  return {
    text: `/${spelt.join('/')}`,
    segments,
    lenientReadings: isPlain ? [segments] : lenientReadings(segments),
  }
}

export function normaliseTarget(target: string): NormalTarget | undefined {
  const [text] = splitAt('?', target)
  const path = normalisePath(text)
  return path && { path, query: target.slice(text.length) }
}
