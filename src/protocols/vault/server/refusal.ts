// AVP's schema allows no other code, and none of them fits a timeout, a stale roster or a server's fault.
const STATUS_BY_CODE = {
  bad_request: 400,
  unauthorized: 401,
  forbidden: 403,
  policy_denied: 403,
  not_found: 404,
  duplicate_repo: 409,
  too_large: 413,
  quota_exceeded: 429,
} as const

export type RefusalCode = keyof typeof STATUS_BY_CODE

export function jsonResponse(json: string, status = 200, headers?: Record<string, string>): Response {
  return new Response(json, {
    status,
    headers: { 'content-type': 'application/json', 'cache-control': 'no-store', ...headers },
  })
}

/** Ends a request with AVP's error body. */
export class Refusal extends Error {
  readonly #reason: RefusalCode | number
  readonly #headers: Record<string, string> | undefined

  constructor(
    reason: RefusalCode | 408 | 409 | 500 | 503,
    message: string,
    headers?: Record<string, string>,
  ) {
    super(message)
    this.#reason = reason
    this.#headers = headers
  }

  toResponse(): Response {
    const reason = this.#reason
    const [code, status] = typeof reason === 'number' ? [undefined, reason] : [reason, STATUS_BY_CODE[reason]]
    return jsonResponse(JSON.stringify({ error: this.message, code }), status, this.#headers)
  }
}

export function tooMany(message: string, retryAfterMs: number): Refusal {
  return new Refusal('quota_exceeded', message, { 'retry-after': String(Math.ceil(retryAfterMs / 1000)) })
}
