// Decides whether a response is signed whole or streamed, and signs it, for every kind of server.
import { type Sender, digestOf, refuseEncryption, senderSettings } from '../../binding/index.js'
import { SealwireError } from '../../errors.js'
import { type Bytes, NO_BYTES } from '../../internal/bytes.js'
import { requireBodyLimit } from '../../internal/http/body.js'
import type { OptionNames } from '../../internal/option-names.js'
import { invalidArgument } from '../../internal/options.js'
import { readAtMost } from '../../internal/read-stream.js'
import { BodyPipe, fillPipe } from './body-pipe.js'
import { type HeaderChanges, keepFromCaches } from './caching.js'
import { acceptOnly, codingsOf, decode, decoders } from './codings.js'
import { type BodyFacts, OFFER, STREAMED } from './content.js'
import {
  type NextBytes,
  RECORD_BYTES,
  WHOLE_WITHIN_MS,
  requireKeepAlive,
  signedRecords,
  toWebStream,
  unsignedBytes,
} from './outgoing-stream.js'
import type { OutgoingResponse, Responder, ResponseLimits } from './scheme.js'
import { ACCEPTED_BY, type VerifiedRequest } from './verified-request.js'

const DEFAULT_MAX_RESPONSE_BYTES = 16 * 2 ** 20

/** The limits of a signed response. */
export interface ResponseOptions {
  /** The largest response body, after decompression. Default: 16 MiB, and no limit for a stream. */
  maxResponseBytes?: number | undefined
  /** How often an idle stream sends an empty record, so that proxies keep it open. Default 5 seconds. */
  keepAliveMs?: number
}

export const RESPONSE_OPTIONS: OptionNames<ResponseOptions> = {
  maxResponseBytes: ['maxBytes'],
  keepAliveMs: ['heartbeatMs'],
}

export const responseLimits = ({ maxResponseBytes }: ResponseOptions): ResponseLimits => ({
  wholeBytes: requireBodyLimit('maxResponseBytes', maxResponseBytes ?? DEFAULT_MAX_RESPONSE_BYTES),
  streamBytes: maxResponseBytes ?? Infinity,
})

/** False where a client is given no body, whatever the handler wrote. */
export const carriesBody = (method: string, status: number): boolean =>
  method !== 'HEAD' && status !== 204 && status !== 205 && status !== 304

export const isEventStream = ({ headers }: OutgoingResponse): boolean =>
  headers.get('content-type')?.startsWith('text/event-stream') === true

export interface SigningTerms extends ResponseLimits {
  sender: Sender
  keepAliveMs: number
}

export function signingTerms(sender: Sender, options: ResponseOptions): SigningTerms {
  refuseEncryption('HTTP', { sender })
  return { sender, ...responseLimits(options), keepAliveMs: requireKeepAlive(options.keepAliveMs) }
}

/** The `Accept-Encoding` for a handler, whose response we must decode in order to sign it. */
export const usableCodings = (request: VerifiedRequest, accepted: string): string =>
  request[ACCEPTED_BY].responder!.sendsDecoded
    ? 'identity'
    : acceptOnly(accepted, (coding) => decoders().has(coding))

export interface SignedResponse {
  changes: HeaderChanges
  body: Bytes | NextBytes
}

/** Signs one response. Write its body into `pipe`, and call `sign` once the handler has begun to send. */
export class ResponseSigner {
  readonly pipe: BodyPipe
  readonly hasBody: boolean
  readonly #terms: SigningTerms
  readonly #request: VerifiedRequest
  readonly #response: OutgoingResponse
  readonly #responder: Responder
  readonly #offers: string[]
  readonly #codings: string[]
  readonly #mayStream: boolean

