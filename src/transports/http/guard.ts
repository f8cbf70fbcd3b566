// What every middleware shares: its options, and the mark that it leaves on a request.
import type { Receiver, Sender } from '../../binding/index.js'
import { SealwireError } from '../../errors.js'
import { type Answer, refusalAnswer } from '../../internal/http/answer.js'
import { discardRest } from '../../internal/http/linger.js'
import { optionChecker } from '../../internal/option-names.js'
import { type ErrorHook, invalidArgument } from '../../internal/options.js'
import type { ChunkReader } from '../../internal/read-stream.js'
import { requireOneParty } from './content.js'
import { RecordReader, boundedStream } from './incoming-stream.js'
import { RequestVerifier, VERIFY_OPTIONS, type VerifyRequestOptions } from './request-verifier.js'
import { RESPONSE_OPTIONS, type ResponseOptions, type SigningTerms, signingTerms } from './response-signer.js'
import type { IncomingRequest } from './scheme.js'
import { ACCEPTED_BY, type RequestResult, type VerifiedRequest } from './verified-request.js'

/** What every HTTP middleware takes. */
export interface MiddlewareOptions extends VerifyRequestOptions, ResponseOptions {
  /** Verifies requests. Its keys say who may call. */
  receiver: Receiver
  /** Signs responses. Required unless `signResponses` is false. */
  sender?: Sender
  /** Whether responses are signed. Default `true`. */
  signResponses?: boolean
  /**
   * Lets a client stream its body. The handler then starts at once, and reads verified bytes from the request.
   * Default `false`.
   */
  streamUploads?: boolean
}

/** What the middlewares for Express, Fastify and `node:http` take. */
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
  streamUploads: [],
  onError: [],
})

const MARK = Symbol.for('sealwire.http.mark')

export interface Mark {
  verified: VerifiedRequest
  receiver: Receiver
  /** Whether some middleware will sign the response. */
  isSigned: boolean
}

interface Marked {
  /** One member for all, because adding a member to an Express request is slow. */
  [MARK]?: Mark
  raw?: Marked
}

export function markOf(request: object): Mark | undefined {
  const marked: Marked | undefined = request
  return marked?.[MARK] ?? marked?.raw?.[MARK]
}

/** Why a streamed upload was given up, as an answer. Send it at once, and end it after `discarded`. */
export interface UploadFailure {
  error: unknown
  answer: Answer
  discarded: Promise<void>
}

export class Guard {
  readonly #requests: RequestVerifier
  readonly #terms: SigningTerms | undefined

  constructor(options: MiddlewareOptions) {
    checkOptions(options)
    this.#requests = new RequestVerifier(options?.receiver, options, options?.streamUploads)
    if (options.signResponses === false || !this.#requests.signsResponses) return
    if (!options.sender) throw invalidArgument('Pass a sender to sign responses, or set signResponses: false')
    requireOneParty(options.sender, options.receiver)
    this.#terms = signingTerms(options.sender, options)
  }

  /** A request that meets a second middleware with the same receiver is not a replay. */
  verify(request: IncomingRequest, earlier: Mark | undefined): Promise<RequestResult> {
    const requests = this.#requests
    return earlier?.receiver === requests.receiver
      ? requests.recheck(request, earlier.verified)
      : requests.verify(request)
  }

  /** Gives nothing if this middleware or the request's scheme does not sign, or an earlier middleware does. */
  signingTerms(verified: VerifiedRequest, earlier: Mark | undefined): SigningTerms | undefined {
    return earlier?.isSigned || !verified[ACCEPTED_BY].responder ? undefined : this.#terms
  }

  mark(request: object, verified: VerifiedRequest, earlier: Mark | undefined): void {
    const marked: Marked = request
    const isSigned = !!(earlier?.isSigned || this.signingTerms(verified, earlier))
    marked[MARK] = { verified, receiver: this.#requests.receiver, isSigned }
  }

  /** The verified bytes of a streamed upload. */
  openUpload(
    { envelope }: VerifiedRequest,
    source: ChunkReader,
    onFailure: (failure: UploadFailure) => void,
  ): ReadableStream<Uint8Array> {
    const { receiver, maxUploadBytes } = this.#requests
    let discarded!: Promise<void>
    const lingering = { read: () => source.read(), cancel: () => (discarded = discardRest(source)) }
    return boundedStream(new RecordReader(receiver, envelope.header, lingering), {
      maxBytes: maxUploadBytes,
      onFailure(error) {
        const code = error instanceof SealwireError && error.code === 'too_large' ? error.code : 'malformed'
        onFailure({ error, answer: refusalAnswer({ code, retryable: false }), discarded })
      },
    })
  }
}

/**
 * Tells a handler who sent its request, and gives the raw body. It takes the request that the handler was given, or
 * Hono's context. It throws if no middleware accepted the request, so that a route left unprotected fails closed.
 */
export function verifiedRequest(request: object): VerifiedRequest {
  const mark = markOf(request)
  if (mark) return mark.verified
  throw invalidArgument("The request was not verified: mount Sealwire's middleware before this handler")
}
