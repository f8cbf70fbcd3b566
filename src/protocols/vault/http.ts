import { type ErrorCode, SealwireError } from '../../errors.js'
import { parseJson } from '../../internal/json.js'
import { isLoopback } from '../../internal/http/loopback.js'
import { invalidArgument, isRecord } from '../../internal/options.js'
import { readAtMost } from '../../internal/read-stream.js'
import { requireJson, shortAscii } from './parse.js'
import { MAX_MEMBERS, MAX_PAYLOAD_BYTES, messageBytes } from './shapes.js'

/** @inline */
export type Fetch = (url: string, init: RequestInit) => Promise<Response>

export interface Transport {
  fetch: Fetch
  timeoutMs: number
}

export interface Reply {
  status: number
  headers: Headers
  body: Uint8Array
}

const MAX_REPLY_BYTES = /* @__PURE__ */ messageBytes(MAX_PAYLOAD_BYTES, MAX_MEMBERS)

const CODES_BY_STATUS: Record<number, ErrorCode> = {
  400: 'bad_request',
  401: 'unauthorized',
  403: 'forbidden',
  404: 'not_found',
  409: 'conflict',
  413: 'too_large',
  429: 'quota_exceeded',
}

/** Requires https, as AVP does. Plain http is allowed on loopback, where the traffic never leaves the machine. */
export function requireSecureUrl(name: string, text: unknown): URL {
  const url = typeof text === 'string' && URL.canParse(text) ? new URL(text) : undefined
  if (!url || !/^https?:$/.test(url.protocol) || url.username || url.password)
    throw invalidArgument(`${name} must be a URL such as https://vault.example, with no user or password`)
  if (url.protocol === 'http:' && !isLoopback(url.hostname))
    throw invalidArgument(`${name} must use https: plain http is allowed only on loopback`)
  return url
}

/** One GET, or one POST if there is a body. A redirect is returned, never followed. */
export async function exchange(
  { fetch, timeoutMs }: Transport,
  url: string,
  json?: string,
  token?: string,
): Promise<Reply> {
  const signal = AbortSignal.timeout(timeoutMs)
  const { host } = new URL(url)
  try {
    const response = await fetch(url, {
      method: json === undefined ? 'GET' : 'POST',
      headers: { 'content-type': 'application/json', ...(token && { authorization: `Bearer ${token}` }) },
      body: json,
      redirect: 'manual',
      signal,
    })
    const body = await readAtMost(response.body, MAX_REPLY_BYTES)
    if (body) return { status: response.status, headers: response.headers, body }
  } catch (cause) {
    if (signal.aborted) throw new SealwireError('timeout', `${host} took more than ${timeoutMs} ms to answer`)
    const reason = (cause as { cause?: { code?: unknown } } | undefined)?.cause?.code
    const hint = typeof reason === 'string' ? ` (${reason})` : ''
    throw new SealwireError('host_unavailable', `No answer from ${host}${hint}`, { cause })
  }
  throw new SealwireError('too_large', `${host} answered with more than ${MAX_REPLY_BYTES} bytes`)
}

/** A proxy in front of the vault may answer in HTML. Then there is only the status to go by. */
function errorBody(body: Uint8Array): Record<string, unknown> {
  const json = parseJson(body)
  return isRecord(json) ? json : {}
}

/** The JSON of a 200. Any other status throws under the code that it stands for. */
export function replyJson({ status, body }: Reply): unknown {
  if (status === 200) return requireJson(body, "The host's answer")
  // Browsers report a redirect that was not followed as status 0.
  if (status === 0 || (status >= 300 && status < 400))
    throw new SealwireError('malformed', 'The host answered with a redirect, which is never followed')
  const { error, code } = errorBody(body)
  const byStatus =
    CODES_BY_STATUS[status] ?? (status >= 500 || status === 408 ? 'host_unavailable' : 'malformed')
  throw new SealwireError(
    status === 403 && code === 'policy_denied' ? code : byStatus,
    `The host answered ${status}${typeof error === 'string' ? `: ${shortAscii(error)}` : ''}`,
  )
}

export function hasCode(error: unknown, ...codes: ErrorCode[]): error is SealwireError {
  return error instanceof SealwireError && codes.includes(error.code)
}

/** The request may or may not have taken effect. */
export function isUnanswered(error: unknown): boolean {
  return hasCode(error, 'host_unavailable', 'timeout')
}

export function repoPath(repoId: string, ...rest: string[]): string {
  return `/v1/repos/${[repoId, ...rest].map(encodeURIComponent).join('/')}`
}
