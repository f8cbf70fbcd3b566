import { httpRequestBinding } from '../../binding/built-in.js'
import {
  type Receiver,
  type Rejection,
  type Sender,
  receiverSettings,
  refuse,
  senderSettings,
  unbound,
} from '../../binding/index.js'
import type { Bytes } from '../../internal/bytes.js'
import { Fault } from '../../internal/fault.js'
import { cloneUnread, peekBody, requireBodyLimit, retain } from '../../internal/http/body.js'
import { type OptionNames, optionChecker } from '../../internal/option-names.js'
import { invalidArgument, requireId } from '../../internal/options.js'
import {
  REQUEST_HEADER,
  type VerifiedBody,
  hasHead,
  receiveContent,
  requestHead,
  signContent,
  signedForAnother,
} from './content.js'

export interface SignRequestOptions {
  /** The `id` of the receiver that is to accept the request. */
  recipient: string
  /** Overrides the sender's `ttlMs`. */
  ttlMs?: number
}

export interface VerifyRequestOptions {
  /** Default: the receiver's `maxBytes`. */
  maxBodyBytes?: number
  /** Also accepts 7h3 peers, whose signature covers neither the method, nor the URL, nor the body. */
  acceptUnbound?: boolean
}

export interface VerifiedRequest extends VerifiedBody {
  /** Who signed the request. */
  sender: string
  method: string
  /** False for a 7h3 peer's request, of which only the envelope is authentic. */
  bound: boolean
}

export type RequestResult = VerifiedRequest | Rejection

/** A request as any server presents it. */
export interface IncomingRequest {
  method: string
  /** The path and query, as the router sees them. */
  target: string
  contentType: string | null | undefined
  envelope: unknown
  readBody(maxBytes: number): Promise<Bytes | Fault>
}

export const SIGN_OPTIONS: OptionNames<SignRequestOptions> = { recipient: ['peer', 'to'], ttlMs: [] }
export const VERIFY_OPTIONS: OptionNames<VerifyRequestOptions> = {
  maxBodyBytes: ['maxBytes', 'bodyLimit', 'limit'],
  acceptUnbound: ['allowUnbound'],
}
const checkSignOptions = /* @__PURE__ */ optionChecker(SIGN_OPTIONS)
const checkVerifyOptions = /* @__PURE__ */ optionChecker(VERIFY_OPTIONS)

/** Cuts the URL without parsing it. A parser could remove something that the router then acts on. */
const targetOf = (url: string): string => url.slice(url.indexOf('/', url.indexOf('//') + 2))

const withoutFragment = (url: string): string => url.split('#', 1)[0]!

export function describeRequest(request: Request, url: string): IncomingRequest {
  return {
    method: request.method,
    target: targetOf(url),
    contentType: request.headers.get('content-type'),
    envelope: request.headers.get(REQUEST_HEADER),
    readBody: (maxBytes) => peekBody(request, maxBytes),
  }
}

export function requireRequest(request: Request): Request {
  if (typeof request?.headers?.get === 'function' && typeof request.url === 'string') return request
  throw invalidArgument('request must be a Request; Express, Fastify and node:http have their own middleware')
}

export class RequestVerifier {
  readonly #receiver: Receiver
  readonly #maxBodyBytes: number
  readonly #acceptUnbound: boolean

  constructor(receiver: Receiver, options: VerifyRequestOptions) {
    const { maxBytes } = receiverSettings(receiver)
    this.#receiver = receiver
    this.#maxBodyBytes = requireBodyLimit('maxBodyBytes', options.maxBodyBytes ?? maxBytes)
    this.#acceptUnbound = options.acceptUnbound === true
  }

  async verify(request: IncomingRequest): Promise<RequestResult> {
    const { method, envelope: header } = request
    if (typeof header !== 'string')
      return refuse(
        this.#receiver,
        new Fault('missing_signature', `The request has no ${REQUEST_HEADER} header`),
      )
    // A misleading header gains nothing: `unbound` refuses every message that was signed for a binding.
    const bound = !this.#acceptUnbound || header.includes(`"${httpRequestBinding.capability}"`)
    const result = await receiveContent(this.#receiver, header, {
      binding: bound ? httpRequestBinding : unbound,
      checkHead: (envelope) =>
        !bound || hasHead(envelope, requestHead(method, request.target, request.contentType))
          ? undefined
          : signedForAnother('method, path, query or content type'),
      readBody: () => request.readBody(this.#maxBodyBytes),
    })
    if (!result.ok) return result
    const { envelope, body } = result
    return { ok: true, envelope, body, sender: envelope.header.sender, method, bound }
  }
}

/** Gives a signed copy, good for one delivery. It follows no redirect, which would pass its signature on. */
export async function signRequest(
  sender: Sender,
  request: Request,
  options: SignRequestOptions,
): Promise<Request> {
  checkSignOptions(options)
  senderSettings(sender)
  const recipient = requireId('recipient', options?.recipient)
  const { method, url } = requireRequest(request)
  const headers = new Headers(request.headers)
  const content = requestHead(method, targetOf(withoutFragment(url)), headers.get('content-type'))
  const body = new Uint8Array(await cloneUnread(request).arrayBuffer())
  const { ttlMs } = options
  headers.set(
    REQUEST_HEADER,
    await signContent(httpRequestBinding, sender, { intent: 'TASK', content, recipient, ttlMs }, body),
  )
  const mayHaveBody = method !== 'GET' && method !== 'HEAD'
  const signed = new Request(request, { headers, body: mayHaveBody ? body : null, redirect: 'manual' })
  // The caller's abort signal reaches the copy through the original.
  retain(signed, request)
  return signed
}

/** Checks a request and uses up its signature. The request's body can still be read afterwards. */
export async function verifyRequest(
  receiver: Receiver,
  request: Request,
  options: VerifyRequestOptions = {},
): Promise<RequestResult> {
  checkVerifyOptions(options)
  const url = withoutFragment(requireRequest(request).url)
  return new RequestVerifier(receiver, options).verify(describeRequest(request, url))
}
