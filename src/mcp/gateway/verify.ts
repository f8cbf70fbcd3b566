// From the text that a peer sent to a verified message, or to the unsigned error that refuses it.
import { type Envelope, refuse } from '../../binding/index.js'
import { Fault } from '../../internal/fault.js'
import { parseJson } from '../../internal/json.js'
import { type MessageCheck, open, refusal } from '../carrier.js'
import { INVALID_REQUEST, PARSE_ERROR, failure, idOf, isCall, isMessage, isRequest } from '../json-rpc.js'
import type { JSONRPCMessage } from '../sdk-types.js'
import type { Audit } from './audit.js'
import type { Authority } from './authority.js'

export interface Verified {
  ok: true
  message: JSONRPCMessage
  envelope: Envelope
  /** Whose keys verified it. */
  authority: Authority
}

export interface Refused {
  ok: false
  answers: 'request' | 'notification' | 'unreadable'
  /** An unsigned JSON-RPC error. */
  response: object
}

export interface Verifier {
  authority: Authority
  audit: Audit | undefined
}

export function refuseUnread({ authority, audit }: Verifier, fault: Fault, code = INVALID_REQUEST): Refused {
  refuse(authority.receiver, fault)
  audit?.({ phase: 'request_error', code, message: fault.message })
  return {
    ok: false,
    answers: 'unreadable',
    response: { jsonrpc: '2.0', id: null, ...failure(code, fault.message) },
  }
}

/** `text` is absent if the bytes were not UTF-8. */
export async function verify(
  verifier: Verifier,
  text: string | undefined,
  check: MessageCheck = () => undefined,
): Promise<Verified | Refused> {
  const { authority, audit } = verifier
  const carrier = parseJson(text)
  if (carrier === undefined) return refuseUnread(verifier, new Fault('malformed', 'Parse error'), PARSE_ERROR)
  if (!isMessage(carrier)) return refuseUnread(verifier, new Fault('malformed', 'Invalid Request'))
  const opened = await open(authority.receiver, carrier, check)
  if (opened.ok) return { ok: true, message: opened.message, envelope: opened.envelope, authority }
  // A response is never answered under its own id.
  if (!isCall(carrier)) {
    audit?.({ phase: 'request_error', code: INVALID_REQUEST, message: opened.message })
    return { ok: false, answers: 'unreadable', response: { ...refusal(undefined, opened), id: null } }
  }
  audit?.({ phase: 'request_received' })
  audit?.({
    phase: 'verification_failed',
    code: INVALID_REQUEST,
    message: opened.message,
    rejection: opened.code,
  })
  return {
    ok: false,
    answers: isRequest(carrier) ? 'request' : 'notification',
    response: refusal(idOf(carrier), opened),
  }
}
