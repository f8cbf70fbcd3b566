// Responses that are bound to their request (RFC 9421, section 2.4).
import { accept, requirePolicy } from '../../../binding/built-in.js'
import {
  type FoundKey,
  type KeyQuery,
  type Receiver,
  type Rejection,
  type Sender,
  refuse,
  senderSettings,
  signingKeyOf,
} from '../../../binding/index.js'
import { decodeBase64Url } from '../../../internal/base64.js'
import { type Bytes, NO_BYTES } from '../../../internal/bytes.js'
import { Fault } from '../../../internal/fault.js'
import { peekBody } from '../../../internal/http/body.js'
import { type MaybePromise, isPending } from '../../../internal/maybe-promise.js'
import { randomHex } from '../../../internal/random.js'
import { OFFER, STREAMED } from '../content.js'
import { streamFault } from '../incoming-stream.js'
import { carriesBody, isEventStream } from '../response-signer.js'
import {
  type CheckedResponse,
  type OutgoingResponse,
  type Responder,
  type ResponseTask,
  likeliest,
} from '../scheme.js'
import { writeDigest } from './content-digest.js'
import { coverageFault, covers, notCovered, requestLine, toList } from './coverage.js'
import { sentMessage } from './origins.js'
import { DEFAULT_TTL_MS } from './requests.js'
import { DEFAULT_LABEL, createSignature, freeLabel, withSignature } from './sign.js'
import { type RequestMessage, type ResponseMessage, componentsFor } from './signature-base.js'
import {
  MAX_COMPONENTS,
  type MessageSignature,
  type SignatureInput,
  readInputs,
  readSignatures,
} from './signature-input.js'
import { describe, verifySignature } from './verify.js'

/** A request's header: which streams our own client reads, in the words of an envelope's offer. */
export const OFFER_HEADER = 'sealwire-offer'
/** A response's header: its body is Sealwire's records, of this many bytes or of `unknown`. */
const STREAM_HEADER = 'sealwire-stream'

const OWN_HEADERS = ['content-digest', STREAM_HEADER, 'content-type', 'location']

/** It has the request's nonce, so two requests that are alike cannot swap their responses. */
const inputOf = (label: string): string => `signature-input;req;key="${label}"`

/** Records are envelopes, which a P-256 key cannot sign. */
function signsRecords(sender: Sender): boolean {
  try {
    const key = signingKeyOf(sender, senderSettings(sender).now())
    if (isPending(key)) key.then(undefined, () => {})
    return !isPending(key) && key.alg !== 'ES256'
  } catch {
    // Signing the response will report it.
    return false
  }
}

export function respondTo(
  { label, components }: SignatureInput,
  request: RequestMessage,
  recipient: string,
): Responder {
  function offers(sender: Sender, response: OutgoingResponse): string[] {
    const offer = covers(components, OFFER_HEADER) ? request.field(OFFER_HEADER) : undefined
    if (offer === OFFER.stream) return signsRecords(sender) ? [offer] : []
    // RFC 9421 cannot sign a stream of events. A client that verifies will see that there is no signature.
    return offer === OFFER.unverified || isEventStream(response) ? [OFFER.unverified] : []
  }

  const sign: Responder['sign'] = async (sender, { status, headers }, { digest, length }) => {
    const added: Record<string, string> = {}
    if (digest === STREAMED) added[STREAM_HEADER] = length || 'unknown'
    else if (carriesBody(request.method, status))
      added['content-digest'] = writeDigest('sha-256', decodeBase64Url(digest)!)
    const field = (name: string): string | undefined =>
      added[name] ??
      (name === STREAM_HEADER || name === 'content-digest' ? undefined : (headers.get(name) ?? undefined))
    const message: ResponseMessage = { status, request, field }
    const own = ['@status', ...componentsFor(message, OWN_HEADERS), inputOf(label)]
    // The handler may change `Accept-Encoding`, and trailers are gone by now.
    const asked = components.filter(
      ({ name, parameters }) => name !== 'accept-encoding' && !parameters.has('tr'),
    )
    const list = toList([...own, ...asked.map(({ text }) => `${text};req`)].slice(0, MAX_COMPONENTS))
    const { now, ttlMs = DEFAULT_TTL_MS } = senderSettings(sender)
    const [nowMs, nonce] = [now(), randomHex(12)]
    await requirePolicy(sender, () =>
      describe(message, { sender: sender.id, recipient, nonce, timestampMs: nowMs, ttlMs }),
    )
    const key = await signingKeyOf(sender, nowMs)
    const terms = { label: freeLabel(message, DEFAULT_LABEL, key.keyId), list, nowMs, ttlMs, nonce }
    const signature = withSignature(message, terms.label, await createSignature(key, message, terms))
    // The digest is of the bytes as they are sent, so nothing may compress them.
    return { headers: { ...added, ...signature, 'cache-control': 'no-store, no-transform' }, streamId: nonce }
  }
  return { sendsDecoded: true, offers, sign }
}

