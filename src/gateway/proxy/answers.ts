// What the proxy says itself, when it does not pass on a response.
import type { IncomingMessage, ServerResponse } from 'node:http'
import { errorAnswer } from '../../internal/http/answer.js'
import { linger } from '../../internal/http/node-linger.js'
import { sendAnswer } from '../../internal/http/node-output.js'
import { MAX_CALLS_PER_SENDER } from '../open-calls.js'

export interface Failure {
  status: number
  code: string
  message: string
  headers?: Record<string, string>
}

const RETRY_SOON = { 'retry-after': '1' }

const FAILURES = {
  invalid_path: { status: 400, message: 'The path is malformed, or servers would read it in different ways' },
  invalid_request: { status: 400, message: 'A GET or HEAD with a body, or a TRACE, cannot be signed' },
  forbidden: { status: 403, message: 'No route allows this sender to make this request' },
  access_withdrawn: { status: 403, message: 'A reload ended this request, which may have been carried out' },
  not_local: { status: 403, message: 'Only programs on this machine may use this proxy, and no web page' },
  too_large: { status: 413, message: 'The body exceeds maxBodyBytes: raise it, or set streamUploads' },
  rate_limited: { status: 429, message: "The sender is over the route's rate" },
  too_many_calls: { status: 429, message: `${MAX_CALLS_PER_SENDER} requests are open`, headers: RETRY_SOON },
  upgrade_not_supported: { status: 501, message: 'WebSockets cannot pass this proxy' },
  bad_gateway: { status: 502, message: 'The service could not be reached, or broke off' },
  audit_unavailable: { status: 503, message: 'The audit log cannot be written', headers: RETRY_SOON },
  shutting_down: { status: 503, message: 'The proxy stopped before the service answered' },
  gateway_timeout: { status: 504, message: 'The service did not answer within timeoutMs' },
}

export const failure = (code: keyof typeof FAILURES): Failure => ({ code, ...FAILURES[code] })

/** Once a response has begun, only a cut connection tells the client that it is not whole. */
export function sendFailure(request: IncomingMessage, response: ServerResponse, failure: Failure): void {
  if (response.headersSent) return void response.destroy()
  linger(request, response)
  sendAnswer(response, errorAnswer(failure.status, failure.code, failure.headers, failure.message))
}
