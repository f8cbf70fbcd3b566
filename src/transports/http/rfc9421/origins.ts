// Which origin a request is taken to be for.
import { Fault } from '../../../internal/fault.js'
import { isLoopbackAuthority } from '../../../internal/http/loopback.js'
import { bareOrigin } from '../../../internal/http/origin.js'
import { invalidArgument } from '../../../internal/options.js'
import type { IncomingRequest, OutgoingRequest } from '../scheme.js'
import { targetOf, withoutEmptyQuery, withoutFragment } from '../target.js'
import type { Origin, RequestMessage } from './signature-base.js'

const ORIGIN = /^(https?):\/\/([^/?#@\s]+)/i

export const NO_ORIGIN = /* @__PURE__ */ new Fault(
  'wrong_recipient',
  "This server takes signatures only for a loopback address, because the caller chooses Host. Name the server with the option origin, such as rfc9421({ origin: 'https://api.example.com' })",
)

/** Reads the start of a URL. */
function readOrigin(url: string): Origin {
  const [, scheme = '', authority = ''] = ORIGIN.exec(url) ?? []
  const isSecure = scheme.length === 5
  const host = authority.toLowerCase()
  const port = isSecure ? ':443' : ':80'
  return {
    scheme: isSecure ? 'https' : 'http',
    authority: host.endsWith(port) ? host.slice(0, -port.length) : host,
  }
}

export function requireOrigins(given: unknown): Origin[] {
  const origins = given === undefined ? [] : [given].flat()
  if (Array.isArray(given) && given.length === 0) throw invalidArgument('origin must not be an empty list')
  return origins.map((origin) => {
    const bare = (typeof origin === 'string' || origin instanceof URL) && bareOrigin(origin)
    if (bare) return readOrigin(bare)
    throw invalidArgument(
      "origin must be the URL that clients call, such as 'https://api.example.com', with no path: use basePath for that",
    )
  })
}

/** A proxy may change `Host`, so it only chooses among the server's own names. */
function ownOrigin(request: IncomingRequest, origins: readonly Origin[]): Origin | Fault {
  if (origins.length === 1) return origins[0]!
  const named = readOrigin(request.origin())
  if (origins.length > 0) return origins.find(({ authority }) => authority === named.authority) ?? origins[0]!
  return !request.isOriginPeers || isLoopbackAuthority(named.authority) ? named : NO_ORIGIN
}

const textOf = (value: unknown): string | undefined =>
  Array.isArray(value) ? value.join(', ') : ((value ?? undefined) as string | undefined)

export function receivedMessage(
  request: IncomingRequest,
  basePath: string,
  origins: readonly Origin[],
): RequestMessage | Fault {
  const origin = ownOrigin(request, origins)
  if (origin instanceof Fault) return origin
  const { method, rawTarget = request.target, headerLines, trailerLines } = request
  const field = (name: string): string | undefined => textOf(request.header(name))
  return { method, origin, target: basePath + rawTarget, field, headerLines, trailerLines }
}

/** `added` holds the headers that signing is adding. */
export function sentMessage(
  { method, url, header }: OutgoingRequest,
  added?: Record<string, string>,
): RequestMessage {
  const origin = readOrigin(url)
  // Clients set `Host` themselves.
  const field = (name: string): string | undefined =>
    (added && Object.hasOwn(added, name) ? added[name] : header(name)) ??
    (name === 'host' ? origin.authority : undefined)
  return { method, origin, target: withoutEmptyQuery(targetOf(withoutFragment(url))), field }
}
