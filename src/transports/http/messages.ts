// The forms in which the plain calls take a request.
import { type Bytes, type BytesLike, NO_BYTES, requireBytes } from '../../internal/bytes.js'
import { tooLarge } from '../../internal/fault.js'
import { peekBody } from '../../internal/http/body.js'
import { invalidArgument, isRecord } from '../../internal/options.js'
import { encodeUtf8 } from '../../internal/utf8.js'
import type { IncomingRequest, OutgoingRequest } from './scheme.js'
import { originOf, targetOf } from './target.js'

/** A request as plain data, for a platform or a client that has no `Request`. It is also much quicker to handle. */
export interface RequestData {
  method: string
  /** Absolute. */
  url: string
  /** Names may be in any letter case. */
  headers?: Readonly<Record<string, string | readonly string[] | undefined>>
  /** The bytes as they travel, or text that stands for its UTF-8. */
  body?: string | BytesLike | undefined
}

export const mayHaveBody = (method: string): boolean => method !== 'GET' && method !== 'HEAD'

export const isRequest = (request: unknown): request is Request =>
  typeof (request as Request | undefined)?.headers?.get === 'function' &&
  typeof (request as Request).url === 'string'

const NOT_A_REQUEST = 'Express, Fastify and node:http have their own middleware'

export function requireRequest(request: Request): Request {
  if (isRequest(request)) return request
  throw invalidArgument(`request must be a Request; ${NOT_A_REQUEST}`)
}

const ABSOLUTE = /^https?:\/\/[^/?#]+\//i

export function requireData(request: RequestData): RequestData {
  if (isRecord(request) && typeof request.method === 'string' && ABSOLUTE.test(`${request.url}/`))
    return request
  throw invalidArgument(
    `request must be a Request, or { method, url, headers, body } with an absolute url; ${NOT_A_REQUEST}`,
  )
}

export function bodyOf({ body }: RequestData): Bytes {
  if (typeof body === 'string') return encodeUtf8(body)
  return body === undefined ? NO_BYTES : (requireBytes('body', body) as Bytes)
}

function linesOf({ headers = {} }: RequestData, name: string): readonly string[] | string | undefined {
  if (Object.hasOwn(headers, name)) return headers[name]
  for (const key in headers) if (key.length === name.length && key.toLowerCase() === name) return headers[key]
  return undefined
}

export function headerOf(request: RequestData, name: string): string | undefined {
  const lines = linesOf(request, name)
  return typeof lines === 'object' ? lines.map((line) => line.trim()).join(', ') : lines?.trim()
}

export const outgoing = (method: string, url: string, headers: Headers): OutgoingRequest => ({
  method,
  url,
  header: (name) => headers.get(name),
})

export function describeRequest(request: Request, url: string, isOriginPeers: boolean): IncomingRequest {
  return {
    method: request.method,
    target: targetOf(url),
    origin: () => originOf(url),
    isOriginPeers,
    header: (name) => request.headers.get(name),
    readBody: (maxBytes) => peekBody(request, maxBytes),
  }
}

export function describeData(request: RequestData): IncomingRequest {
  const url = ABSOLUTE.test(request.url) ? request.url : new URL(request.url).href
  const body = bodyOf(request)
  return {
    method: request.method,
    target: targetOf(url),
    origin: () => originOf(url),
    isOriginPeers: false,
    header: (name) => headerOf(request, name),
    headerLines: (name) => [linesOf(request, name) ?? []].flat(),
    readBody: async (maxBytes) => (body.length > maxBytes ? tooLarge(maxBytes) : body),
  }
}
