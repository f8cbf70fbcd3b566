// What an approved scope allows. A request that fails here never reaches a handler.
import type { Capability, Scope } from '../frames.js'
import type { InitOf, InnerRequest, Op, ReadStorageInit } from '../inner-frames.js'
import { matchesDeclaredKey } from '../storage-keys.js'
import { identifyCapture } from '../validate-scope.js'
import { isWithinDomains, parseHttpUrl } from '../values.js'
import { MAX_KEYS, MAX_REQUEST_BODY } from './limits.js'

/** Why a request is refused, or `undefined`. */
type ScopeViolation = string | undefined

export const capabilitiesOf = (scope: Scope): Capability[] => scope.capabilities ?? ['fetch']
export const capabilityFor = (op: Op): Capability => (op === 'graphql_query' ? 'graphql' : op)

/**
 * Matches a URL with a plain host. Any with userinfo, a backslash or missing slashes is refused, because parsers
 * disagree about its host.
 */
const PLAIN_AUTHORITY = /^https?:\/\/[^/\\?#@\s]+(?:[/?#]|$)/i
/** Characters with which a cookie's value or path could set attributes of its own, or point at another host. */
const UNSAFE_IN_COOKIE = /[;\p{Cc}]/u

const unless = (holds: unknown, violation: string): ScopeViolation => (holds ? undefined : violation)

function host(field: string, name: string | undefined, { domains }: Scope): ScopeViolation {
  return name !== undefined && isWithinDomains(name, domains)
    ? undefined
    : `${field} is not within the declared domains`
}

function url(field: string, value: string, scope: Scope): ScopeViolation {
  return host(field, PLAIN_AUTHORITY.test(value) ? parseHttpUrl(value)?.hostname : undefined, scope)
}

function count(asked: unknown[]): ScopeViolation {
  return asked.length > MAX_KEYS ? `a request may name at most ${MAX_KEYS} keys` : undefined
}

function declared<T>(list: keyof Scope, asked: T[], isDeclared: (entry: T) => unknown): ScopeViolation {
  return count(asked) ?? unless(asked.every(isDeclared), `the request goes beyond the declared ${list}`)
}

function keys(
  list: `${'cookie' | 'localStorage' | 'sessionStorage'}Keys`,
  asked: string[],
  scope: Scope,
): ScopeViolation {
  return declared(list, asked, (key) => matchesDeclaredKey(key, scope[list] ?? []))
}

function names(
  list: 'domSelectors' | 'domListSelectors' | 'graphqlOps',
  asked: string[],
  scope: Scope,
): ScopeViolation {
  return declared(list, asked, (name) => scope[list]?.some((entry) => entry.name === name))
}

function cookieText(texts: (string | undefined)[]): ScopeViolation {
  return unless(
    !texts.some((text) => text && UNSAFE_IN_COOKIE.test(text)),
    "a cookie's path or value holds ; or a control character",
  )
}

function storage(
  kind: 'localStorage' | 'sessionStorage',
  init: ReadStorageInit,
  scope: Scope,
): ScopeViolation {
  return (
    url('origin', init.origin, scope) ??
    keys(`${kind}Keys`, init.keys, scope) ??
    declared(`${kind}Pointers`, Object.values(init.pointers ?? {}), (asked) =>
      scope[`${kind}Pointers`]?.some(
        ({ key, jsonPointer }) => key === asked.storageKey && jsonPointer === asked.jsonPointer,
      ),
    )
  )
}

const CHECKS: { [O in Op]: (init: InitOf<O>, scope: Scope) => ScopeViolation } = {
  fetch: (init, scope) =>
    url('url', init.url, scope) ??
    url('tabUrl', init.tabUrl, scope) ??
    unless(
      !init.inPage || capabilitiesOf(scope).includes('fetch_in_page'),
      'inPage needs the capability fetch_in_page',
    ) ??
    unless((init.body?.length ?? 0) <= MAX_REQUEST_BODY, 'the request body is too large'),
  read_cookies: (init, scope) =>
    'tabUrl' in init
      ? (url('tabUrl', init.tabUrl, scope) ?? unless(scope.cookieKeys?.length, 'no cookieKeys are declared'))
      : (url('origin', init.origin, scope) ??
        keys('cookieKeys', init.keys, scope) ??
        cookieText([init.path])),
  write_cookies: ({ origin, cookies, path }, scope) =>
    url('origin', origin, scope) ??
    keys(
      'cookieKeys',
      cookies.map(({ name }) => name),
      scope,
    ) ??
    cookieText([path, ...cookies.map(({ value }) => value)]),
  read_local_storage: (init, scope) => storage('localStorage', init, scope),
  read_session_storage: (init, scope) => storage('sessionStorage', init, scope),
  read_indexed_db: (init, scope) => {
    const { origin } = new URL(init.origin)
    return (
      url('origin', init.origin, scope) ??
      count(init.keys) ??
      declared('indexedDbScopes', [init], ({ database, store, keys }) =>
        scope.indexedDbScopes?.some(
          (db) =>
            db.database === database &&
            db.store === store &&
            new URL(db.origin).origin === origin &&
            keys.every((key) => db.keys.includes(key)),
        ),
      )
    )
  },
  capture_request_header: (init, scope) =>
    host('host', init.host, scope) ??
    declared('captureHeaders', [identifyCapture(init)], (asked) =>
      scope.captureHeaders?.map(identifyCapture).includes(asked),
    ),
  capture_redirect: (init, scope) => host('host', init.host, scope),
  read_dom: (init, scope) => url('origin', init.origin, scope) ?? names('domSelectors', init.names, scope),
  read_dom_list: (init, scope) =>
    url('origin', init.origin, scope) ?? names('domListSelectors', [init.name], scope),
  graphql_query: ({ name, tabUrl }, scope) =>
    names('graphqlOps', [name], scope) ?? (tabUrl === undefined ? undefined : url('tabUrl', tabUrl, scope)),
  download: (init, scope) => url('url', init.url, scope),
}

export function findScopeViolation<O extends Op>(
  { op, init }: InnerRequest<O>,
  scope: Scope,
): ScopeViolation {
  const capability = capabilityFor(op)
  return capabilitiesOf(scope).includes(capability)
    ? CHECKS[op](init, scope)
    : `the capability ${capability} is not declared`
}

/**
 * Keeps only the declared cookies of a `Cookie` header. The legacy read names no keys, so its answer is filtered
 * instead.
 */
export function keepDeclaredCookies(header: string, { cookieKeys = [] }: Scope): string {
  return header
    .split(';')
    .map((pair) => pair.trim())
    .filter((pair) => pair.includes('=') && matchesDeclaredKey(pair.split('=', 1)[0]!, cookieKeys))
    .join('; ')
}
