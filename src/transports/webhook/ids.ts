import { MAX_ID_LENGTH } from '../../internal/limits.js'
import { invalidArgument } from '../../internal/options.js'

// With a full stop in an id, the signed bytes could be split a second way, into a message never sent.
// With a quote, they could be those of an envelope that the same key signed.
const FORBIDDEN = /[."\p{Cc}\p{Cs}]/u
const ESCAPED = /[^ -$&-~]+/g

export const isWebhookId = (id: string): boolean => id.length <= MAX_ID_LENGTH && !FORBIDDEN.test(id)

const escapeId = (id: string): string => id.replace(ESCAPED, encodeURIComponent)

/** Percent-encodes what a header cannot carry. */
export function encodeId(id: unknown): string {
  const isFit = typeof id === 'string' && id !== '' && id === id.trim() && isWebhookId(id)
  if (isFit && isWebhookId(escapeId(id))) return escapeId(id)
  throw invalidArgument(
    `id must be text of at most ${MAX_ID_LENGTH} characters, with no full stop, quote, control character or outer space`,
  )
}

/** Undoes `encodeId`. An id that it could not have written stays as it is. */
export function decodeId(header: string): string {
  if (!header.includes('%')) return header
  try {
    const id = decodeURIComponent(header)
    return isWebhookId(id) && escapeId(id) === header ? id : header
  } catch {
    return header
  }
}
