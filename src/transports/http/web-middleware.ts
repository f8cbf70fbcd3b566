// The middlewares that work on `Request` and `Response`, on any runtime.
import { refuseMoreOptions } from '../../internal/option-names.js'
import { toResponse } from '../../internal/http/answer.js'
import { retain } from '../../internal/http/body.js'
import { earlyResponse, lingeringResponse } from '../../internal/http/linger.js'
import { requireFunction } from '../../internal/options.js'
import { discard } from '../../internal/read-stream.js'
import { Guard, type Mark, type MiddlewareOptions, type UploadFailure, markOf } from './guard.js'
import { describeRequest, mayHaveBody, requireRequest } from './messages.js'
import { responseForNextError } from './next-errors.js'
import { usableCodings } from './response-signer.js'
import { originOf, targetOf } from './target.js'
import { type RequestRejection, type VerifiedRequest, refusalOf } from './verified-request.js'
import { signedResponse, unsignedResponse } from './web-response.js'

/** The part of Hono's context that `honoMiddleware` uses. */
export interface HonoContext {
  req: { raw: Request }
  env?: unknown
  finalized: boolean
  get res(): Response
  set res(response: Response | undefined)
}

/** @inline */
export type HonoMiddleware = (
  context: HonoContext,
  next: () => Promise<void>,
) => Promise<Response | undefined>

/**
 * Makes the answer that a middleware gives to a refused request: 401, 403 (policy or grant), 409
 * (`possibly_replayed`), 413, 429 (`nonce_required`), or 503 when it may be sent again. Pass the request too, so that
 * the answer reaches a client that is still uploading.
 */
export function refusalResponse(rejection: RequestRejection, request?: Request): Response {
  const answer = refusalOf(rejection)
  return request instanceof Request ? earlyResponse(answer, request) : toResponse(answer)
}

/** What an application is given in place of the request that arrived. */
interface Handover {
  verified: VerifiedRequest
  acceptEncoding: string | null
  upload: ReadableStream<Uint8Array> | undefined
}

const changesNothing = (request: Request, { verified, acceptEncoding, upload }: Handover): boolean =>
  !upload &&
  !verified.arrivedAsGet &&
  verified.target === targetOf(request.url) &&
  acceptEncoding === request.headers.get('accept-encoding')

/** A copy of the request as it was signed. It is of the same class, since Next.js has its own. */
function asSigned(request: Request, { verified, acceptEncoding, upload }: Handover): Request {
  const { method, target } = verified
  const headers = new Headers(request.headers)
  if (acceptEncoding) headers.set('accept-encoding', acceptEncoding)
  if (upload) headers.delete('content-length')
  const { url, signal, cf } = request as Request & { cf?: unknown }
  const body =
    request.body && mayHaveBody(method)
      ? (upload ?? (verified.streamed ? request.body : verified.body))
      : null
  const init = { method, headers, body, signal, cf, duplex: 'half', redirect: request.redirect }
  const copy = new (request.constructor as typeof Request)(originOf(url) + target, init)
  // The signal reaches the copy through the original.
  retain(copy, request)
  return copy
}

/** Hono's Node server passes on Node's request, which still has the target as it was sent. */
function rawTargetIn(env: unknown, target: string): string | undefined {
  const raw = (env as { incoming?: { url?: unknown } } | undefined)?.incoming?.url
  if (typeof raw !== 'string' || raw === target || !raw.startsWith('/')) return undefined
  return targetOf(new URL(`http://host${raw}`).href) === target ? raw : undefined
}

/** `handle` gives nothing if the application has no answer. */
async function serve(
  guard: Guard,
  received: Request,
  env: unknown,
  earlier: Mark | undefined,
  handle: (handover: Handover) => Promise<Response | undefined>,
): Promise<Response | undefined> {
  const incoming = describeRequest(received, received.url, true)
  incoming.rawTarget = rawTargetIn(env, incoming.target)
  const verified = await guard.verify(incoming, earlier)
  if (!verified.ok) return earlyResponse(refusalOf(verified), received)
  const terms = guard.signingTerms(verified, earlier)
  let failure: UploadFailure | undefined
  const upload =
    verified.streamed && verified !== earlier?.verified
      ? guard.openUpload(
          verified,
          (received.body ?? new Blob().stream()).getReader(),
          (given) => (failure = given),
        )
      : undefined
  const accepted = received.headers.get('accept-encoding')
  const acceptEncoding = accepted && terms ? usableCodings(verified, accepted) : accepted
  const response = await handle({ verified, acceptEncoding, upload }).catch((error: Error) =>
    failure ? undefined : Promise.reject(error),
  )
  if (failure) {
    discard(response?.body ?? null)
    return lingeringResponse(failure.answer, failure.discarded)
  }
  if (!response) return undefined
  if (terms) return signedResponse(terms, response, verified)
  return earlier ? response : unsignedResponse(response, verified)
}

/**
 * Wraps a function from `Request` to `Response`, such as a Next.js route or a Worker's `fetch`. It then sees only
 * verified requests, and has its responses signed.
 *
 * @example
 * ```ts
 * import { fetchHandler, verifiedRequest } from 'sealwire/http'
 *
 * export const POST = fetchHandler({ receiver, sender }, (request) =>
 *   Response.json({ from: verifiedRequest(request).sender }),
 * )
 * ```
 */
export function fetchHandler<In extends Request, Rest extends unknown[]>(
  options: MiddlewareOptions,
  handler: (request: In, ...rest: Rest) => Response | Promise<Response>,
): (request: In, ...rest: Rest) => Promise<Response> {
  const guard = new Guard(options)
  requireFunction('handler', handler)
  return async (received, ...rest) => {
    const earlier = markOf(requireRequest(received))
    async function handle(handover: Handover): Promise<Response> {
      // Always a copy: with a mark on it, the original would pass a second time.
      const request = asSigned(received, handover)
      guard.mark(request, handover.verified, earlier)
      try {
        return await handler(request as In, ...rest)
      } catch (error) {
        return responseForNextError(error)
      }
    }
    return (await serve(guard, received, rest[0], earlier, handle))!
  }
}

/** Hono copies the headers of a response to the one that replaces it, unless it is taken away first. */
function replaceResponse(context: HonoContext, response: Response | undefined): void {
  context.res = undefined
  context.res = response
}

/**
 * Verifies requests and signs responses in a Hono app, on any runtime.
 *
 * @example
 * ```ts
 * import { Hono } from 'hono'
 * import { honoMiddleware, verifiedRequest } from 'sealwire/http'
 *
 * const app = new Hono()
 * app.use(honoMiddleware({ receiver, sender }))
 * app.post('/orders', (c) => c.json({ from: verifiedRequest(c).sender }))
 * ```
 */
export function honoMiddleware(options: MiddlewareOptions, extra?: never): HonoMiddleware {
  refuseMoreOptions(extra)
  const guard = new Guard(options)
  return async (context, next) => {
    const earlier = markOf(context) ?? markOf(context.req)
    let hasAnswered = false
    const { raw } = context.req
    const response = await serve(guard, raw, context.env, earlier, async (handover) => {
      if (!changesNothing(raw, handover)) context.req.raw = asSigned(raw, handover)
      guard.mark(context, handover.verified, earlier)
      await next()
      hasAnswered = context.finalized
      if (!hasAnswered) return undefined
      const answer = context.res
      // Hono would copy the handler's headers to its error page, if signing fails.
      replaceResponse(context, new Response())
      return answer
    })
    if (!hasAnswered) return response
    replaceResponse(context, response)
    return undefined
  }
}
