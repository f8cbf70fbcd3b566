// Prepares a `Response` for sending.
import type { Sender } from '../../binding/index.js'
import { bodyConsumed } from '../../internal/http/body.js'
import { optionChecker } from '../../internal/option-names.js'
import { invalidArgument } from '../../internal/options.js'
import { discard } from '../../internal/read-stream.js'
import { fillPipe } from './body-pipe.js'
import { type HeaderChanges, keepFromCaches } from './caching.js'
import { toWebStream } from './outgoing-stream.js'
import {
  RESPONSE_OPTIONS,
  type ResponseOptions,
  ResponseSigner,
  type SigningTerms,
  signingTerms,
} from './response-signer.js'
import { isWorkers } from '../../internal/runtime.js'
import { ACCEPTED_BY, type VerifiedRequest } from './verified-request.js'

const checkOptions = /* @__PURE__ */ optionChecker(RESPONSE_OPTIONS)

/** A copy with another body and changed headers. */
export function changedResponse(response: Response, body: BodyInit | null, changes: HeaderChanges): Response {
  const { status, statusText, headers } = response
  // Workers keep more in a response than it shows. The `Response` that Hono installs on Node would share its headers.
  const changed = new Response(
    body,
    isWorkers() ? response : { status, statusText, headers: new Headers(headers) },
  )
  for (const [name, value] of Object.entries(changes)) {
    if (value === null) changed.headers.delete(name)
    else changed.headers.set(name, value)
  }
  return changed
}

export async function signedResponse(
  terms: SigningTerms,
  response: Response,
  request: VerifiedRequest,
): Promise<Response> {
  const { status, headers, body: written } = response
  const signer = new ResponseSigner(terms, request, { status, headers, isEncodedLater: isWorkers() })
  const { pipe, hasBody } = signer
  if (hasBody && response.bodyUsed) throw bodyConsumed('sign the response first')
  if (!hasBody) discard(written)
  else if (written) void fillPipe(pipe, written)
  else pipe.end()
  try {
    const { changes, body } = await signer.sign()
    if (!hasBody || !written) return changedResponse(response, null, changes)
    return changedResponse(response, typeof body === 'function' ? toWebStream(pipe, body) : body, changes)
  } catch (error) {
    pipe.cancel(error)
    throw error
  }
}

export function unsignedResponse(response: Response, { arrivedAsGet }: VerifiedRequest): Response {
  // A server recognises a WebSocket's upgrade by the very object.
  if (response.status === 101) return response
  const changes = keepFromCaches(response.headers, false)
  if (!arrivedAsGet) return changedResponse(response, response.body, changes)
  discard(response.body)
  return changedResponse(response, null, { ...changes, 'content-length': null })
}

/** Signs a response as the answer to one request that `verifyRequest` accepted, and gives the response to send. */
export async function signResponse(
  sender: Sender,
  response: Response,
  request: VerifiedRequest,
  options: ResponseOptions = {},
): Promise<Response> {
  checkOptions(options)
  if (request?.ok !== true) throw invalidArgument('request must be an accepted result of verifyRequest()')
  const terms = signingTerms(sender, options)
  return request[ACCEPTED_BY].responder
    ? signedResponse(terms, response, request)
    : unsignedResponse(response, request)
}
