// Which headers cross the proxy.
import type { IncomingMessage } from 'node:http'
import type { Grant } from '../../internal/grant.js'

export type HeaderMap = Record<string, string | string[]>
type ReceivedHeaders = Record<string, string | string[] | undefined>

export const SENDER_HEADER = 'x-sealwire-sender'

const oneOf = (...names: string[]): RegExp => new RegExp(`^(?:${names.join('|')})$`)

const HOP_BY_HOP = 'connection|keep-alive|proxy(?:-.*)?|te|trailer|transfer-encoding|upgrade'
const OURS = '(?:x-)?sealwire-.*|x-7h3-.*|signature|signature-input'
const NOT_FOR_RESPONSES = oneOf(HOP_BY_HOP, OURS)
const NOT_FOR_REQUESTS = oneOf(
  HOP_BY_HOP,
  OURS,
  'host|content-length|expect',
  // Frameworks let these replace the method or the path that a route allowed.
  'x-http-method(?:-override)?|x-method-override|x-original-.*|x-rewrite-url',
  // A service believes these of its proxy, and here the client wrote them.
  'forwarded|x-forwarded(?:-.*)?|x-real-ip|x-client-ip|true-client-ip',
)

/** CGI and its heirs see `x_sealwire_sender` and `x-sealwire-sender` as one name. */
function isWithheld(name: string): boolean {
  const asCgiSeesIt = name.replace(/[^a-z\d-]/g, '-')
  return NOT_FOR_REQUESTS.test(asCgiSeesIt) || (asCgiSeesIt !== name && asCgiSeesIt.startsWith('content-'))
}

function namedByConnection({ connection }: ReceivedHeaders): string[] {
  if (connection === undefined || connection === 'keep-alive') return []
  return String(connection)
    .split(',')
    .map((name) => name.trim().toLowerCase())
}

/** `Connection` is not signed, so it must not be able to remove a header that is. */
const mayBeSigned = (name: string, headers: ReceivedHeaders): boolean =>
  name.startsWith('content-') || String(headers['signature-input']).includes(`"${name}"`)

/** The lines of a repeated header, unless Node left some out of the value, which is what was verified. */
function linesOf(request: IncomingMessage, name: string, value: string | string[]): string | string[] {
  const lines = value.includes(', ') ? request.headersDistinct[name] : undefined
  return lines?.join(', ') === value ? lines : value
}

export function requestHeaders(request: IncomingMessage): HeaderMap {
  const { headers } = request
  const named = namedByConnection(headers)
  const passed: HeaderMap = {}
  for (const name of Object.keys(headers))
    if (!isWithheld(name) && (!named.includes(name) || mayBeSigned(name, headers)))
      passed[name] = linesOf(request, name, headers[name]!)
  return passed
}

/** A redirect to `origin` becomes a path, so that the client comes back through the proxy. */
function relativeTo(origin: string, location: string): string {
  const url =
    /^(?:https?:)?\/\//i.test(location) && URL.canParse(location, origin) && new URL(location, origin)
  if (!url || url.origin !== origin) return location
  // A path that starts with two slashes would be read as a host.
  return url.pathname.replace(/^\/\//, '/.//') + url.search + url.hash
}

/** `origin` is where the response came from. */
export function responseHeaders(headers: ReceivedHeaders, origin: string): HeaderMap {
  const named = namedByConnection(headers)
  const passed: HeaderMap = {}
  for (const name of Object.keys(headers))
    if (!NOT_FOR_RESPONSES.test(name) && !named.includes(name)) passed[name] = headers[name]!
  if (typeof passed.location === 'string') passed.location = relativeTo(origin, passed.location)
  return passed
}

/** Percent-encodes what a header could not carry unchanged, and `%` itself. */
export const senderHeaderValue = (sender: string): string => sender.replace(/[^!-$&-~]+/g, encodeURIComponent)

export const grantHeaders = ({ root, subjects, id }: Grant): HeaderMap => ({
  'x-sealwire-grant-root': senderHeaderValue(root),
  'x-sealwire-grant-subjects': subjects
    .map((name) => senderHeaderValue(name).replaceAll(',', '%2C'))
    .join(','),
  'x-sealwire-grant-id': senderHeaderValue(id),
})
