import type { RejectionCode } from '../../errors.js'

/** An HTTP response as plain data, for any framework to send. */
export interface Answer {
  status: number
  headers: Record<string, string>
  body: string
}

export const errorAnswer = (
  status: number,
  error: string,
  headers?: Record<string, string>,
  message?: string,
): Answer => ({
  status,
  headers: { 'content-type': 'application/json', 'cache-control': 'no-store', ...headers },
  body: JSON.stringify({ error, message }),
})

export const internalError = (): Answer => errorAnswer(500, 'internal_error')

/** Repeats a grant's code, so that a client need not wait for an unverified body. */
export const REFUSAL_HEADER = 'x-sealwire-refusal'

/** These come only after the request's own signature has held. */
export const isGrantRefusal = (code: RejectionCode): boolean =>
  code === 'invalid_grant' || code.startsWith('grant_')

/** Every kind of forgery gets the same answer, so that a stranger cannot learn which keys exist. */
export function refusalAnswer({ code, retryable }: { code: RejectionCode; retryable: boolean }): Answer {
  if (retryable) return errorAnswer(503, 'unavailable', { 'retry-after': '1' })
  if (code === 'policy_denied') return errorAnswer(403, 'forbidden')
  if (isGrantRefusal(code)) return errorAnswer(403, code, { [REFUSAL_HEADER]: code })
  // Only a genuine message gets this far, and its sender must learn that it may have to sign again.
  if (code === 'possibly_replayed') return errorAnswer(409, code)
  if (code === 'nonce_required') return errorAnswer(429, code)
  if (code === 'too_large') return errorAnswer(413, 'too_large')
  return errorAnswer(401, 'unauthorized', { 'www-authenticate': 'Sealwire' })
}

export const toResponse = ({ status, headers, body }: Answer): Response =>
  new Response(body || null, { status, headers })
