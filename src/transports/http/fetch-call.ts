// One call of `fetch`: its arguments, where a redirect takes it, and what its response shows of that.
import { SealwireError } from '../../errors.js'
import { type Bytes, NO_BYTES } from '../../internal/bytes.js'
import { retain } from '../../internal/http/body.js'
import { discard } from '../../internal/read-stream.js'
import { BodyPipe } from './body-pipe.js'
import { mayHaveBody } from './messages.js'
import { readUpload, readWhole } from './outgoing-body.js'

const MAX_REDIRECTS = 20
const REDIRECT_STATUSES = [301, 302, 303, 307, 308]
const BODY_HEADERS = ['type', 'length', 'encoding', 'language', 'location', 'digest'].map(
  (name) => `content-${name}`,
)
/** The options that a `Request` shows. */
const SHOWN_OPTIONS = [
  'cache',
  'credentials',
  'integrity',
  'keepalive',
  'mode',
  'redirect',
  'referrer',
  'referrerPolicy',
  'signal',
] as const

export interface FetchCall {
  url: string
  method: string
  headers: Headers
  /** A pipe is for an upload that is to be streamed. */
  body: Bytes | BodyPipe
  /** Every other option, such as `dispatcher`. */
  options: RequestInit
  /** The caller's `Request`, which can hold options that it does not show. */
  original?: Request | undefined
  redirects: number
}

/** The `undici` package has classes of its own, which the runtime's `Request` would turn into text. */
function toRequest(input: string | URL | Request, given: RequestInit | undefined): Request {
  let init = given
  if (
    Object.prototype.toString.call(init?.body) === '[object FormData]' &&
    !(init!.body instanceof FormData)
  ) {
    const body = new FormData()
    for (const [name, value] of init!.body as unknown as FormData) body.append(name, value)
    init = { ...init, body }
  }
  if (input instanceof Request || typeof input !== 'object' || !('url' in input))
    return new Request(input, init)
  const { url, method, headers, body } = input as unknown as Request
  return new Request(url, { method, headers: [...headers], body, duplex: 'half', ...init } as RequestInit)
}

export async function readCall(
  input: string | URL | Request,
  init: RequestInit | undefined,
  mayStream: boolean,
): Promise<FetchCall> {
  const request = toRequest(input, init)
  const options: Record<string, unknown> = { ...init }
  for (const name of SHOWN_OPTIONS) {
    const value = init?.[name] ?? (input as Partial<Request>)[name]
    if (value !== undefined) options[name] = value
  }
  const original = input instanceof Request ? request : undefined
  // A request's signal follows the caller's only while that request lives.
  if (typeof input === 'object' && 'signal' in input) retain(input.signal, input)
  const { url, method, headers } = request
  return {
    url,
    method,
    headers: new Headers(headers),
    body: mayHaveBody(method)
      ? await (mayStream ? readUpload : readWhole)(request, options.signal as AbortSignal | undefined)
      : NO_BYTES,
    options,
    original,
    redirects: 0,
  }
}

/**
 * The call that a verified response redirects to, whose body is then dropped. Gives nothing for a redirect that
 * leaves the origin, or that needs a streamed body again.
 */
export function nextCall(call: FetchCall, response: Response): FetchCall | undefined {
  const { status } = response
  const location = response.headers.get('location')
  const { redirect } = call.options
  if (!REDIRECT_STATUSES.includes(status) || redirect === 'manual' || location === null) return undefined
  const url = URL.canParse(location, call.url) ? new URL(location, call.url) : undefined
  const becomesGet = status === 303 ? call.method !== 'HEAD' : status < 303 && call.method === 'POST'
  const isOwn = url?.origin === new URL(call.url).origin && !url.username && !url.password
  if (redirect !== 'error' && !(isOwn && (becomesGet || !(call.body instanceof BodyPipe)))) return undefined

  discard(response.body)
  if (redirect === 'error')
    throw new SealwireError('too_many_redirects', "The response is a redirect, and redirect is 'error'")
  if (call.redirects === MAX_REDIRECTS)
    throw new SealwireError(
      'too_many_redirects',
      `The request was redirected more than ${MAX_REDIRECTS} times`,
    )
  const next = {
    ...call,
    url: url!.href,
    headers: new Headers(call.headers),
    original: undefined,
    redirects: call.redirects + 1,
  }
  if (!becomesGet) return next
  for (const name of BODY_HEADERS) next.headers.delete(name)
  return { ...next, method: 'GET', body: NO_BYTES }
}

/** Gives a response the members that only `fetch` can set, and so its clones. */
export function asFetched(
  response: Response,
  shown: Pick<Response, 'url' | 'type' | 'redirected'>,
): Response {
  const clone = response.clone.bind(response)
  const members = { ...shown, clone: () => asFetched(clone(), shown) }
  for (const [name, value] of Object.entries(members))
    Object.defineProperty(response, name, { value, configurable: true })
  return response
}
