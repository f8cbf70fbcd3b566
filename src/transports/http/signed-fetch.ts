import { type Receiver, type Sender, refuseEncryption } from '../../binding/index.js'
import { REFUSAL_HEADER } from '../../internal/http/answer.js'
import { retain } from '../../internal/http/body.js'
import { optionChecker } from '../../internal/option-names.js'
import {
  invalidArgument,
  optionalFunction,
  requireBoolean,
  requireId,
  requireTtl,
} from '../../internal/options.js'
import { discard } from '../../internal/read-stream.js'
import { BodyPipe } from './body-pipe.js'
import { REQUEST_HEADER, STREAMED, ownHeader, requireOneParty } from './content.js'
import { signingScheme } from './envelope-scheme.js'
import { type FetchCall, asFetched, nextCall, readCall } from './fetch-call.js'
import { carry, requireGrantHeader } from './grants.js'
import { mayHaveBody, outgoing } from './messages.js'
import { requireKeepAlive, signedRecords, toWebStream } from './outgoing-stream.js'
import { SIGN_OPTIONS, type SignRequestOptions, signedHeaders } from './request-signer.js'
import { RESPONSE_OPTIONS, type ResponseOptions, responseLimits } from './response-signer.js'
import { openResponse } from './response-verifier.js'
import { isWorkers } from '../../internal/runtime.js'
import type { SigningScheme, SigningTask } from './scheme.js'
import { UnverifiedResponseError, statusResponse } from './unverified.js'

/** What `createSignedFetch` takes. */
export interface SignedFetchOptions extends SignRequestOptions, ResponseOptions {
  sender: Sender
  /** Verifies responses. Required unless `verifyResponses` is false. */
  receiver?: Receiver
  /** Whether the recipient must have signed each response. Default `true`. */
  verifyResponses?: boolean
  /**
   * For SDKs that act on a status. An unverified response of 400 or more then does not throw. It becomes a response
   * with that status, and with none of its body or headers.
   */
  passErrorStatus?: boolean
  /** Sends a large or slow body as it is read. The server needs the same option. */
  streamUploads?: boolean
  /** Default: the global `fetch`. It gets the signed request, and the same again as options. */
  fetch?: ((request: Request, init: RequestInit) => Response | Promise<Response>) | OtherFetch
}

/** Such as `undici`'s, whose classes are not the global ones. With a signature here, an inline function would lose its types. */
type OtherFetch = CallableFunction

const checkOptions = /* @__PURE__ */ optionChecker<SignedFetchOptions>({
  ...SIGN_OPTIONS,
  ...RESPONSE_OPTIONS,
  sender: [],
  receiver: [],
  verifyResponses: [],
  passErrorStatus: [],
  streamUploads: [],
  fetch: ['fetchImpl'],
})

/** `RequestInit`, and what Node and the `undici` package add to it. */
export type SignedFetchInit = Omit<RequestInit, 'body' | 'dispatcher' | 'duplex'> & {
  body?: RequestInit['body'] | Iterable<[string, unknown]> | AsyncIterable<Uint8Array>
  dispatcher?: unknown
  duplex?: 'half'
}

/** A `fetch` that signs its requests. It comes from `createSignedFetch`. */
export type SignedFetch = (
  input: string | URL | Pick<Request, 'url' | 'method'>,
  init?: SignedFetchInit | RequestInit,
) => Promise<Response>

type SignedInit = RequestInit & { headers: Headers }
type Fetch = (input: Request | string, init: RequestInit) => Response | Promise<Response>

/** Node's `fetch` keeps a copy of all that it uploads, unless it is told that no redirect or prompt will need one. */
const uploadOptions = (): object => (isWorkers() ? {} : { duplex: 'half', redirect: 'error', window: null })

function responseReceiver(
  { sender, receiver, verifyResponses }: SignedFetchOptions,
  scheme: SigningScheme,
): Receiver | undefined {
  if (verifyResponses === false || !scheme.checkResponse) return undefined
  if (!receiver) throw invalidArgument('Pass a receiver to verify responses, or set verifyResponses: false')
  requireOneParty(sender, receiver)
  return receiver
}

/**
 * Makes a `fetch` that signs each request for one recipient, and throws unless that recipient signed the response.
 *
 * @example
 * ```ts
 * import { createSignedFetch } from 'sealwire/http'
 *
 * const signedFetch = createSignedFetch({ sender, receiver, recipient: 'orders' })
 * const response = await signedFetch('https://orders.example/orders', { method: 'POST', body: '{"item":7}' })
 * ```
 */
