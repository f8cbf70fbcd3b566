// A signed MCP message travels whole, as the content of an envelope, inside a second MCP message: its carrier.
// The carrier is unsigned, and repeats only what transports route by.
import { mcpBinding } from '../binding/built-in.js'
import {
  type Envelope,
  type Receiver,
  type Rejection,
  type Sender,
  refuse,
  senderSettings,
} from '../binding/index.js'
import { Fault, malformed, mismatch } from '../internal/fault.js'
import { parseJson } from '../internal/json.js'
import { type MaybePromise, andThen } from '../internal/maybe-promise.js'
import { isRecord } from '../internal/options.js'
import {
  type Call,
  INVALID_REQUEST,
  RESERVED_PREFIX,
  claimedVersion,
  failure,
  idOf,
  isCall,
  isMessage,
  respond,
} from './json-rpc.js'
import type { JSONRPCMessage, JSONRPCResponse, RequestId } from './sdk-types.js'

const ENVELOPE_KEY = 'sealwire/envelope'

export interface Sealed {
  carrier: JSONRPCMessage
  messageId: string
}

export interface Opened {
  ok: true
  /** Parsed from the signed content. */
  message: JSONRPCMessage
  envelope: Envelope
}

export type MessageCheck = (message: JSONRPCMessage, envelope: Envelope) => MaybePromise<Fault | undefined>

const intentOf = (message: JSONRPCMessage): 'TASK' | 'RESULT' => (isCall(message) ? 'TASK' : 'RESULT')
const methodOf = (message: JSONRPCMessage): string | undefined => (message as Partial<Call>).method

/** HTTP transports open a session on `initialize`, and from 2026-07-28 derive headers from the body. */
function routingParams(call: Call): Call['params'] {
  if (call.method === 'initialize') return call.params
  if (claimedVersion(call) === undefined) return undefined
  const { name, uri, taskId, _meta } = call.params!
  return { name, uri, taskId, _meta }
}

/** What the protocol itself puts in `_meta`. The rest is the application's, and may be secret. */
const protocolMeta = (meta: object = {}): object =>
  Object.fromEntries(Object.entries(meta).filter(([key]) => key.startsWith(RESERVED_PREFIX)))

function carry(message: JSONRPCMessage, envelope: Envelope, encrypts: boolean): JSONRPCMessage {
  const slot = { [ENVELOPE_KEY]: envelope }
  if (isCall(message)) {
    const routing = routingParams(message)
    if (!routing) return { ...message, params: { _meta: slot } }
    const meta = encrypts ? protocolMeta(routing._meta) : routing._meta
    return { ...message, params: { ...routing, _meta: { ...meta, ...slot } } }
  }
  return 'result' in message
    ? { jsonrpc: '2.0', id: message.id, result: { _meta: slot } }
    : { ...message, ...failure(message.error.code, 'Signed error', slot) }
}

function envelopeIn(carrier: JSONRPCMessage): unknown {
  const slot = isCall(carrier)
    ? carrier.params?._meta
    : 'result' in carrier
      ? carrier.result?._meta
      : carrier.error?.data
  return isRecord(slot) ? slot[ENVELOPE_KEY] : undefined
}

export interface SealOptions {
  recipient: string
  /** The `messageId` of the request that the message answers, cancels or belongs to. */
  correlationId?: string | undefined
  messageId?: string
  /** The message as it was written. With it, `message` needs only what the carrier shows. */
  content?: string
}

export async function seal(sender: Sender, message: JSONRPCMessage, options: SealOptions): Promise<Sealed> {
  const { recipient, correlationId, messageId, content = JSON.stringify(message) } = options
  // The envelope stays an object: the transport serialises the carrier, and text inside it would be escaped twice.
  const envelope = await mcpBinding.signEnvelope(sender, {
    recipient,
    intent: intentOf(message),
    content,
    correlationId,
    messageId,
  })
  const carrier = carry(message, envelope, senderSettings(sender).encrypts)
  return { carrier, messageId: envelope.header.messageId }
}

/** Drops the quote of an unverified field that a rejection may end with. Its text reaches models and audit logs. */
const withoutQuote = (rejection: Rejection): Rejection => ({
  ...rejection,
  message: rejection.message.replace(/ '.*'$/, ''),
})

/** `check` sees only verified messages, and runs before the replay claim. */
export async function open(
  receiver: Receiver,
  carrier: JSONRPCMessage,
  check: MessageCheck,
): Promise<Opened | Rejection> {
  const wire = envelopeIn(carrier)
  if (!isRecord(wire))
    return refuse(
      receiver,
      new Fault('missing_signature', 'Missing signature: only signed messages are taken here'),
    )

  let message!: JSONRPCMessage
  function checkContent(envelope: Envelope): MaybePromise<true | Fault> {
    const content = parseJson(envelope.body.content)
    if (!isMessage(content)) return malformed('The signed content is not a JSON-RPC message')
    message = content
    if (envelope.body.intent !== intentOf(message)) return mismatch('The intent does not fit the message')
    if (idOf(message) !== idOf(carrier) || methodOf(message) !== methodOf(carrier))
      return mismatch('The id or method differs from the signed one')
    return andThen(check(message, envelope), (fault) => fault ?? true)
  }
  const result = await mcpBinding.receive(receiver, wire as unknown as Envelope, { check: checkContent })
  return result.ok ? { ok: true, message, envelope: result.envelope } : withoutQuote(result)
}

/** A refusal is not signed. Someone could damage a copy of a request, and use the answer as proof that it never ran. */
export function refusal(id: RequestId | undefined, { code, message, retryable }: Rejection): JSONRPCResponse {
  return respond(id, failure(INVALID_REQUEST, message, { code, retryable }))
}
