// The client's side of Streamable HTTP, for messages as text. It is on node:http, since `fetch` ends a quiet stream.
import { type IncomingMessage, request as httpRequest } from 'node:http'
import { request as httpsRequest } from 'node:https'
import { createParser } from 'eventsource-parser'
import { SealwireError } from '../../errors.js'
import { backgroundTimer } from '../../internal/deadline.js'
import { tooLarge } from '../../internal/fault.js'
import { readAtMost } from '../../internal/read-stream.js'

export interface HttpCall {
  method: 'GET' | 'POST' | 'DELETE'
  headers: Record<string, string>
  body?: string
  signal: AbortSignal
  /** How long the connection may be silent. */
  silenceMs?: number
}

const NOT_CONNECTED = [
  'ECONNREFUSED',
  'ENOTFOUND',
  'EAI_AGAIN',
  'EHOSTUNREACH',
  'ENETUNREACH',
  'ECONNECTTIMEOUT',
]
/** The system would go on trying for minutes. */
const CONNECT_MS = 10_000

/** Whether a request failed before any of it was sent. */
export const neverLeft = (error: unknown): boolean =>
  NOT_CONNECTED.includes((error as NodeJS.ErrnoException).code!)

function sendOnce(
  url: URL,
  { method, headers, body, signal, silenceMs }: HttpCall,
): Promise<IncomingMessage> {
  const usual = {
    accept: 'application/json, text/event-stream',
    ...(body !== undefined && { 'content-type': 'application/json' }),
  }
  return new Promise((resolve, reject) => {
    const send = url.protocol === 'https:' ? httpsRequest : httpRequest
    signal.throwIfAborted()
    const request = send(url, { method, headers: { ...headers, ...usual } }, resolve).on('error', reject)
    // Node's own `signal` stays with the socket, and would end the next request that uses it.
    const abort = (): unknown => request.destroy()
    signal.addEventListener('abort', abort)
    request.on('close', () => signal.removeEventListener('abort', abort))
    request.on('socket', (socket) => {
      if (!socket.connecting) return
      const giveUp = (): unknown =>
        request.destroy(Object.assign(new Error('No connection'), { code: 'ECONNECTTIMEOUT' }))
      const timer = backgroundTimer(giveUp, CONNECT_MS)
      socket.once('connect', () => clearTimeout(timer))
    })
    if (silenceMs)
      request.setTimeout(silenceMs, () =>
        request.destroy(new SealwireError('timeout', 'The connection fell silent')),
      )
    request.end(body)
  })
}

/** It follows one redirect within the origin, since servers differ on a slash at the end. */
export async function sendHttp(url: URL, call: HttpCall): Promise<IncomingMessage> {
  const response = await sendOnce(url, call)
  const {
    statusCode,
    headers: { location = '' },
  } = response
  const next =
    (statusCode === 307 || statusCode === 308) && URL.canParse(location, url.href) && new URL(location, url)
  if (!next || next.origin !== url.origin) return response
  response.resume()
  return sendOnce(next, call)
}

/** The messages in a response: its events, or its one JSON body. It throws `too_large` at one past the limit. */
export async function* messagesIn(response: IncomingMessage, maxBytes: number): AsyncGenerator<string> {
  const type = response.headers['content-type'] ?? ''
  if (!/^text\/event-stream/i.test(type)) {
    const body = await readAtMost(response, maxBytes)
    if (!body) throw tooLarge(maxBytes).toError()
    if (/^application\/json/i.test(type) && body.length > 0) yield new TextDecoder().decode(body)
    return
  }
  const texts: string[] = []
  let isTooLarge = false
  const parser = createParser({
    maxBufferSize: maxBytes,
    onEvent: ({ event = 'message', data }) => event === 'message' && data !== '' && texts.push(data),
    onError: ({ type }) => (isTooLarge ||= type === 'max-buffer-size-exceeded'),
  })
  for await (const chunk of response.setEncoding('utf8')) {
    parser.feed(chunk as string)
    yield* texts.splice(0)
    if (isTooLarge) throw tooLarge(maxBytes).toError()
  }
}
