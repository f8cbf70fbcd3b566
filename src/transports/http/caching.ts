// A cache does not check signatures, so it would give one sender's response to anyone.

/** New values of headers. `null` removes one. */
export type HeaderChanges = Record<string, string | null>

export interface OutgoingHeaders {
  get(name: string): string | null
  keys(): Iterable<string>
}

/** Proxies and CDNs let these overrule `Cache-Control`. */
const FOR_SHARED_CACHES = /-cache-control$|^(surrogate-control|edge-control|x-accel-expires)$/
const ALLOWS_SHARING = /^(public|private|s-maxage)\b/i
const DIRECTIVE = /(?:[^,"\s]|"[^"]*")+/g

/** An unsigned response may stay in the client's own cache. A signed one fits one request, so it is never stored. */
export function keepFromCaches(headers: OutgoingHeaders, isSigned: boolean): HeaderChanges {
  const given = headers.get('cache-control')?.match(DIRECTIVE) ?? []
  const kept = given.filter((text) => (isSigned ? /^no-transform$/i.test(text) : !ALLOWS_SHARING.test(text)))
  const changes: HeaderChanges = { 'cache-control': [isSigned ? 'no-store' : 'private', ...kept].join(', ') }
  for (const name of headers.keys()) if (FOR_SHARED_CACHES.test(name)) changes[name] = null
  return changes
}
