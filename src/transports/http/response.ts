import { httpResponseBinding } from '../../binding/built-in.js'
import {
  type Envelope,
  type EnvelopeHeader,
  type Receiver,
  type Rejection,
  type Sender,
  receiverSettings,
  refuse,
} from '../../binding/index.js'
import { type Bytes, NO_BYTES } from '../../internal/bytes.js'
import { Fault, mismatch } from '../../internal/fault.js'
import { bodyConsumed, discard, peekBody } from '../../internal/http/body.js'
import { optionChecker } from '../../internal/option-names.js'
import { invalidArgument } from '../../internal/options.js'
import { readAtMost } from '../../internal/read-stream.js'
import {
  REQUEST_HEADER,
  RESPONSE_HEADER,
  type VerifiedBody,
  hasHead,
  receiveContent,
  responseHead,
  signedForAnother,
} from './content.js'
import { type VerifiedRequest, requireRequest } from './request.js'
import {
  RESPONSE_OPTIONS,
  type ResponseOptions,
  ResponseSigner,
  carriesBody,
  refuseEventStream,
  responseLimit,
} from './response-signer.js'

export type ResponseResult = VerifiedBody | Rejection

const checkOptions = /* @__PURE__ */ optionChecker(RESPONSE_OPTIONS)

function decompress(body: Bytes, coding: string): AsyncIterable<Uint8Array> {
  const format = (coding === 'br' ? 'brotli' : coding) as CompressionFormat
  return new Blob([body]).stream().pipeThrough(new DecompressionStream(format))
}

async function takeBody(response: Response, signer: ResponseSigner): Promise<Bytes> {
  if (response.bodyUsed) throw bodyConsumed('sign the response first')
  try {
    refuseEventStream(response.headers.get('content-type'))
  } catch (error) {
    discard(response.body)
    throw error
  }
  const body = await readAtMost(response.body, signer.maxBytes)
  if (body) return body
  throw signer.tooLarge()
}

export async function signWith(
  signer: ResponseSigner,
  response: Response,
  request: VerifiedRequest,
): Promise<Response> {
  const { status } = response
  const body = response.body && carriesBody(request.method, status) ? await takeBody(response, signer) : null
  const signed = new Response(body ?? response.body, response)
  const { headers } = signed
  const header = (name: string): string | null => headers.get(name)
  headers.set(
    RESPONSE_HEADER,
    await signer.sign({ status, body: body ?? NO_BYTES, header, decompress }, request),
  )
  if (!headers.has('cache-control')) headers.set('cache-control', 'no-store')
  return signed
}

/** Reads a response and gives it back signed, as the answer to one request that `verifyRequest` accepted. */
export async function signResponse(
  sender: Sender,
  response: Response,
  request: VerifiedRequest,
  options: ResponseOptions = {},
): Promise<Response> {
  checkOptions(options)
  if (request?.ok !== true) throw invalidArgument('request must be an accepted result of verifyRequest()')
  return signWith(new ResponseSigner(sender, options), response, request)
}

function signedHeaderOf(request: Request): EnvelopeHeader {
  const envelope = requireRequest(request).headers.get(REQUEST_HEADER)
  if (!envelope) throw invalidArgument('request must be the one that signRequest() returned')
  return (JSON.parse(envelope) as Envelope).header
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
  const maxBytes = responseLimit(options)
  const asked = signedHeaderOf(request)
  const header = response.headers.get(RESPONSE_HEADER)
  if (header === null)
    return refuse(receiver, new Fault('missing_signature', `The response has no ${RESPONSE_HEADER} header`))

  function checkHead(envelope: Envelope): Fault | undefined {
    if (envelope.header.sender !== asked.recipient)
      return mismatch('The response is not from the recipient that was asked')
    const head = responseHead(response.status, asked.nonce, response.headers.get('location'))
    return envelope.body.correlationId === asked.messageId && hasHead(envelope, head)
      ? undefined
      : signedForAnother('request, status or location')
  }
  const readBody = (): Promise<Bytes | Fault> => peekBody(response, maxBytes)
  return receiveContent(receiver, header, { binding: httpResponseBinding, checkHead, readBody })
}
