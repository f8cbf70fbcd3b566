// What an HTTP envelope's content says: a head that describes the message, then the digest of its body.
import {
  type Accepted,
  type Binding,
  type BindingReceiver,
  type BoundMessage,
  type Envelope,
  type Receiver,
  type Rejection,
  type Sender,
  digestOf,
  receiverSettings,
  senderSettings,
  unbound,
} from '../../binding/index.js'
import type { Bytes } from '../../internal/bytes.js'
import { Fault, mismatch } from '../../internal/fault.js'
import { toAsciiJson } from '../../internal/json.js'
import { invalidArgument } from '../../internal/options.js'

export const REQUEST_HEADER = 'x-7h3-envelope'
export const RESPONSE_HEADER = 'x-7h3-response'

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

/** A response is addressed to whoever signed the request, and must be signed by whoever was addressed. */
export function requireOneParty(sender: Sender, receiver: Receiver): void {
  senderSettings(sender)
  receiverSettings(receiver)
  if (sender.id !== receiver.id)
    throw invalidArgument('sender and receiver must have the same id: both stand for this side')
}

const AS_JSON = { format: 'json' } as const

/** Gives a header's value. `message.content` is the head, and the body's digest is added to it. */
export async function signContent(
  binding: Binding,
  sender: Sender,
  message: BoundMessage,
  body: Uint8Array,
): Promise<string> {
  message.content += await digestOf(senderSettings(sender).crypto, body)
  return toAsciiJson(await binding.sign(sender, message, AS_JSON))
}

export const signedForAnother = (what: string): Fault =>
  mismatch(`The signature was made for another ${what}`)

export function hasHead({ body: { content } }: Envelope, head: string): boolean {
  return content.length === head.length + DIGEST_LENGTH && content.startsWith(head)
}

export interface Expectation {
  /** With `unbound`, the envelope is a 7h3 peer's and says nothing about the body. */
  binding: BindingReceiver
  checkHead(envelope: Envelope): Fault | undefined
  readBody(): Promise<Bytes | Fault>
}

export interface VerifiedBody extends Accepted {
  body: Bytes
}

/** Verifies a header's value. The body is read only after the signature and the head have passed. */
export async function receiveContent(
  receiver: Receiver,
  header: string,
  expected: Expectation,
): Promise<VerifiedBody | Rejection> {
  let body!: Bytes
  async function check(envelope: Envelope): Promise<true | Fault> {
    const read = expected.checkHead(envelope) ?? (await expected.readBody())
    if (read instanceof Fault) return read
    body = read
    if (expected.binding === unbound) return true
    const digest = await digestOf(receiverSettings(receiver).crypto, body)
    return envelope.body.content.endsWith(digest) || signedForAnother('body')
  }
  const result = await expected.binding.receive(receiver, header, { check })
  return result.ok ? { ok: true, envelope: result.envelope, body } : result
}
