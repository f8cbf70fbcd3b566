// A `fetch` for the proxy beside a client. The real one adds headers, sends a request again on 421, and fails on 407.
import { once } from 'node:events'
import { type IncomingMessage, request as httpRequest } from 'node:http'
import { request as httpsRequest } from 'node:https'
import { pipeline } from 'node:stream/promises'
import { ReadableStream as WebStream } from 'node:stream/web'
import { codingsOf, decode, decoders } from '../../transports/http/codings.js'
import { carriesBody } from '../../transports/http/response-signer.js'
import { type HeaderMap, requestHeaders, responseHeaders } from './headers.js'

/** How long a connection may be silent. Signed streams send something every few seconds. */
export const MAX_SILENCE_MS = 300_000
const OF_ENCODED_BODY = ['content-encoding', 'content-length', 'content-digest']

/** Signatures are of decoded bytes, so a body is decoded whenever it can be. */
function codingsToUndo(headers: Headers): string[] {
  const codings = codingsOf(headers.get('content-encoding'))
  return codings.every((coding) => decoders().has(coding)) ? codings : []
}

function toResponse(method: string, incoming: IncomingMessage): Response {
  const status = incoming.statusCode!
  const headers = new Headers()
  for (const [name, lines] of Object.entries(incoming.headersDistinct))
    for (const line of lines!) headers.append(name, line)
  if (carriesBody(method, status))
    return new Response(
      decode(WebStream.from(incoming) as ReadableStream<Uint8Array>, codingsToUndo(headers)),
      { status, headers },
    )
  incoming.resume()
  return new Response(null, { status, headers })
}

export async function plainFetch({ url, method }: Request, init: RequestInit): Promise<Response> {
  const body = init.body as ReadableStream | Uint8Array | null
  const headers = Object.fromEntries(init.headers as Headers)
  // Node would leave both out for a DELETE.
  if (body instanceof ReadableStream) headers['transfer-encoding'] = 'chunked'
  else if (body) headers['content-length'] = String(body.length)
  const send = url.startsWith('https:') ? httpsRequest : httpRequest
  const outgoing = send(url, { method, headers, signal: init.signal!, timeout: MAX_SILENCE_MS })
  outgoing.on('timeout', () => outgoing.destroy(new Error('The service fell silent')))
  // Until the response, `once` below reports these. After it, the response's body does.
  outgoing.on('error', () => {})
  if (body instanceof ReadableStream) pipeline(body, outgoing).catch(() => {})
  else outgoing.end(body)
  const [incoming] = (await once(outgoing, 'response')) as [IncomingMessage]
  return toResponse(method, incoming)
}

export function headersForFetch(request: IncomingMessage): [string, string][] {
  // A service may take a missing header to allow any compression.
  const headers: HeaderMap = { 'accept-encoding': 'identity', ...requestHeaders(request) }
  return Object.entries(headers).map(([name, value]) => [name, [value].flat().join(', ')])
}

export function fetchedHeaders({ headers }: Response, origin: string): HeaderMap {
  const received: HeaderMap = { ...Object.fromEntries(headers), 'set-cookie': headers.getSetCookie() }
  if (codingsToUndo(headers).length > 0)
    for (const name of OF_ENCODED_BODY) Reflect.deleteProperty(received, name)
  return responseHeaders(received, origin)
}
