// A request's path and query, and which changes to them are only another spelling.
import { splitAt } from '../../internal/http/path.js'
import { invalidArgument } from '../../internal/options.js'

/** Cuts the URL without parsing it. A parser could remove something that the router then acts on. */
export const targetOf = (url: string): string => url.slice(url.indexOf('/', url.indexOf('//') + 2))

export const originOf = (url: string): string => url.slice(0, -targetOf(url).length)

export const withoutFragment = (url: string): string => url.split('#', 1)[0]!

/** Clients disagree on whether the question mark of an empty query is sent. */
export const withoutEmptyQuery = (target: string): string =>
  target.indexOf('?') === target.length - 1 ? target.slice(0, -1) : target

/** Gives it as a client's URL would spell it, with no slash at its end. */
export function requireBasePath(basePath: unknown): string {
  if (typeof basePath === 'string' && /^\/(?![/\\])[^?#]*$/.test(basePath))
    return new URL(basePath, 'http://localhost').pathname.replace(/\/$/, '')
  throw invalidArgument("basePath must be the prefix that the proxy strips, such as '/api'")
}

/** Gives `undefined` unless the target lies under the base path. */
export function withoutBasePath(target: string, basePath: string): string | undefined {
  if (!target.startsWith(basePath)) return undefined
  const rest = target.slice(basePath.length)
  if (rest[0] === '/') return rest
  return rest === '' || rest[0] === '?' ? `/${rest}` : undefined
}

/** One character for each byte. `decodeURIComponent` and `URLSearchParams` would lose bytes that are not UTF-8. */
const decode = (text: string): string =>
  text.replace(/%([\da-f]{2})/gi, (_escape, hex: string) => String.fromCharCode(parseInt(hex, 16)))

const PATH_UNIT = /%[\da-f]{2}|./gis
/** Unescaped, these would change the path's structure. */
const STAYS_ESCAPED = /[/\\?#%]/
/**
 * No proxy needs to escape these. And `/%61dmin` could slip past an earlier middleware that guards `/admin`, before
 * we give the request its signed spelling back.
 */
const STAYS_PLAIN = /[\w.!$&'()*+,;=:@/\\%-]/

function isSameUnit(signed: string, received: string): boolean {
  const byte = decode(signed)
  if (byte !== decode(received)) return false
  if (signed.length === received.length) return true
  return !(signed.length > 1 ? STAYS_ESCAPED : STAYS_PLAIN).test(byte)
}

function isSamePath(signed: string, received: string): boolean {
  const [ours, theirs] = [signed.match(PATH_UNIT) ?? [], received.match(PATH_UNIT) ?? []]
  return ours.length === theirs.length && ours.every((unit, index) => isSameUnit(unit, theirs[index]!))
}

function decodeQuery(query: string): string {
  const pairs = query.replaceAll('+', ' ').split('&').filter(Boolean)
  return JSON.stringify(pairs.map((pair) => splitAt('=', pair).map(decode)))
}

export function isSameTarget(signed: string, received: string): boolean {
  if (signed === received) return true
  // A router would stop reading there.
  if (received.includes('#')) return false
  const [signedPath, signedQuery] = splitAt('?', signed)
  const [path, query] = splitAt('?', received)
  return isSamePath(signedPath, path) && decodeQuery(signedQuery) === decodeQuery(query)
}
