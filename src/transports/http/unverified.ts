// What a signed fetch makes of a response that it cannot trust.
import type { Rejection } from '../../binding/index.js'
import { type ErrorCode, SealwireError } from '../../errors.js'

const UNAVAILABLE = ['host_unavailable', 'The server, or a proxy before it, is unavailable'] as const

/** A server's refusals and a proxy's errors are never signed, so only their status tells them apart. */
const UNSIGNED: Record<number, readonly [ErrorCode, string]> = {
  401: ['unauthorized', "The server refused the request's signature: its telemetry says why"],
  403: ['forbidden', 'The server does not allow this sender to make this request'],
  409: [
    'possibly_replayed',
    'The server may have accepted the request before: sign it again if that is safe',
  ],
  413: ['too_large', 'The server refused the body as too large, or as a streamed upload'],
  429: ['rate_limited', 'The server, or a proxy before it, asks for fewer requests or for a nonce'],
  502: UNAVAILABLE,
  503: UNAVAILABLE,
  504: UNAVAILABLE,
}

const GRANT_REFUSALS: readonly (readonly [ErrorCode, string])[] = [
  ['grant_required', 'The server requires a grant'],
  ['invalid_grant', 'The server does not trust the grant: its telemetry says why'],
  ['grant_expired', 'The server says that the grant has expired'],
  ['grant_denied', 'The server says that the grant does not cover this sender, method and path'],
]

/**
 * Thrown by a signed fetch when nothing shows that a response is genuine. The request may or may not have been
 * carried out.
 */
export class UnverifiedResponseError extends SealwireError {
  override name = 'UnverifiedResponseError'
  /** Only a hint, since anyone on the path could have chosen it. */
  readonly status: number

  constructor(rejection: Rejection, status: number, refusal?: string | null) {
    const ofGrant = status === 403 ? GRANT_REFUSALS.find(([code]) => code === refusal) : undefined
    const hint = rejection.code === 'missing_signature' ? (ofGrant ?? UNSIGNED[status]) : undefined
    const [code, message] = hint ?? [
      rejection.code,
      `The response is not verified, and the request may have run. ${rejection.message}`,
    ]
    super(code, `${message} (HTTP status ${status})`)
    this.status = status
  }
}

/** Has the unverified status, and nothing else that the peer chose. Its body is in the form that most SDKs show. */
export function statusResponse({ code, message, status }: UnverifiedResponseError): Response {
  return Response.json({ error: { code, message } }, { status, headers: { 'x-sealwire-unverified': code } })
}