export interface ResponseRules {
  maxAgeMs: number
  findKey(query: KeyQuery): MaybePromise<FoundKey | Fault>
}

interface ValidResponse extends CheckedResponse {
  whenRepeated: Fault | undefined
}

const NEEDS_NONCE = /* @__PURE__ */ new Fault(
  'nonce_required',
  'This response was seen before: its server must add a nonce, or cover signature-input;req',
)

/** A response must cover its request's signature, or else all that binds that request. */
function bindingFault(
  { components }: MessageSignature,
  { status, request, field }: ResponseMessage,
): Fault | undefined {
  const ownLabel = readInputs(request.field('signature-input') ?? '')?.at(-1)?.label
  const isRedirect = status >= 300 && status < 400 && field('location') !== undefined
  const fault = coverageFault(components, isRedirect ? ['@status', 'location'] : ['@status'])
  const coversSignature = components.some(
    ({ name, parameters }) =>
      (name === 'signature-input' || name === 'signature') &&
      parameters.has('req') &&
      (!parameters.has('key') || parameters.get('key') === ownLabel),
  )
  if (fault || coversSignature) return fault
  const hasDigest = request.field('content-digest') !== undefined
  const required = [...requestLine(request.target), ...(hasDigest ? ['content-digest'] : [])]
  return coverageFault(
    components,
    required.map((text) => `${text};req`),
  )
}

export async function checkResponse(
  rules: ResponseRules,
  receiver: Receiver,
  response: Response,
  task: ResponseTask,
): Promise<CheckedResponse | Rejection> {
  const request = sentMessage(task.request)
  const message: ResponseMessage = {
    status: response.status,
    request,
    field: (name) => response.headers.get(name) ?? undefined,
  }
  const findKey = (query: KeyQuery): MaybePromise<FoundKey | Fault> =>
    rules.findKey({ ...query, sender: task.recipient })
  let reading: Promise<Bytes | Fault> | undefined

  async function check(signature: MessageSignature): Promise<ValidResponse | Fault> {
    const isStream = covers(signature.components, STREAM_HEADER)
    const readBody = async (): Promise<Bytes | Fault> =>
      isStream ? NO_BYTES : (reading ??= peekBody(response, task.wholeBytes))
    const valid =
      bindingFault(signature, message) ??
      (await verifySignature({ ...rules, receiver, findKey, readBody }, message, signature))
    if (valid instanceof Fault) return valid
    if (!valid.coversBody) return notCovered('content-digest')
    const length = isStream ? (/^\d+$/.exec(message.field(STREAM_HEADER)!)?.[0] ?? '') : ''
    const facts = { length, coding: '', digest: isStream ? STREAMED : '' }
    const fault = isStream
      ? streamFault(facts, [request.field(OFFER_HEADER) ?? ''], task.streamBytes)
      : undefined
    const whenRepeated = valid.hasNonce ? undefined : NEEDS_NONCE
    return fault ?? { ok: true, envelope: valid.envelope, body: valid.body, facts, whenRepeated }
  }

  const signatures = readSignatures(message.field)
  if (signatures instanceof Fault) return refuse(receiver, signatures)
  const outcomes = await Promise.all(signatures.map(check))
  const valid = outcomes.filter((outcome): outcome is ValidResponse => !(outcome instanceof Fault))
  if (valid.length === 0)
    return refuse(receiver, likeliest(outcomes as Fault[], 'The response has no Signature-Input header'))
  // Each is used up, since one that is not bound to the request's nonce could answer a later request alone.
  for (const { envelope, whenRepeated } of valid) {
    const result = await accept(receiver, envelope, { whenRepeated })
    if (!result.ok) return result
  }
  return valid[0]!
}
