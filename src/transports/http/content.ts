// What an HTTP envelope's content says: a head that describes the message, then the digest of its body.
import { digestOf } from '../../binding/digest.js'
import type { Bytes } from '../../internal/bytes.js'
import { Fault } from '../../internal/fault.js'
import { toAsciiJson } from '../../internal/json.js'
import { type MaybePromise, andThen } from '../../internal/maybe-promise.js'
import type { Envelope } from '../../kernel/envelope-model.js'
import type { Binding, Message, ReceiverPort, SenderPort } from '../../messaging/binding.js'
import type { Accepted, Rejection } from '../../messaging/result.js'

export const REQUEST_HEADER = 'x-7h3-envelope'
export const RESPONSE_HEADER = 'x-7h3-response'
export const REQUEST_CAPABILITY = 'sealwire:http-request/1'
export const RESPONSE_CAPABILITY = 'sealwire:http-response/1'

const DIGEST_LENGTH = 43

/** A method and a target hold no space and a digest has one length, so no two requests share a content. */
export function requestHead(method: string, target: string, contentType: string | null | undefined): string {
  // Clients disagree on whether the question mark of an empty query is sent.
  const isQueryEmpty = target.indexOf('?') === target.length - 1
  return `${method} ${isQueryEmpty ? target.slice(0, -1) : target} ${contentType ?? ''} `
}

export function responseHead(status: number, requestNonce: string, location: string | null): string {
  return `${status} ${requestNonce} ${location ?? ''} `
}

/** Gives a header's value. `message.content` is the head, to which the digest is added. */
export function signContent(port: SenderPort, message: Message, body: Uint8Array): MaybePromise<string> {
  return andThen(digestOf(port.crypto, body), (text) => {
    message.content += text
    return andThen(port.sign(message, 'json'), toAsciiJson)
  })
}

export const mismatch = (what: string): Fault =>
  new Fault('binding_mismatch', `The signature was made for another ${what}`)

export function hasHead({ body: { content } }: Envelope, head: string): boolean {
  return content.length === head.length + DIGEST_LENGTH && content.startsWith(head)
}

export interface Expectation {
  /** Without one, the envelope is a 7h3 peer's and says nothing about the body. */
  capability: Binding['capability']
  checkHead(envelope: Envelope): Fault | undefined
  readBody(): MaybePromise<Bytes | Fault>
}

export interface VerifiedBody extends Accepted {
  body: Bytes
}

/** Runs the pipeline on a header's value. The body is read only once the signature and the head hold. */
export function receiveContent(
  port: ReceiverPort,
  header: string,
  expected: Expectation,
): MaybePromise<VerifiedBody | Rejection> {
  const { capability } = expected
  let body: Bytes
  const check = (envelope: Envelope): MaybePromise<Fault | undefined> =>
    expected.checkHead(envelope) ??
    andThen(expected.readBody(), (read) => {
      if (read instanceof Fault) return read
      body = read
      if (!capability) return undefined
      return andThen(digestOf(port.crypto, read), (text) =>
        envelope.body.content.endsWith(text) ? undefined : mismatch('body'),
      )
    })
  return andThen(port.receive(header, { capability, check }), (result) =>
    result.ok ? { ok: true, envelope: result.envelope, body } : result,
  )
}
