import { type BytesLike, viewBytes } from '../../internal/bytes.js'
import { describeValue, invalidArgument } from '../../internal/options.js'
import { writeUtf8 } from '../../internal/utf8.js'

/** A webhook's body: the bytes as they travel, or text that stands for its UTF-8. */
export type WebhookBody = string | BytesLike

export type RawBody = string | Uint8Array

const SCRATCH_BYTES = 128 * 1024
let scratch: Uint8Array | undefined

export function requireRawBody(body: unknown): RawBody {
  const raw = typeof body === 'string' ? body : viewBytes(body)
  if (raw !== undefined) return raw
  throw invalidArgument(
    `body must be the raw bytes or text, got ${describeValue(body)}: parsed JSON has lost the bytes that are ` +
      "signed. In Express, use nodeHandler() or express.raw({ type: '*/*' }) before express.json()",
  )
}

/** The result is good only until the next call, which suits a crypto provider: it reads its input at once. */
export function signedBytes(prefix: string, body: RawBody): Uint8Array {
  const room = prefix.length * 3 + (typeof body === 'string' ? body.length * 3 : body.length)
  const target = room > SCRATCH_BYTES ? new Uint8Array(room) : (scratch ??= new Uint8Array(SCRATCH_BYTES))
  const start = writeUtf8(prefix, target, 0)
  if (typeof body === 'string') return target.subarray(0, start + writeUtf8(body, target, start))
  target.set(body, start)
  return target.subarray(0, start + body.length)
}
