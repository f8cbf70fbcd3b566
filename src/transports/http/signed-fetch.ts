import { type Receiver, type Sender, senderSettings } from '../../binding/index.js'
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
import { decoders } from './codings.js'
import { OFFER, REQUEST_HEADER, STREAMED, ownHeader, requireOneParty } from './content.js'
import { type FetchCall, asFetched, nextCall, readCall } from './fetch-call.js'
import { requireKeepAlive, signedRecords, toWebStream } from './outgoing-stream.js'
import { SIGN_OPTIONS, type SignRequestOptions, addSignature, mayHaveBody } from './request-signer.js'
import { RESPONSE_OPTIONS, type ResponseOptions, responseLimits } from './response-signer.js'
import { checkResponse, openResponse } from './response-verifier.js'
import { isWorkers } from './runtime.js'
import { UnverifiedResponseError, statusResponse } from './unverified.js'

export interface SignedFetchOptions extends SignRequestOptions, ResponseOptions {
  sender: Sender
  /** Verifies responses. Required unless `verifyResponses` is false. */
  receiver?: Receiver
  verifyResponses?: boolean
  /**
   * For SDKs that act on a status. An unverified response of 400 or more then does not throw. It becomes a response
   * with that status, and with none of its body or headers.
   */
  passErrorStatus?: boolean
  /** Sends a large or slow body as it is read. The server needs the same option. */
  streamUploads?: boolean
  /** Default: the global `fetch`. It gets the signed request, and the same again as options. */
  fetch?: ((request: Request) => Response | Promise<Response>) | OtherFetch
}

/** Such as `undici`'s, whose classes are not the global ones. */
type OtherFetch = (
  request: never,
  init: never,
) => Promise<{ status: number; headers: { get(name: string): string | null } }>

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

export type SignedFetch = (input: string | URL | Request, init?: RequestInit) => Promise<Response>

type Fetch = (input: Request | string, init: RequestInit) => Response | Promise<Response>

/** Node's `fetch` keeps a copy of all that it uploads, unless it is told that no redirect or prompt will need one. */
const uploadOptions = (): object => (isWorkers() ? {} : { duplex: 'half', redirect: 'error', window: null })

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
  const { sender, ttlMs } = options
  const ownFetch = optionalFunction('fetch', options.fetch) as Fetch | undefined
  if (ttlMs !== undefined) requireTtl(ttlMs)
  const recipient = requireId('recipient', options.recipient)
  const limits = responseLimits(options)
  const keepAliveMs = requireKeepAlive(options.keepAliveMs)
  const passesStatus = requireBoolean('passErrorStatus', options.passErrorStatus ?? false)
  const streamsUploads = requireBoolean('streamUploads', options.streamUploads ?? false)
  const receiver = responseReceiver(options)

  function offersFor({ options: { integrity } }: FetchCall): string {
    if (!receiver) return `${OFFER.version2} ${OFFER.unverified}`
    // `fetch` would compare the integrity with the records.
    return integrity ? OFFER.version2 : [OFFER.version2, OFFER.stream, ...decoders().keys()].join(' ')
  }

  async function signedInit(call: FetchCall): Promise<RequestInit> {
    const { url, method, headers, body } = call
    const isStreamed = body instanceof BodyPipe
    await addSignature(
      sender,
      { url, method, headers, body: isStreamed ? STREAMED : body },
      { recipient, ttlMs },
      offersFor(call),
    )
    const init: RequestInit = { ...call.options, method, headers, redirect: 'manual' }
    if (!isStreamed) return { ...init, body: mayHaveBody(method) ? body : null }
    headers.delete('content-length')
    const header = ownHeader(headers.get(REQUEST_HEADER)!)
    const records = signedRecords(body, { sender, intent: 'TASK', header, maxBytes: Infinity, keepAliveMs })
    return { ...init, ...uploadOptions(), body: toWebStream(body, records) }
  }

  async function send(call: FetchCall): Promise<Response> {
    const { url, original } = call
    const init = await signedInit(call)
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
    const fetched = await send(call)
    // Following an unverified redirect would sign whatever URL a forger named.
    if (!receiver) return fetched
    const signal = call.options.signal ?? undefined
    const result = await checkResponse(receiver, fetched, call.headers.get(REQUEST_HEADER)!, limits)
    if (!result.ok) {
      discard(fetched.body)
      signal?.throwIfAborted()
      throw new UnverifiedResponseError(result, fetched.status)
    }
    const next = nextCall(call, fetched)
    if (next) return exchange(next)
    const response = openResponse(receiver, fetched, result, { maxBytes: limits.streamBytes, signal })
    if (response === fetched && call.redirects === 0) return response
    return asFetched(response, { url: fetched.url, type: fetched.type, redirected: call.redirects > 0 })
  }

  return async (input, init) => {
    const call = await readCall(input, init, streamsUploads)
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
