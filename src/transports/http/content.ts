// What an HTTP envelope says. docs/wire-formats.md specifies it.
import {
  type Accepted,
  type Binding,
  type BoundMessage,
  type CryptoProvider,
  type Envelope,
  type EnvelopeHeader,
  type Receiver,
  type Sender,
  digestOf,
  receiverSettings,
  refuseEncryption,
} from '../../binding/index.js'
import type { Bytes } from '../../internal/bytes.js'
import { Fault, mismatch } from '../../internal/fault.js'
import { toAsciiJson } from '../../internal/json.js'
import { invalidArgument } from '../../internal/options.js'
import { encodeUtf8 } from '../../internal/utf8.js'

export const REQUEST_HEADER = 'x-7h3-envelope'
/** The name of the header that carries a response's signature. */
export const RESPONSE_HEADER = 'x-7h3-response'

/** Stands in place of a body's digest when the body is signed records. */
export const STREAMED = 'stream'

/** The words of a request's `correlationId`, which 0.1 ignores. The codings that a client can undo follow them. */
export const OFFER = {
  /** The client reads version 2 of a response's content. */
  version2: '2',
  stream: STREAMED,
  /** The client verifies no response, so a stream goes to it unsigned. */
  unverified: 'unverified',
} as const

export const offersOf = ({ body }: Envelope): string[] => body.correlationId?.split(' ') ?? []

/** An accepted HTTP message, with the bytes of its body. */
export interface VerifiedBody extends Accepted {
  body: Bytes
}

export interface RequestContent {
  method: string
  /** The path and query. */
  target: string
  contentType: string
  digest: string
  /** The digest of the grant that the request carries. */
  grant?: string | undefined
}

/**
 * Only the content type can hold a space, so no two requests share a content. A server that knows no grants takes
 * the two digests for that of another body.
 */
export const writeRequestContent = ({ method, target, contentType, digest, grant }: RequestContent): string =>
  `${method} ${target} ${contentType} ${digest}${grant ? `.${grant}` : ''}`

const REQUEST_CONTENT = /^([^ ]+) ([^ ]+) (.*?) ([^ .]+)(?:\.([^ ]+))?$/s

export function readRequestContent(content: string): RequestContent | undefined {
  const fields = REQUEST_CONTENT.exec(content)
  return fields
    ? {
        method: fields[1]!,
        target: fields[2]!,
        contentType: fields[3]!,
        digest: fields[4]!,
        grant: fields[5],
      }
    : undefined
}

/** What a response says of its body. Absent values are empty. */
export interface BodyFacts {
  /** A `Content-Length` that could not be sent as a header. */
  length: string
  /** The content coding of the bytes inside a stream's records. */
  coding: string
  digest: string
}

export interface ResponseHead {
  status: number
  requestNonce: string
  location: string | null
}

/** A response's content, up to its body's facts. Version 2 does not repeat a `Location`, which can be long. */
export async function responsePrefix(
  crypto: CryptoProvider,
  isVersion2: boolean,
  { status, requestNonce, location }: ResponseHead,
): Promise<string> {
  if (!isVersion2) return `${status} ${requestNonce} ${location ?? ''} `
  const digest = location ? await digestOf(crypto, encodeUtf8(location)) : ''
  return `${OFFER.version2} ${status} ${requestNonce} ${digest} `
}

export const writeBodyFacts = (isVersion2: boolean, { length, coding, digest }: BodyFacts): string =>
  isVersion2 ? `${length} ${coding} ${digest}` : digest

export function readBodyFacts(isVersion2: boolean, text: string): BodyFacts | undefined {
  const fields = /^(\d*) ([^ ]*) ([^ ]+)$/.exec(isVersion2 ? text : `  ${text}`)
  return fields ? { length: fields[1]!, coding: fields[2]!, digest: fields[3]! } : undefined
}

/** A response is addressed to whoever signed the request, and must be signed by whoever was addressed. */
export function requireOneParty(sender: Sender, receiver: Receiver): void {
  refuseEncryption('HTTP', { sender, receiver })
  if (sender.id !== receiver.id)
    throw invalidArgument('sender and receiver must have the same id: both stand for this side')
}

const AS_JSON = { format: 'json' } as const

/** Gives a header's value. */
export const signHeader = (binding: Binding, sender: Sender, message: BoundMessage): Promise<string> =>
  binding.sign(sender, message, AS_JSON).then(toAsciiJson)

/** Only for a value that this side signed. */
export const ownHeader = (value: string): EnvelopeHeader => (JSON.parse(value) as Envelope).header

export const signedForAnother = (what: string): Fault =>
  mismatch(`The signature was made for another ${what}`)

/** Passes on a body that has this digest, and any failure to read it. */
export async function checkDigest(
  receiver: Receiver,
  body: Bytes | Fault,
  digest: string,
): Promise<Bytes | Fault> {
  if (body instanceof Fault) return body
  return (await digestOf(receiverSettings(receiver).crypto, body)) === digest
    ? body
    : signedForAnother('body')
}
