import type { Rejection } from '../../messaging/result.js'

export interface Answer {
  status: number
  headers: Record<string, string>
  body: string
}

const errorAnswer = (status: number, error: string, headers?: Record<string, string>): Answer => ({
  status,
  headers: { 'content-type': 'application/json', 'cache-control': 'no-store', ...headers },
  body: JSON.stringify({ error }),
})

export const internalError = (): Answer => errorAnswer(500, 'internal_error')

/** One answer for every kind of forgery, so that it tells nothing about which keys exist. */
export function refusal({ code, retryable }: Rejection): Answer {
  if (retryable) return errorAnswer(503, 'unavailable', { 'retry-after': '1' })
  if (code === 'too_large') return errorAnswer(413, 'too_large')
  return errorAnswer(401, 'unauthorized', { 'www-authenticate': 'Sealwire' })
}

export const toResponse = ({ status, headers, body }: Answer): Response =>
  new Response(body || null, { status, headers })

/** What the middleware answers to a refused request: 401, 413, or 503 when it may be sent again. */
export function refusalResponse(rejection: Rejection): Response {
  return toResponse(refusal(rejection))
}
