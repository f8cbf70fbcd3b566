// Headers on their way into and out of `fetch`, which changes more than a proxy should.
import type { IncomingMessage } from 'node:http'
import { type HeaderMap, requestHeaders, responseHeaders } from './headers.js'

const UNDONE_BY_FETCH = /^(?:(?:x-gzip|gzip|deflate|br)\s*(?:,\s*|$))+$/i
const OF_ENCODED_BODY = ['content-encoding', 'content-length', 'content-digest']

export function headersForFetch(request: IncomingMessage): [string, string][] {
  // Or `fetch` would ask for compression that the client did not.
  const headers: HeaderMap = { 'accept-encoding': 'identity', ...requestHeaders(request) }
  return Object.entries(headers).map(([name, value]) => [name, [value].flat().join(', ')])
}

export function fetchedHeaders({ headers }: Response, origin: string): HeaderMap {
  const received: HeaderMap = { ...Object.fromEntries(headers), 'set-cookie': headers.getSetCookie() }
  if (UNDONE_BY_FETCH.test(headers.get('content-encoding') ?? ''))
    for (const name of OF_ENCODED_BODY) Reflect.deleteProperty(received, name)
  return responseHeaders(received, origin)
}
