// The only error codes that AVP allows. None fits a timeout, a stale roster or a server fault, so those get a status
// and no code.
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

export type AvpErrorCode = keyof typeof STATUS_BY_CODE

export function jsonResponse(json: string, status = 200, headers?: Record<string, string>): Response {
  return new Response(json, {
    status,
    headers: { 'content-type': 'application/json', 'cache-control': 'no-store', ...headers },
  })
}

/** Thrown to end a request with an HTTP status and AVP's error body. */
export class VaultHttpError extends Error {
  readonly #reason: AvpErrorCode | number
  readonly #headers: Record<string, string> | undefined

  constructor(
    reason: AvpErrorCode | 408 | 409 | 500 | 503,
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

export function tooMany(message: string, retryAfterMs: number): VaultHttpError {
  return new VaultHttpError('quota_exceeded', message, {
    'retry-after': String(Math.ceil(retryAfterMs / 1000)),
  })
}
