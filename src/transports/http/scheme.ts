// What a way of signing HTTP must provide. Users only pass a scheme on: its members are not a public interface.
import type { Envelope, EnvelopeHeader, Receiver, Rejection, Sender } from '../../binding/index.js'
import type { Bytes } from '../../internal/bytes.js'
import { Fault } from '../../internal/fault.js'
import { invalidArgument } from '../../internal/options.js'
import type { OutgoingHeaders } from './caching.js'
import type { BodyFacts, STREAMED, VerifiedBody } from './content.js'
import type { CarriedGrant } from './grants.js'

/** A request as any client presents it. */
export interface OutgoingRequest {
  method: string
  /** As `URL` spells it. */
  url: string
  header(name: string): string | null | undefined
}

/** A request as any server presents it. */
export interface IncomingRequest {
  method: string
  /** The path and query, as the router sees them. */
  target: string
  /** As they were sent, if a URL parser has respelt them since. */
  rawTarget?: string | undefined
  /** The scheme and authority that the request names. */
  origin(): string
  /** True in a server, which takes the origin from a header. A caller of `verifyRequest` vouches for its URL. */
  isOriginPeers: boolean
  header(name: string): unknown
  /** Each occurrence of a header, where the server keeps them apart. */
  headerLines?(name: string): string[] | undefined
  /** Known only once the body has been read. */
  trailerLines?(name: string): string[] | undefined
  readBody(maxBytes: number): Promise<Bytes | Fault>
}

/** A response as any server presents it. */
export interface OutgoingResponse {
  status: number
  headers: OutgoingHeaders
  /** True on Workers, which apply a content coding themselves unless the handler asks them not to. */
  isEncodedLater?: boolean
}

export interface SigningTask {
  recipient: string | undefined
  ttlMs: number | undefined
  body: Uint8Array | typeof STREAMED
  /** To send, and to sign for. */
  grant?: CarriedGrant | undefined
  /** Which responses the client reads besides those that are signed whole: streams, or whatever comes. */
  reads?: 'streams' | 'anything' | undefined
}

export interface ResponseLimits {
  wholeBytes: number
  streamBytes: number
}

export interface CheckedResponse extends VerifiedBody {
  facts: BodyFacts
}

export interface ResponseTask extends ResponseLimits {
  /** With its signature. */
  request: OutgoingRequest
  recipient: string | undefined
}

/** Signs the response to one accepted request. */
export interface Responder {
  /** Whether a whole body is sent without its content coding. */
  sendsDecoded: boolean
  /** The client's offer, in the words of `OFFER`, as far as it can be taken up for this response. */
  offers(sender: Sender, response: OutgoingResponse): string[]
  /** Gives the headers to add. For a stream, `streamId` names its records. */
  sign(
    sender: Sender,
    response: OutgoingResponse,
    facts: BodyFacts,
  ): Promise<{ headers: Record<string, string>; streamId: string }>
}

/** What an RFC 9421 signature said of itself. */
export interface SignatureFacts {
  label: string
  keyId: string
  tag: string | undefined
  /** Its components, such as `@method` or `signature-agent;key="sig1"`. */
  covered: string[]
  /** True if it was not used up, so that the same request will be accepted again. */
  reusable: boolean
}

/** A signature that holds, and is yet to be claimed. */
export interface Proof {
  /** Describes the request, and names its entry in the replay store. */
  envelope: Envelope
  /** Whether it covers the method, the target and the body. */
  bound: boolean
  signature: SignatureFacts
  /** Set if it is reusable here, but would also fit a method on which it is not. */
  singleUse: EnvelopeHeader | undefined
  /** Set if two genuine requests could have this same signature. */
  whenRepeated: Fault | undefined
  responder: Responder | undefined
  body: Bytes
}

export interface ProofTask {
  request: IncomingRequest
  basePath: string
  /** The header with its grant, if the server takes grants. */
  grantText?: string | undefined
  /** It may be called more than once. */
  readBody(): Promise<Bytes | Fault>
}

/** How a refusal tells the client what to do. */
export interface Advice {
  headers?: Record<string, string>
  /** Safe for a stranger to read. */
  message?: string
}

/** The client's half of a scheme. */
export interface SigningScheme {
  readonly name: string
  /** Gives the headers to add. */
  sign(sender: Sender, request: OutgoingRequest, task: SigningTask): Promise<Record<string, string>>
  /** Absent if the scheme signs no responses. A whole body is read and checked, and a stream is left unread. */
  checkResponse?(
    receiver: Receiver,
    response: Response,
    task: ResponseTask,
  ): Promise<CheckedResponse | Rejection>
}

/** A way of signing HTTP, from `rfc9421()` or `webBotAuth()`. Only pass it on: its members are not a public interface. */
export interface HttpScheme extends SigningScheme {
  /** Throws if it cannot verify requests with this receiver. */
  prepare(receiver: Receiver): void
  /** Judges each of the request's signatures that is meant for this scheme. */
  prove(receiver: Receiver, task: ProofTask): Promise<(Proof | Fault)[]>
  advise(rejection: Rejection, request: IncomingRequest): Advice
}

/** A way of signing HTTP. `'sealwire'` is Sealwire's own scheme, with envelopes. */
export type Scheme = HttpScheme | 'sealwire'

export function requireScheme(name: string, scheme: unknown): Scheme {
  if (scheme === 'sealwire' || typeof (scheme as HttpScheme | undefined)?.prove === 'function')
    return scheme as Scheme
  throw invalidArgument(
    `${name} must be 'sealwire', or what rfc9421() or webBotAuth() from 'sealwire/rfc9421' returns`,
  )
}

/** Which of several signatures' faults to report. One under an unknown key was probably meant for someone else. */
export const likeliest = (faults: Fault[], ifNone: string): Fault =>
  faults.find(({ code }) => code !== 'unknown_key') ?? faults[0] ?? new Fault('missing_signature', ifNone)