export function createSignedFetch(options: SignedFetchOptions): SignedFetch {
  checkOptions(options)
  refuseEncryption('HTTP', { sender: options?.sender })
  const { sender, ttlMs, grant: source } = options
  if (source !== undefined && typeof source !== 'function') requireGrantHeader(source)
  const ownFetch = optionalFunction('fetch', options.fetch) as Fetch | undefined
  if (ttlMs !== undefined) requireTtl(ttlMs)
  const limits = responseLimits(options)
  const keepAliveMs = requireKeepAlive(options.keepAliveMs)
  const passesStatus = requireBoolean('passErrorStatus', options.passErrorStatus ?? false)
  const streamsUploads = requireBoolean('streamUploads', options.streamUploads ?? false)
  const scheme = signingScheme(options.scheme)
  const receiver = responseReceiver(options, scheme)
  const isOwn = scheme.name === 'sealwire'
  if (receiver && !isOwn && options.recipient === undefined)
    throw invalidArgument('Pass recipient, the sender who must have signed each response')
  const recipient = isOwn || receiver ? requireId('recipient', options.recipient) : options.recipient
  if (streamsUploads && !isOwn) throw invalidArgument("streamUploads needs Sealwire's own scheme")

  function readsFor({ options: { integrity } }: FetchCall): SigningTask['reads'] {
    if (!receiver) return 'anything'
    // `fetch` would compare the integrity with the records.
    return integrity ? undefined : 'streams'
  }

  async function signedInit(call: FetchCall): Promise<SignedInit> {
    const { method, body } = call
    const isStreamed = body instanceof BodyPipe
    const grant = await carry(sender, source)
    const task = {
      recipient,
      ttlMs,
      grant,
      body: isStreamed ? STREAMED : body,
      reads: readsFor(call),
    } as const
    const headers = await signedHeaders(scheme, sender, call, task)
    const init: SignedInit = { ...call.options, method, headers, redirect: 'manual' }
    if (!isStreamed) return { ...init, body: mayHaveBody(method) ? body : null }
    headers.delete('content-length')
    const streamId = ownHeader(headers.get(REQUEST_HEADER)!).nonce
    const terms = {
      sender,
      intent: 'TASK',
      recipient: recipient!,
      streamId,
      maxBytes: Infinity,
      keepAliveMs,
    } as const
    return { ...init, ...uploadOptions(), body: toWebStream(body, signedRecords(body, terms)) }
  }

  async function send({ url, original }: FetchCall, init: SignedInit): Promise<Response> {
    if (!ownFetch && !original) return fetch(url, init)
    // A `fetch` that does not know this class reads it as text, and finds the rest in the options.
    const request = Object.defineProperty(new Request(original ?? url, init), 'toString', {
      value: () => url,
    })
    const response = await (ownFetch ?? fetch)(request, init)
    // The caller's abort signal reaches the body through the request.
    if (init.signal && response.body) retain(response.body, request)
    return response
  }

  async function exchange(call: FetchCall): Promise<Response> {
    const init = await signedInit(call)
    const fetched = await send(call, init)
    // Following an unverified redirect would sign whatever URL a forger named.
    if (!receiver) return fetched
    const signal = call.options.signal ?? undefined
    const request = outgoing(call.method, call.url, init.headers)
    const result = await scheme.checkResponse!(receiver, fetched, { request, recipient, ...limits })
    if (!result.ok) {
      discard(fetched.body)
      signal?.throwIfAborted()
      throw new UnverifiedResponseError(result, fetched.status, fetched.headers.get(REFUSAL_HEADER))
    }
    const next = nextCall(call, fetched)
    if (next) return exchange(next)
    const response = openResponse(receiver, fetched, result, { maxBytes: limits.streamBytes, signal })
    if (response === fetched && call.redirects === 0) return response
    return asFetched(response, { url: fetched.url, type: fetched.type, redirected: call.redirects > 0 })
  }

  return async (input, init) => {
    const call = await readCall(input as Request, init as RequestInit | undefined, streamsUploads)
    try {
      return await exchange(call)
    } catch (error) {
      if (call.body instanceof BodyPipe) call.body.cancel(error)
      if (
        passesStatus &&
        error instanceof UnverifiedResponseError &&
        error.status >= 400 &&
        error.status < 600
      )
        return statusResponse(error)
      throw error
    }
  }
}
