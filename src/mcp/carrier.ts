// A signed MCP message travels whole, as the content of an envelope, inside a second MCP message: its carrier.
// The carrier is unsigned, and repeats only what transports route by.
import type { JSONRPCMessage, JSONRPCResponse, RequestId } from '@modelcontextprotocol/server'
import { Fault, malformed } from '../internal/fault.js'
import { type MaybePromise, andThen } from '../internal/maybe-promise.js'
import { isRecord } from '../internal/options.js'
import type { Envelope } from '../kernel/envelope-model.js'
import type { ReceiverPort, SenderPort } from '../messaging/binding.js'
import type { Rejection } from '../messaging/result.js'
import {
  type Call,
  INVALID_REQUEST,
  claimedVersion,
  failure,
  idOf,
  isCall,
  isMessage,
  parseJson,
  respond,
} from './json-rpc.js'

const CAPABILITY = 'sealwire:mcp'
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

export type MessageCheck = (message: JSONRPCMessage, envelope: Envelope) => Fault | undefined

export const mismatch = (reason: string): Fault => new Fault('binding_mismatch', reason)

const intentOf = (message: JSONRPCMessage): 'TASK' | 'RESULT' => (isCall(message) ? 'TASK' : 'RESULT')
const methodOf = (message: JSONRPCMessage): string | undefined => (message as Partial<Call>).method

/** HTTP transports open a session on `initialize`, and from 2026-07-28 derive headers from the body. */
function routingParams(call: Call): Call['params'] {
  if (call.method === 'initialize') return call.params
  if (claimedVersion(call) === undefined) return undefined
  const { name, uri, taskId, _meta } = call.params!
  return { name, uri, taskId, _meta }
}

function carry(message: JSONRPCMessage, envelope: Envelope): JSONRPCMessage {
  const slot = { [ENVELOPE_KEY]: envelope }
  if (isCall(message)) {
    const routing = routingParams(message)
    return {
      ...message,
      params: routing ? { ...routing, _meta: { ...routing._meta, ...slot } } : { _meta: slot },
    }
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

/** `correlationId` is the `messageId` of the request that the message answers or cancels. */
export function seal(
  port: SenderPort,
  message: JSONRPCMessage,
  recipient: string,
  correlationId: string | undefined,
): MaybePromise<Sealed> {
  const content = JSON.stringify(message)
  // The envelope stays an object: the transport serialises the carrier, and text inside it would be escaped twice.
  const signed = port.signEnvelope({
    recipient,
    intent: intentOf(message),
    content,
    capability: CAPABILITY,
    correlationId,
  })
  return andThen(signed, (envelope) => ({
    carrier: carry(message, envelope),
    messageId: envelope.header.messageId,
  }))
}

/** A rejection may end by quoting an unverified field, and here its words reach models and audit logs. */
const withoutQuote = (rejection: Rejection): Rejection => ({
  ...rejection,
  message: rejection.message.replace(/ '.*'$/, ''),
})

/** `check` sees only verified messages, and runs before the replay claim. */
export function open(
  port: ReceiverPort,
  carrier: JSONRPCMessage,
  check: MessageCheck,
): MaybePromise<Opened | Rejection> {
  const wire = envelopeIn(carrier)
  if (!isRecord(wire))
    return port.refuse(
      new Fault('missing_signature', 'Missing signature: only signed messages are taken here'),
    )

  let message: JSONRPCMessage
  function checkContent(envelope: Envelope): Fault | undefined {
    const content = parseJson(envelope.body.content)
    if (!isMessage(content)) return malformed('The signed content is not a JSON-RPC message')
    message = content
    if (envelope.body.intent !== intentOf(message)) return mismatch('The intent does not fit the message')
    if (idOf(message) !== idOf(carrier) || methodOf(message) !== methodOf(carrier))
      return mismatch('The id or method differs from the signed one')
    return check(message, envelope)
  }
  return andThen(port.receive(wire, { capability: CAPABILITY, check: checkContent }), (result) =>
    result.ok ? { ok: true, message, envelope: result.envelope } : withoutQuote(result),
  )
}

/** Unsigned on purpose: a signed refusal of a damaged copy would vouch that the genuine request did not run. */
export function refusal(id: RequestId | undefined, { code, message, retryable }: Rejection): JSONRPCResponse {
  return respond(id, failure(INVALID_REQUEST, message, { code, retryable }))
}
