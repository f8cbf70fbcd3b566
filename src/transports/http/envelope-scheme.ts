// Sealwire's own scheme: how a client signs a request, a server its response, and the client checks that.
import { httpRequestBinding, httpResponseBinding } from '../../binding/built-in.js'
import {
  type Envelope,
  type Receiver,
  digestOf,
  receiverSettings,
  refuse,
  senderSettings,
} from '../../binding/index.js'
import { type Bytes, NO_BYTES } from '../../internal/bytes.js'
import { Fault, mismatch } from '../../internal/fault.js'
import { GRANT_HEADER } from '../../internal/grant.js'
import { peekBody } from '../../internal/http/body.js'
import { invalidArgument, requireId } from '../../internal/options.js'
import { decoders } from './codings.js'
import {
  type BodyFacts,
  OFFER,
  REQUEST_HEADER,
  RESPONSE_HEADER,
  STREAMED,
  checkDigest,
  offersOf,
  ownHeader,
  readBodyFacts,
  responsePrefix,
  signHeader,
  signedForAnother,
  writeBodyFacts,
  writeRequestContent,
} from './content.js'
import { streamFault } from './incoming-stream.js'
import { type Responder, type Scheme, type SigningScheme, type SigningTask, requireScheme } from './scheme.js'
import { targetOf, withoutEmptyQuery, withoutFragment } from './target.js'

function offerFor({ reads }: SigningTask): string {
  if (reads === 'streams') return [OFFER.version2, OFFER.stream, ...decoders().keys()].join(' ')
  return reads === 'anything' ? `${OFFER.version2} ${OFFER.unverified}` : OFFER.version2
}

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

export const envelopeScheme: Required<SigningScheme> = {
  name: 'sealwire',

  async sign(sender, { method, url, header }, task) {
    const { body, ttlMs, grant } = task
    const recipient = requireId('recipient', task.recipient)
    const content = writeRequestContent({
      method,
      target: withoutEmptyQuery(targetOf(withoutFragment(url))),
      contentType: header('content-type') ?? '',
      digest: body === STREAMED ? body : await digestOf(senderSettings(sender).crypto, body),
      grant: grant?.digest,
    })
    const message = { intent: 'TASK', content, recipient, ttlMs, correlationId: offerFor(task) } as const
    const signature = { [REQUEST_HEADER]: await signHeader(httpRequestBinding, sender, message) }
    return grant ? { ...signature, [GRANT_HEADER]: grant.header } : signature
  },

  async checkResponse(receiver, response, { request, wholeBytes, streamBytes }) {
    const signature = request.header(REQUEST_HEADER)
    if (!signature)
      throw invalidArgument('request must be the one that signRequest() returned, and scheme the same')
    const header = response.headers.get(RESPONSE_HEADER)
    if (header === null)
      return refuse(receiver, new Fault('missing_signature', `The response has no ${RESPONSE_HEADER} header`))
    const asked = JSON.parse(signature) as Envelope
    let facts!: BodyFacts | Fault
    let body: Bytes | Fault = NO_BYTES
    async function check(envelope: Envelope): Promise<true | Fault> {
      facts = await readFacts(receiver, response, envelope, asked)
      if (facts instanceof Fault) return facts
      if (facts.digest === STREAMED) return streamFault(facts, offersOf(asked), streamBytes) ?? true
      body = await checkDigest(receiver, await peekBody(response, wholeBytes), facts.digest)
      return body instanceof Fault ? body : true
    }
    const result = await httpResponseBinding.receive(receiver, header, { check })
    return result.ok ? { ok: true, envelope: result.envelope, body, facts: facts as BodyFacts } : result
  },
}

export function signingScheme(scheme: Scheme = 'sealwire'): SigningScheme {
  const checked = requireScheme('scheme', scheme)
  return checked === 'sealwire' ? envelopeScheme : checked
}

/** A 7h3 peer's `correlationId` is no offer. */
export function envelopeResponder(request: Envelope, isBound: boolean): Responder {
  const offers = isBound ? offersOf(request) : []
  return {
    sendsDecoded: false,
    offers: () => offers,
    async sign(sender, { status, headers }, facts) {
      const { sender: recipient, messageId: correlationId, nonce } = request.header
      const isVersion2 = offers.includes(OFFER.version2)
      const head = { status, requestNonce: nonce, location: headers.get('location') }
      const prefix = await responsePrefix(senderSettings(sender).crypto, isVersion2, head)
      const content = prefix + writeBodyFacts(isVersion2, facts)
      const value = await signHeader(httpResponseBinding, sender, {
        intent: 'RESULT',
        content,
        recipient,
        correlationId,
      })
      return {
        headers: { [RESPONSE_HEADER]: value },
        streamId: facts.digest === STREAMED ? ownHeader(value).nonce : '',
      }
    },
  }
}
