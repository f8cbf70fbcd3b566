import { type Receiver, type Rejection, refuse, refuseEncryption } from '../../binding/index.js'
import { mismatch } from '../../internal/fault.js'
import { optionChecker } from '../../internal/option-names.js'
import { invalidArgument } from '../../internal/options.js'
import { decode } from './codings.js'
import { STREAMED, type VerifiedBody } from './content.js'
import { signingScheme } from './envelope-scheme.js'
import { RecordReader, boundedStream } from './incoming-stream.js'
import { outgoing, requireRequest } from './messages.js'
import { signingOptionsOf } from './request-signer.js'
import { RESPONSE_OPTIONS, type ResponseOptions, responseLimits } from './response-signer.js'
import type { CheckedResponse, Scheme } from './scheme.js'
import { changedResponse } from './web-response.js'

/** The verdict of `verifyResponse`. Test `ok` to tell which. */
export type ResponseResult = VerifiedBody | Rejection

/** What `verifyResponse` takes. */
export interface VerifyResponseOptions extends ResponseOptions {
  /** Default: the one that `signRequest` was given for this request. */
  scheme?: Scheme
  /** Who must have signed an RFC 9421 response. Default: as `signRequest` was told, or else any trusted sender. */
  recipient?: string
}

const checkOptions = /* @__PURE__ */ optionChecker<VerifyResponseOptions>({
  ...RESPONSE_OPTIONS,
  scheme: [],
  recipient: ['peer', 'from'],
})

/** The response as its handler made it. A stream is verified as it is read. */
export function openResponse(
  receiver: Receiver,
  response: Response,
  { envelope, facts }: CheckedResponse,
  { maxBytes, signal }: { maxBytes: number; signal?: AbortSignal | undefined },
): Response {
  const { length, coding, digest } = facts
  if (digest !== STREAMED)
    return length ? changedResponse(response, null, { 'content-length': length }) : response
  const source = (response.body ?? new Blob().stream()).getReader()
  const records = new RecordReader(receiver, envelope.header, source, signal)
  const bytes = coding ? decode(boundedStream(records), [coding]).getReader() : records
  const body = boundedStream(bytes, { maxBytes, length: length ? Number(length) : undefined })
  return changedResponse(response, body, {
    'content-length': length || null,
    ...(coding && { 'content-encoding': coding }),
  })
}

/** Checks that a response answers this signed request, and comes from its recipient. Its body can still be read. */
export async function verifyResponse(
  receiver: Receiver,
  response: Response,
  request: Request,
  options: VerifyResponseOptions = {},
): Promise<ResponseResult> {
  // A server's options may be passed as they are.
  const { schemes, ...own } = options as VerifyResponseOptions & { schemes?: Scheme[] }
  checkOptions(typeof options === 'object' ? own : options)
  refuseEncryption('HTTP', { receiver })
  const { method, url, headers } = requireRequest(request)
  const signedWith = signingOptionsOf(request)
  const scheme = signingScheme(
    options.scheme ?? signedWith?.scheme ?? (signedWith ? undefined : schemes?.[0]),
  )
  if (!scheme.checkResponse) throw invalidArgument(`The scheme ${scheme.name} has no signed responses`)
  const task = {
    request: outgoing(method, url, headers),
    recipient: options.recipient ?? signedWith?.recipient,
  }
  const result = await scheme.checkResponse(receiver, response, { ...task, ...responseLimits(options) })
  if (!result.ok) return result
  // That request came from a signed fetch, which alone can read a stream.
  if (result.facts.digest === STREAMED)
    return refuse(receiver, mismatch('Only createSignedFetch can read a stream'))
  return { ok: true, envelope: result.envelope, body: result.body }
}
