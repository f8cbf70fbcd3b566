// `redirect()` and `notFound()` of Next.js throw. Next.js would make the response afterwards, and so without a signature.

const REDIRECT = /^NEXT_REDIRECT;\w+;(.*);(3\d\d);$/s
const ERROR_STATUS = /^NEXT_HTTP_ERROR_FALLBACK;(4\d\d)$/

/** The response that such an error stands for. Any other error is thrown again. */
export function responseForNextError(error: unknown): Response {
  const digest = String((error as { digest?: unknown } | undefined)?.digest)
  const [, location, redirectStatus] = REDIRECT.exec(digest) ?? []
  if (location) return new Response(null, { status: Number(redirectStatus), headers: { location } })
  const [, status] = ERROR_STATUS.exec(digest) ?? []
  if (status) return new Response(null, { status: Number(status) })
  throw error
}
