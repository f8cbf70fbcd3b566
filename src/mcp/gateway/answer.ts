import { Members } from '../../internal/json-members.js'
import { CONNECTION_CLOSED, INTERNAL_ERROR, type Result, type RpcError } from '../json-rpc.js'

/** A response, less its id. It has either `result` or `error`. */
export interface Answer {
  /** That member as it is to be sent. */
  text: string
  /** The result as the server gave it, before any edit of `text`. */
  result?: Result
  error?: RpcError
  /** The error is in the server's words, which may quote the call. */
  isRelayed?: true
}

/** Why the gateway itself refused a call, which has then not run. It is the error's `data.denied`. */
export type Denial =
  | 'method_not_allowed'
  | 'tool_not_allowed'
  | 'prompt_not_allowed'
  | 'resource_not_allowed'
  | 'arguments_not_allowed'
  | 'tool_not_approved'
  | 'not_authorized'
  | 'rate_limited'
  | 'ambiguous_json'
  | 'busy'
  | 'no_session'
  | 'unknown_task'
  | 'audit_unavailable'
  | 'grant_required'
  | 'invalid_grant'
  | 'grant_expired'
  | 'clock_skew'
  | 'grant_denied'

export const succeed = (result: Members): Answer => ({ text: String(result), result: {} })

export function fail(code: number, message: string, data?: object): Answer {
  const error = { code, message, data }
  return { text: JSON.stringify(error), error }
}

export const deny = (denied: Denial, code: number, message: string, details?: object): Answer =>
  fail(code, message, { denied, ...details })

export const denialIn = ({ error, isRelayed }: Answer): Denial | undefined =>
  isRelayed ? undefined : (error?.data as { denied?: Denial } | undefined)?.denied

/** With the session's id, `connect` can tell this from a server's error that only looks like it. */
export const noSession = (sessionId: string | undefined): Answer =>
  deny('no_session', CONNECTION_CLOSED, "This needs an open session, as from 'sealwire connect'", {
    sessionId,
  })

export const EMPTY: Answer = { text: '{}', result: {} }
export const SERVER_GONE = /* @__PURE__ */ fail(CONNECTION_CLOSED, 'The MCP server is not running')
export const CALL_CANCELLED = /* @__PURE__ */ fail(CONNECTION_CLOSED, 'The call was cancelled')
export const INTERNAL = /* @__PURE__ */ fail(INTERNAL_ERROR, 'Internal error')

/** `id` is JSON. */
export const responseText = (id: string, { text, error }: Answer): string =>
  `{"jsonrpc":"2.0","id":${id},"${error ? 'error' : 'result'}":${text}}`

/** Gives the answer with its result edited. An error passes as it is. */
export function editResult(answer: Answer, edit: (result: Members) => void): Answer {
  if (answer.error) return answer
  const result = Members.of(answer.text)
  edit(result)
  return { text: String(result), result: answer.result! }
}

const LONGEST_QUOTE = 128

/** A caller's text, cut to a length fit for messages and logs. */
export const clip = (text: string): string => text.slice(0, LONGEST_QUOTE).toWellFormed()
