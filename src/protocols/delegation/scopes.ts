// Which requests a token's scopes cover, and whether they lie within another token's.
import type { GrantScope } from '../../internal/grant.js'
import { type Glob, includesGlob, matchesGlob, toGlob } from '../../internal/http/glob.js'
import { bareReadings, escapePath, normalisePath } from '../../internal/http/path.js'

const MAX_PATH_LENGTH = 2048

export interface Scope {
  glob: Glob
  methods: readonly string[] | undefined
}

export const toScope = ({ pathGlob, methods }: GrantScope): Scope => ({ glob: toGlob(pathGlob), methods })

const endsWithSlash = (text: string): boolean => text.length > 1 && text.endsWith('/')

const spellsSlash = (glob: Glob): boolean => glob.at(-1)!.endsWith('/')

/** Routers take `/a/` for `/a`. So a glob must match both, unless it spells out that slash. */
const matchesRouted = (glob: Glob, path: string): boolean =>
  matchesGlob(glob, path) &&
  (!endsWithSlash(path) || spellsSlash(glob) || matchesGlob(glob, path.slice(0, -1)))

/** Without the second test, `/a/**` could be narrowed to `/a/`, which it does not cover. */
function includes(wide: Glob, narrow: Glob): boolean {
  const text = narrow.join('')
  return (
    includesGlob(wide, narrow) &&
    (!endsWithSlash(text) || spellsSlash(wide) || includesGlob(wide, toGlob(text.slice(0, -1))))
  )
}

export const isWithin = (parents: Scope[], { glob, methods }: Scope): boolean =>
  parents.some(
    (parent) =>
      (!parent.methods || !!methods?.every((method) => parent.methods!.includes(method))) &&
      includes(parent.glob, glob),
  )

/** Most paths: every server reads them as they are spelt. */
const HAS_ONE_READING = /^(?:\/[\w~-]+(?:\.[\w~-]+)*)*\/?$/
const DOT_SEGMENT = /\/\.\.?(?:\/|$)/

/** Tells whether a glob matches the path however a router may read it. Gives nothing if no reading is safe. */
function matcherFor(path: string, matches: typeof matchesGlob): ((glob: Glob) => boolean) | undefined {
  if (path === '' || path.length > MAX_PATH_LENGTH) return undefined
  if (HAS_ONE_READING.test(path)) return (glob) => matches(glob, path)
  const escaped = escapePath(path)
  const normal = normalisePath(escaped)
  if (!normal) return undefined
  // Express would send `/admin/../pay/1` to a route under `/admin`, so the path must also match as it is spelt.
  const exact = [normal.text, escaped].map(decodeURIComponent)
  // To a URL parser, `/admin//../pay` is `/admin/pay`. To a server that merges slashes first, it is `/pay`.
  if (exact[1]!.includes('//') && DOT_SEGMENT.test(exact[1]!)) return undefined
  const end = normal.text.endsWith('/') ? [''] : []
  const bare = bareReadings(normal.segments).map((segments) => `/${[...segments, ...end].join('/')}`)
  const readings = [...exact, ...bare]
  return (glob) => readings.every((reading) => matches(glob, reading))
}

/** Names what a glob spells out that some reading of every path lacks. */
export function whyNeverMatched(pathGlob: string): string | undefined {
  if (/[;#]/.test(pathGlob)) return 'some servers end a name at ; or #, so leave that part to a *'
  if (/[.\s](?:\/|$)|\/\s/.test(pathGlob))
    return 'some servers drop a dot or a space at the edge of a name, so leave it to a *'
  if (escapePath(pathGlob).length > MAX_PATH_LENGTH)
    return `a percent-encoded path has at most ${MAX_PATH_LENGTH} characters`
  return undefined
}

/** A scope that lists methods covers nothing that has none. */
export function covers(scopes: Scope[], path: string, method: string | undefined, isRouted = true): boolean {
  const matches = matcherFor(path, isRouted ? matchesRouted : matchesGlob)
  const name = method?.toUpperCase() ?? ''
  return (
    !!matches && scopes.some(({ glob, methods }) => (!methods || methods.includes(name)) && matches(glob))
  )
}
