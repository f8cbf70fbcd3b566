// What every middleware shares: its options, and the mark that it leaves on a request.
import type { Receiver, Rejection, Sender } from '../../binding/index.js'
import { refusalAnswer, toResponse } from '../../internal/http/answer.js'
import { optionChecker } from '../../internal/option-names.js'
import { type ErrorHook, invalidArgument } from '../../internal/options.js'
import { requireOneParty } from './content.js'
import {
  RequestVerifier,
  VERIFY_OPTIONS,
  type VerifiedRequest,
  type VerifyRequestOptions,
} from './request.js'
import { RESPONSE_OPTIONS, type ResponseOptions, ResponseSigner } from './response-signer.js'

export interface MiddlewareOptions extends VerifyRequestOptions, ResponseOptions {
  receiver: Receiver
  /** Signs responses. Required unless `signResponses` is false. */
  sender?: Sender
  signResponses?: boolean
}

export interface NodeMiddlewareOptions extends MiddlewareOptions {
  /** Gets the error when a response could not be signed. Default: `console.error`. */
  onError?: ErrorHook
}

const checkOptions = /* @__PURE__ */ optionChecker<NodeMiddlewareOptions>({
  ...VERIFY_OPTIONS,
  ...RESPONSE_OPTIONS,
  receiver: ['keyRegistry'],
  sender: [],
  signResponses: [],
  onError: [],
})

const MARK = Symbol.for('sealwire.http.mark')

interface Marked {
  /** One member for both, because adding a member to an Express request is slow. */
  [MARK]?: { verified: VerifiedRequest; guard: Guard }
  raw?: Marked
}

export class Guard {
  readonly requests: RequestVerifier
  readonly responses: ResponseSigner | undefined

  constructor(options: MiddlewareOptions) {
    checkOptions(options)
    this.requests = new RequestVerifier(options?.receiver, options)
    if (options.signResponses === false) return
    if (!options.sender) throw invalidArgument('Pass a sender to sign responses, or set signResponses: false')
    requireOneParty(options.sender, options.receiver)
    this.responses = new ResponseSigner(options.sender, options)
  }

  mark(request: object, verified: VerifiedRequest): void {
    const marked: Marked = request
    marked[MARK] = { verified, guard: this }
  }

  /** A request that meets the same middleware on a second route is not a replay. */
  hasPassed(request: object): boolean {
    return (request as Marked)[MARK]?.guard === this
  }
}

/**
 * Who sent a request, and its raw body. Takes Express's, Fastify's or Node's request, or Hono's context.
 * Throws if no middleware accepted it, so that a route left unprotected fails closed.
 */
export function verifiedRequest(request: object): VerifiedRequest {
  const marked: Marked | undefined = request
  const mark = marked?.[MARK] ?? marked?.raw?.[MARK]
  if (mark) return mark.verified
  throw invalidArgument("The request was not verified: mount Sealwire's middleware before this handler")
}

/** What the middleware answers to a refused request: 401, 403 (policy), 409 (`possibly_replayed`), 413, or 503 when it may be sent again. */
export function refusalResponse(rejection: Rejection): Response {
  return toResponse(refusalAnswer(rejection))
}