  constructor(terms: SigningTerms, request: VerifiedRequest, response: OutgoingResponse) {
    this.#terms = terms
    this.#request = request
    this.#response = response
    this.#responder = request[ACCEPTED_BY].responder!
    const offers = (this.#offers = this.#responder.offers(terms.sender, response))
    const codings = (this.#codings = codingsOf(response.headers.get('content-encoding')))
    const canUndo = response.isEncodedLater || codings.every((coding) => decoders().has(coding))
    this.#mayStream = offers.includes(OFFER.unverified) || (offers.includes(OFFER.stream) && canUndo)
    this.hasBody = carriesBody(request.method, response.status)
    this.pipe = new BodyPipe(this.#mayStream ? RECORD_BYTES : terms.wholeBytes)
  }

  async sign(): Promise<SignedResponse> {
    const { pipe } = this
    if (!this.hasBody) return this.#signWhole(NO_BYTES)
    if (!pipe.isEnded) {
      // Holding back a stream of events would only hang its reader.
      if (!this.#mayStream && isEventStream(this.#response))
        throw invalidArgument(`An event stream cannot be signed whole: ${this.#streamingFix}`)
      await pipe.waitUntil('full', this.#mayStream ? WHOLE_WITHIN_MS : undefined)
    }
    if (pipe.failure) throw pipe.failure.reason
    if (pipe.totalBytes > (this.#mayStream ? this.#terms.streamBytes : this.#terms.wholeBytes))
      throw this.#tooLarge()
    if (pipe.isEnded && !pipe.isFull) return this.#signWhole(pipe.take())
    if (!this.#offers.includes(OFFER.unverified)) return this.#signStream()
    return { changes: keepFromCaches(this.#response.headers, true), body: unsignedBytes(pipe) }
  }

  get #streamingFix(): string {
    return this.#offers.includes(OFFER.stream)
      ? "use a Content-Encoding from the request's Accept-Encoding"
      : 'call it through createSignedFetch of Sealwire 0.2 or later, or serve it with signResponses: false'
  }

  #tooLarge(): SealwireError {
    const fix = this.#mayStream ? '' : `, or ${this.#streamingFix}`
    return new SealwireError(
      'too_large',
      `The response exceeds ${this.#terms.wholeBytes} bytes: raise maxResponseBytes${fix}`,
    )
  }

  async #signWhole(written: Bytes): Promise<SignedResponse> {
    const isEncoded = this.#codings.length > 0 && this.hasBody
    const decoded = isEncoded ? await this.#decodeWhole(written) : written
    const digest = await digestOf(senderSettings(this.#terms.sender).crypto, decoded)
    // Whoever sent the GET would wait for a body of that length.
    const { arrivedAsGet } = this.#request
    const { changes } = await this.#signHead({
      length: arrivedAsGet ? this.#declaredLength : '',
      coding: '',
      digest,
    })
    if (arrivedAsGet) changes['content-length'] = null
    const canStrip = isEncoded && (decoded !== written || this.#response.isEncodedLater)
    if (!canStrip || !this.#responder.sendsDecoded) return { changes, body: written }
    return { changes: { ...changes, 'content-encoding': null, 'content-length': null }, body: decoded }
  }

  async #signStream(): Promise<SignedResponse> {
    const { sender, streamBytes: maxBytes, keepAliveMs } = this.#terms
    const length = this.#codings.length === 0 ? this.#declaredLength : ''
    const codings = await this.#appliedCodings()
    // The client undoes a coding that it knows, after it has verified the bytes. We undo any other.
    const coding = codings.length === 1 && this.#offers.includes(codings[0]!) ? codings[0]! : ''
    const pipe = coding || codings.length === 0 ? this.pipe : this.#decodedPipe()
    const { changes, streamId } = await this.#signHead({ length, coding, digest: STREAMED })
    changes['content-length'] = null
    // Or `fetch` would try to decode the records themselves.
    if (codings.length > 0) changes['content-encoding'] = null
    // Or nginx would hold the records back.
    changes['x-accel-buffering'] = 'no'
    const recipient = this.#request.sender
    return {
      changes,
      body: signedRecords(pipe, { sender, intent: 'RESULT', recipient, streamId, maxBytes, keepAliveMs }),
    }
  }

  async #appliedCodings(): Promise<string[]> {
    const codings = this.#codings
    if (codings.length === 0 || !this.#response.isEncodedLater) return codings
    // Nothing but its first byte tells that a Worker's handler has compressed the body itself.
    await this.pipe.waitUntil('notEmpty', this.#terms.keepAliveMs)
    return codings.join() === 'gzip' && this.pipe.firstByte === 0x1f ? codings : []
  }

  #decodedPipe(): BodyPipe {
    const decoded = new BodyPipe(RECORD_BYTES)
    void fillPipe(decoded, decode(toWebStream(this.pipe, unsignedBytes(this.pipe)), this.#codings))
    return decoded
  }

  get #declaredLength(): string {
    return /^\d{1,15}$/.exec(this.#response.headers.get('content-length') ?? '')?.[0] ?? ''
  }

  async #signHead(facts: BodyFacts): Promise<{ changes: HeaderChanges; streamId: string }> {
    const { headers, streamId } = await this.#responder.sign(this.#terms.sender, this.#response, facts)
    return { changes: Object.assign(keepFromCaches(this.#response.headers, true), headers), streamId }
  }

  async #decodeWhole(body: Bytes): Promise<Bytes> {
    let decoded: Bytes | undefined
    try {
      decoded = await readAtMost(decode(new Blob([body]).stream(), this.#codings), this.#terms.wholeBytes)
    } catch {
      // Either `fetch` will not know the coding, or the runtime is yet to apply it, as Workers do.
      return body
    }
    if (decoded) return decoded
    throw this.#tooLarge()
  }
}
