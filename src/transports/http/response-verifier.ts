import { httpResponseBinding } from '../../binding/built-in.js'
import {
  type Envelope,
  type Receiver,
  type Rejection,
  receiverSettings,
  refuse,
} from '../../binding/index.js'
import { type Bytes, NO_BYTES } from '../../internal/bytes.js'
import { Fault, mismatch, tooLarge } from '../../internal/fault.js'
import { peekBody } from '../../internal/http/body.js'
import { optionChecker } from '../../internal/option-names.js'
import { invalidArgument } from '../../internal/options.js'
import { decode, decoders } from './codings.js'
import {
  type BodyFacts,
  OFFER,
  REQUEST_HEADER,
  RESPONSE_HEADER,
  STREAMED,
  type VerifiedBody,
  checkDigest,
  offersOf,
  readBodyFacts,
  responsePrefix,
  signedForAnother,
} from './content.js'
import { RecordReader, boundedStream } from './incoming-stream.js'
import { requireRequest } from './request-signer.js'
import {
  RESPONSE_OPTIONS,
  type ResponseLimits,
  type ResponseOptions,
  responseLimits,
} from './response-signer.js'
import { changedResponse } from './web-response.js'

export type ResponseResult = VerifiedBody | Rejection

export interface CheckedResponse extends VerifiedBody {
  facts: BodyFacts
}

const checkOptions = /* @__PURE__ */ optionChecker(RESPONSE_OPTIONS)

async function readFacts(
  receiver: Receiver,
  { status, headers }: Response,
  { header, body }: Envelope,
  asked: Envelope,
): Promise<BodyFacts | Fault> {
  if (header.sender !== asked.header.recipient)
    return mismatch('The response is not from the recipient that was asked')
  const isVersion2 = body.content.startsWith(`${OFFER.version2} `)
  const head = { status, requestNonce: asked.header.nonce, location: headers.get('location') }
  const prefix = await responsePrefix(receiverSettings(receiver).crypto, isVersion2, head)
  const isAnswer = body.correlationId === asked.header.messageId && body.content.startsWith(prefix)
  const facts = isAnswer && readBodyFacts(isVersion2, body.content.slice(prefix.length))
  return facts || signedForAnother('request, status or location')
}

function streamFault({ length, coding }: BodyFacts, asked: Envelope, maxBytes: number): Fault | undefined {
  if (!offersOf(asked).includes(OFFER.stream) || (coding && !decoders().has(coding)))
    return mismatch('The response is a stream that the request did not offer to read')
  return Number(length) > maxBytes ? tooLarge(maxBytes) : undefined
}

/** `signature` is the value of the request's header. A whole body is read and checked, and a stream is left unread. */
export async function checkResponse(
  receiver: Receiver,
  response: Response,
  signature: string,
  { wholeBytes, streamBytes }: ResponseLimits,
): Promise<CheckedResponse | Rejection> {
  const header = response.headers.get(RESPONSE_HEADER)
  if (header === null)
    return refuse(receiver, new Fault('missing_signature', `The response has no ${RESPONSE_HEADER} header`))
  const asked = JSON.parse(signature) as Envelope
  let facts!: BodyFacts | Fault
  let body: Bytes | Fault = NO_BYTES
  async function check(envelope: Envelope): Promise<true | Fault> {
    facts = await readFacts(receiver, response, envelope, asked)
    if (facts instanceof Fault) return facts
    if (facts.digest === STREAMED) return streamFault(facts, asked, streamBytes) ?? true
    body = await checkDigest(receiver, await peekBody(response, wholeBytes), facts.digest)
    return body instanceof Fault ? body : true
  }
  const result = await httpResponseBinding.receive(receiver, header, { check })
  return result.ok ? { ok: true, envelope: result.envelope, body, facts: facts as BodyFacts } : result
}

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
  options: ResponseOptions = {},
): Promise<ResponseResult> {
  checkOptions(options)
  receiverSettings(receiver)
  const signature = requireRequest(request).headers.get(REQUEST_HEADER)
  if (!signature) throw invalidArgument('request must be the one that signRequest() returned')
  const result = await checkResponse(receiver, response, signature, responseLimits(options))
  if (!result.ok) return result
  // That request came from a signed fetch, which alone can read a stream.
  if (result.facts.digest === STREAMED)
    return refuse(receiver, mismatch('Only createSignedFetch can read a stream'))
  return { ok: true, envelope: result.envelope, body: result.body }
}
