import { httpRequestBinding } from '../../binding/built-in.js'
import { type Sender, digestOf, senderSettings } from '../../binding/index.js'
import { cloneUnread, retain } from '../../internal/http/body.js'
import { type OptionNames, optionChecker } from '../../internal/option-names.js'
import { invalidArgument, requireId } from '../../internal/options.js'
import { acceptOnly } from './codings.js'
import { OFFER, REQUEST_HEADER, STREAMED, signHeader, writeRequestContent } from './content.js'
import { targetOf, withoutEmptyQuery, withoutFragment } from './target.js'

export interface SignRequestOptions {
  /** The `id` of the receiver that is to accept the request. */
  recipient: string
  /** Overrides the sender's `ttlMs`. */
  ttlMs?: number | undefined
}

export const SIGN_OPTIONS: OptionNames<SignRequestOptions> = { recipient: ['peer', 'to'], ttlMs: [] }
const checkOptions = /* @__PURE__ */ optionChecker(SIGN_OPTIONS)

/** Every `fetch` undoes these. One that knows more says so itself, unless the caller writes the header. */
const UNDONE_BY_FETCH = ['gzip', 'deflate', 'br']

export interface OutgoingRequest {
  method: string
  url: string
  headers: Headers
  body: Uint8Array | typeof STREAMED
}

export const mayHaveBody = (method: string): boolean => method !== 'GET' && method !== 'HEAD'

export function requireRequest(request: Request): Request {
  if (typeof request?.headers?.get === 'function' && typeof request.url === 'string') return request
  throw invalidArgument('request must be a Request; Express, Fastify and node:http have their own middleware')
}

/** Puts the signature in the request's headers. */
export async function addSignature(
  sender: Sender,
  { method, url, headers, body }: OutgoingRequest,
  { recipient, ttlMs }: SignRequestOptions,
  offers: string,
): Promise<void> {
  const content = writeRequestContent({
    method,
    target: withoutEmptyQuery(targetOf(withoutFragment(url))),
    contentType: headers.get('content-type') ?? '',
    digest: body === STREAMED ? body : await digestOf(senderSettings(sender).crypto, body),
  })
  const message = { intent: 'TASK', content, recipient, ttlMs, correlationId: offers } as const
  headers.set(REQUEST_HEADER, await signHeader(httpRequestBinding, sender, message))
  const accepted = headers.get('accept-encoding')
  if (accepted)
    headers.set(
      'accept-encoding',
      acceptOnly(accepted, (name) => UNDONE_BY_FETCH.includes(name)),
    )
}

/** Gives a signed copy, good for one delivery. It follows no redirect, which would pass its signature on. */
export async function signRequest(
  sender: Sender,
  request: Request,
  options: SignRequestOptions,
): Promise<Request> {
  checkOptions(options)
  senderSettings(sender)
  requireId('recipient', options?.recipient)
  const { method, url } = requireRequest(request)
  const headers = new Headers(request.headers)
  const body = new Uint8Array(await cloneUnread(request).arrayBuffer())
  // The caller reads the response's own body, so it cannot be records.
  await addSignature(sender, { method, url, headers, body }, options, OFFER.version2)
  const signed = new Request(request, {
    headers,
    body: mayHaveBody(method) ? body : null,
    redirect: 'manual',
  })
  // The caller's abort signal reaches the copy through the original.
  retain(signed, request)
  return signed
}
