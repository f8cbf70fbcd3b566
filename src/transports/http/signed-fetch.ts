import { type Receiver, type Rejection, type Sender, senderSettings } from '../../binding/index.js'
import { SealwireError } from '../../errors.js'
import { cloneUnread, discard } from '../../internal/http/body.js'
import { optionChecker } from '../../internal/option-names.js'
import { invalidArgument, requireFunction, requireId, requireTtl } from '../../internal/options.js'
import { requireOneParty } from './content.js'
import { SIGN_OPTIONS, type SignRequestOptions, signRequest } from './request.js'
import { RESPONSE_OPTIONS, type ResponseOptions, responseLimit } from './response-signer.js'
import { verifyResponse } from './response.js'

const MAX_REDIRECTS = 20
const REDIRECT_STATUSES = [301, 302, 303, 307, 308]
const BODY_HEADERS = ['type', 'length', 'encoding', 'language', 'location'].map((name) => `content-${name}`)

export interface SignedFetchOptions extends SignRequestOptions, ResponseOptions {
  sender: Sender
  /** Verifies responses. Required unless `verifyResponses` is false. */
  receiver?: Receiver
  verifyResponses?: boolean
  /** Default: the global `fetch`. */
  fetch?: (request: Request) => Response | Promise<Response>
}

const checkOptions = /* @__PURE__ */ optionChecker<SignedFetchOptions>({
  ...SIGN_OPTIONS,
  ...RESPONSE_OPTIONS,
  sender: [],
  receiver: [],
  verifyResponses: [],
  fetch: ['fetchImpl'],
})

export type SignedFetch = (input: string | URL | Request, init?: RequestInit) => Promise<Response>

/** A response came, but nothing shows that it is genuine. The request may or may not have been carried out. */
export class UnverifiedResponseError extends SealwireError {
  override name = 'UnverifiedResponseError'
  /** Only a hint, since anyone on the path could have chosen it. A server's own refusals are not signed. */
  readonly status: number

  constructor({ code, message }: Rejection, status: number) {
    super(code, `${message} (HTTP status ${status})`)
    this.status = status
  }
}

/** The request that a verified response redirects to, unless that leaves the origin. */
async function redirected(request: Request, { status, headers }: Response): Promise<Request | undefined> {
  const location = headers.get('location')
  if (!REDIRECT_STATUSES.includes(status) || request.redirect === 'manual' || location === null)
    return undefined
  if (request.redirect === 'error')
    throw new SealwireError('too_many_redirects', "The response is a redirect, and redirect is 'error'")
  const url = URL.canParse(location, request.url) ? new URL(location, request.url) : undefined
  if (url?.origin !== new URL(request.url).origin || url.username || url.password) return undefined

  const becomesGet = status === 303 ? request.method !== 'HEAD' : status < 303 && request.method === 'POST'
  const method = becomesGet ? 'GET' : request.method
  const body = method === 'GET' || method === 'HEAD' ? null : await cloneUnread(request).arrayBuffer()
  const { signal, credentials } = request
  const next = new Request(url, { method, body, headers: request.headers, signal, credentials })
  if (becomesGet) for (const name of BODY_HEADERS) next.headers.delete(name)
  return next
}

function responseReceiver({ sender, receiver, verifyResponses }: SignedFetchOptions): Receiver | undefined {
  if (verifyResponses === false) return undefined
  if (!receiver) throw invalidArgument('Pass a receiver to verify responses, or set verifyResponses: false')
  requireOneParty(sender, receiver)
  return receiver
}

/** A `fetch` that signs each request for one recipient, and throws unless that recipient signed the response. */
export function createSignedFetch(options: SignedFetchOptions): SignedFetch {
  checkOptions(options)
  senderSettings(options?.sender)
  const { sender, ttlMs, fetch: send = (request) => fetch(request) } = options
  requireFunction('fetch', send)
  if (ttlMs !== undefined) requireTtl(ttlMs)
  const recipient = requireId('recipient', options.recipient)
  const maxResponseBytes = responseLimit(options)
  const receiver = responseReceiver(options)

  async function exchange(request: Request, redirectsLeft: number): Promise<Response> {
    const signed = await signRequest(sender, request, { recipient, ttlMs })
    const response = await send(signed)
    // Following an unverified redirect would sign whatever URL a forger named.
    if (!receiver) return response
    const result = await verifyResponse(receiver, response, signed, { maxResponseBytes })
    if (!result.ok) {
      discard(response.body)
      signed.signal.throwIfAborted()
      throw new UnverifiedResponseError(result, response.status)
    }
    const next = await redirected(request, response)
    if (!next) return response
    if (redirectsLeft > 0) return exchange(next, redirectsLeft - 1)
    throw new SealwireError(
      'too_many_redirects',
      `The request was redirected more than ${MAX_REDIRECTS} times`,
    )
  }

  return async (input, init) => exchange(new Request(input, init), MAX_REDIRECTS)
}
