import { httpRequestBinding } from '../../binding/built-in.js'
import {
  type Envelope,
  type Receiver,
  type Rejection,
  receiverSettings,
  refuse,
  unbound,
} from '../../binding/index.js'
import { type Bytes, NO_BYTES } from '../../internal/bytes.js'
import { Fault, tooLarge } from '../../internal/fault.js'
import { bodyConsumed, peekBody, requireBodyLimit } from '../../internal/http/body.js'
import { type OptionNames, optionChecker } from '../../internal/option-names.js'
import { invalidArgument, requireBoolean, requireId } from '../../internal/options.js'
import {
  REQUEST_HEADER,
  STREAMED,
  type VerifiedBody,
  checkDigest,
  readRequestContent,
  signedForAnother,
} from './content.js'
import { requireRequest } from './request-signer.js'
import { isSameTarget, requireBasePath, targetOf, withoutBasePath, withoutFragment } from './target.js'

export interface VerifyRequestOptions {
  /** Default: the receiver's `maxBytes`. A streamed upload has no limit unless you set this. */
  maxBodyBytes?: number
  /** Also accepts 7h3 peers, whose signature covers neither the method, nor the URL, nor the body. */
  acceptUnbound?: boolean
  /** The prefix that a proxy strips from the path, such as `/api`. */
  basePath?: string
  /** Refuses every other sender as `policy_denied`. Default: any sender whose key the receiver has. */
  allowedSenders?: readonly string[]
}

export interface VerifiedRequest extends VerifiedBody {
  /** Who signed the request. */
  sender: string
  /** As it was signed. */
  method: string
  /** The path and query as they were signed, without `basePath`. */
  target: string
  /** False for a 7h3 peer's request, of which only the envelope is authentic. */
  bound: boolean
  /** True for a HEAD that a proxy turned into a GET. */
  arrivedAsGet: boolean
  /** True for a streamed upload. Read it from the request: `body` throws. */
  streamed: boolean
}

export type RequestResult = VerifiedRequest | Rejection

/** A request as any server presents it. */
export interface IncomingRequest {
  method: string
  /** The path and query, as the router sees them. */
  target: string
  header(name: string): unknown
  readBody(maxBytes: number): Promise<Bytes | Fault>
}

type Checked = Pick<VerifiedRequest, 'method' | 'target' | 'body' | 'streamed'>

export const VERIFY_OPTIONS: OptionNames<VerifyRequestOptions> = {
  maxBodyBytes: ['maxBytes', 'bodyLimit', 'limit'],
  acceptUnbound: ['allowUnbound'],
  basePath: ['prefix', 'baseUrl', 'pathPrefix'],
  allowedSenders: ['senders', 'allowSenders', 'allow', 'peers'],
}
const checkOptions = /* @__PURE__ */ optionChecker(VERIFY_OPTIONS)

const NOT_ALLOWED = /* @__PURE__ */ new Fault('policy_denied', 'The sender is not among allowedSenders')
const NO_UPLOADS = /* @__PURE__ */ new Fault(
  'too_large',
  'The body is streamed, which needs streamUploads: true on the server too',
)

export function describeRequest(request: Request, url: string): IncomingRequest {
  return {
    method: request.method,
    target: targetOf(url),
    header: (name) => request.headers.get(name),
    readBody: (maxBytes) => peekBody(request, maxBytes),
  }
}

function requireSenders(senders: unknown): Set<string> {
  if (Array.isArray(senders)) return new Set(senders.map((id) => requireId('Each of allowedSenders', id)))
  throw invalidArgument("allowedSenders must be a list of ids, such as ['shop']")
}

const STREAMED_BODY = {
  enumerable: false,
  get(): never {
    throw bodyConsumed('the upload is streamed, so read it from the request')
  },
}

export class RequestVerifier {
  readonly receiver: Receiver
  readonly maxUploadBytes: number
  readonly #maxBodyBytes: number
  readonly #acceptsUnbound: boolean
  readonly #streamsUploads: boolean
  readonly #basePath: string
  readonly #senders: Set<string> | undefined

