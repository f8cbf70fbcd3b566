// Which requests a token's scopes cover, and whether they lie within another token's.
import type { GrantScope } from '../../internal/grant.js'
import { type Glob, includesGlob, matchesGlob, toGlob } from '../../internal/http/glob.js'
import { escapePath, foldCase, normalisePath } from '../../internal/http/path.js'

export const MAX_PATH_LENGTH = 2048

export interface Scope {
  glob: Glob
  methods: readonly string[] | undefined
}

export const toScope = ({ pathGlob, methods }: GrantScope): Scope => ({ glob: toGlob(pathGlob), methods })

export const isWithin = (parents: Scope[], { glob, methods }: Scope): boolean =>
  parents.some(
    (parent) =>
      (!parent.methods || !!methods?.every((method) => parent.methods!.includes(method))) &&
      includesGlob(parent.glob, glob),
  )

/** Most paths: every server reads them as they are spelt. */
const HAS_ONE_READING = /^(?:\/[\w~-]+(?:\.[\w~-]+)*)*\/?$/

/** Tells whether a glob matches the path however a router may read it. Gives nothing if no reading is safe. */
function matcherFor(path: string): ((glob: Glob) => boolean) | undefined {
  if (path === '' || path.length > MAX_PATH_LENGTH) return undefined
  if (HAS_ONE_READING.test(path)) return (glob) => matchesGlob(glob, path)
  const escaped = escapePath(path)
  const normal = normalisePath(escaped)
  if (!normal) return undefined
  // Express would send `/admin/../pay/1` to a route under `/admin`, so the path must also match as it is spelt.
  const exact = [normal.text, escaped].map(decodeURIComponent)
  const end = normal.text.endsWith('/') ? [''] : []
  const lenient = normal.lenientReadings.map((segments) => `/${[...segments, ...end].join('/')}`)
  return (glob) =>
    exact.every((reading) => matchesGlob(glob, reading)) &&
    lenient.every((reading) => matchesGlob(glob.map(foldCase), reading))
}

/** A scope that lists methods covers nothing that has none. */
export function covers(scopes: Scope[], path: string, method: string | undefined): boolean {
  const matches = matcherFor(path)
  const name = method?.toUpperCase() ?? ''
  return (
    !!matches && scopes.some(({ glob, methods }) => (!methods || methods.includes(name)) && matches(glob))
  )
}
