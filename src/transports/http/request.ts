import type { Bytes } from '../../internal/bytes.js'
import { Fault } from '../../internal/fault.js'
import { cloneUnread, peekBody, requireBodyLimit, retain } from '../../internal/http/body.js'
import { type MaybePromise, andThen } from '../../internal/maybe-promise.js'
import { invalidArgument, requireId } from '../../internal/options.js'
import { type ReceiverPort, receiverPort, senderPort } from '../../messaging/binding.js'
import type { Receiver } from '../../messaging/receiver.js'
import type { Rejection } from '../../messaging/result.js'
import type { Sender } from '../../messaging/sender.js'
import {
  REQUEST_CAPABILITY,
  REQUEST_HEADER,
  type VerifiedBody,
  hasHead,
  mismatch,
  receiveContent,
  requestHead,
  signContent,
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
  readBody(maxBytes: number): MaybePromise<Bytes | Fault>
}

/** Cut, not parsed: a parser could normalise away something that the router then acts on. */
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
  readonly #port: ReceiverPort
  readonly #maxBodyBytes: number
  readonly #acceptUnbound: boolean

  constructor(receiver: Receiver, options: VerifyRequestOptions) {
    this.#port = receiverPort(receiver)
    this.#maxBodyBytes = requireBodyLimit('maxBodyBytes', options.maxBodyBytes ?? this.#port.maxBytes)
    this.#acceptUnbound = options.acceptUnbound === true
  }

  verify(request: IncomingRequest): MaybePromise<RequestResult> {
    const { method, envelope: header } = request
    if (typeof header !== 'string')
      return this.#port.refuse(new Fault('missing_signature', `The request has no ${REQUEST_HEADER} header`))
    // A misleading header gains nothing: the pipeline takes no reserved capability as a plain message.
    const bound = !this.#acceptUnbound || header.includes(`"${REQUEST_CAPABILITY}"`)
    const received = receiveContent(this.#port, header, {
      capability: bound ? REQUEST_CAPABILITY : undefined,
      checkHead: (envelope) =>
        !bound || hasHead(envelope, requestHead(method, request.target, request.contentType))
          ? undefined
          : mismatch('method, path, query or content type'),
      readBody: () => request.readBody(this.#maxBodyBytes),
    })
    return andThen(received, (result) => {
      if (!result.ok) return result
      const { envelope, body } = result
      return { ok: true, envelope, body, sender: envelope.header.sender, method, bound }
    })
  }
}

/** Gives a signed copy, good for one delivery. It follows no redirect, which would pass its signature on. */
export async function signRequest(
  sender: Sender,
  request: Request,
  options: SignRequestOptions,
): Promise<Request> {
  const port = senderPort(sender)
  const recipient = requireId('recipient', options?.recipient)
  const { method, url } = requireRequest(request)
  const headers = new Headers(request.headers)
  const content = requestHead(method, targetOf(withoutFragment(url)), headers.get('content-type'))
  const body = new Uint8Array(await cloneUnread(request).arrayBuffer())
  const { ttlMs } = options
  headers.set(
    REQUEST_HEADER,
    await signContent(
      port,
      { intent: 'TASK', capability: REQUEST_CAPABILITY, content, recipient, ttlMs },
      body,
    ),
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
  const url = withoutFragment(requireRequest(request).url)
  return new RequestVerifier(receiver, options).verify(describeRequest(request, url))
}