  constructor(receiver: Receiver, options: VerifyRequestOptions, streamUploads: unknown = false) {
    const { maxBytes } = receiverSettings(receiver)
    const { maxBodyBytes, allowedSenders } = options
    this.receiver = receiver
    this.#maxBodyBytes = requireBodyLimit('maxBodyBytes', maxBodyBytes ?? maxBytes)
    this.maxUploadBytes = maxBodyBytes ?? Infinity
    this.#acceptsUnbound = options.acceptUnbound === true
    this.#streamsUploads = requireBoolean('streamUploads', streamUploads)
    this.#basePath = requireBasePath(options.basePath)
    this.#senders = allowedSenders === undefined ? undefined : requireSenders(allowedSenders)
  }

  /** The body is read only after the signature and the rest of the request have passed. */
  async verify(request: IncomingRequest): Promise<RequestResult> {
    const header = request.header(REQUEST_HEADER)
    if (typeof header !== 'string')
      return refuse(
        this.receiver,
        new Fault('missing_signature', `The request has no ${REQUEST_HEADER} header`),
      )
    // A misleading header gains nothing: `unbound` refuses every message that was signed for a binding.
    const bound = !this.#acceptsUnbound || header.includes(`"${httpRequestBinding.capability}"`)
    let checked!: Checked | Fault
    const check = async (envelope: Envelope): Promise<true | Fault> => {
      checked = await (bound ? this.#checkBound(request, envelope) : this.#checkUnbound(request, envelope))
      return checked instanceof Fault ? checked : true
    }
    const result = await (bound ? httpRequestBinding : unbound).receive(this.receiver, header, { check })
    if (!result.ok) return result
    const { envelope } = result
    const { method, target, body, streamed } = checked as Checked
    const { sender } = envelope.header
    const arrivedAsGet = method !== request.method
    const verified = {
      ok: true,
      envelope,
      body,
      sender,
      method,
      target,
      bound,
      arrivedAsGet,
      streamed,
    } as const
    return streamed ? Object.defineProperty(verified, 'body', STREAMED_BODY) : verified
  }

  /** Applies these options to a request that the same receiver has accepted under others. */
  recheck(verified: VerifiedRequest): Rejection | undefined {
    const fault = this.#senderFault(verified.envelope) ?? this.#recheckBody(verified)
    return fault && refuse(this.receiver, fault)
  }

  #recheckBody(verified: VerifiedRequest): Fault | undefined {
    if (!verified.bound && !this.#acceptsUnbound)
      return new Fault('wrong_capability', 'The signature does not cover the request')
    if (verified.streamed) return this.#streamsUploads ? undefined : NO_UPLOADS
    return verified.body.length > this.#maxBodyBytes ? tooLarge(this.#maxBodyBytes) : undefined
  }

  #senderFault({ header }: Envelope): Fault | undefined {
    return this.#senders?.has(header.sender) === false ? NOT_ALLOWED : undefined
  }

  async #checkUnbound(request: IncomingRequest, envelope: Envelope): Promise<Checked | Fault> {
    const { method, target } = request
    const body = this.#senderFault(envelope) ?? (await request.readBody(this.#maxBodyBytes))
    return body instanceof Fault ? body : { method, target, body, streamed: false }
  }

  async #checkBound(request: IncomingRequest, envelope: Envelope): Promise<Checked | Fault> {
    const signed = readRequestContent(envelope.body.content)
    const target = signed && withoutBasePath(signed.target, this.#basePath)
    if (!signed || !target || !isSameTarget(target, request.target)) return signedForAnother('path or query')
    const { method, contentType, digest } = signed
    // A cache asks for the body too, in order to store it.
    if (method !== request.method && !(method === 'HEAD' && request.method === 'GET'))
      return signedForAnother('method')
    if (contentType !== (request.header('content-type') ?? '')) return signedForAnother('content type')
    const streamed = digest === STREAMED
    const fault = this.#senderFault(envelope) ?? (streamed && !this.#streamsUploads ? NO_UPLOADS : undefined)
    if (fault) return fault
    const body = streamed
      ? NO_BYTES
      : await checkDigest(this.receiver, await request.readBody(this.#maxBodyBytes), digest)
    return body instanceof Fault ? body : { method, target, body, streamed }
  }
}

/** Checks a request and uses up its signature. The request's body can still be read afterwards. */
export async function verifyRequest(
  receiver: Receiver,
  request: Request,
  options: VerifyRequestOptions = {},
): Promise<RequestResult> {
  checkOptions(options)
  const url = withoutFragment(requireRequest(request).url)
  return new RequestVerifier(receiver, options).verify(describeRequest(request, url))
}
