import { viewBytes } from '../../internal/bytes.js'
import { isRecord } from '../../internal/options.js'
import { decodeUtf8, exceedsUtf8Length } from '../../internal/utf8.js'

/** The envelope in 7h3's `{ envelope, payload }`. The payload beside it is not signed, so it is never read. */
export function unwrap7h3(body: unknown, maxBytes: number): object | undefined {
  const bytes = viewBytes(body)
  const text = bytes && bytes.length <= maxBytes ? decodeUtf8(bytes) : body
  if (typeof text !== 'string' || exceedsUtf8Length(text, maxBytes)) return undefined
  try {
    const wrapper: unknown = JSON.parse(text)
    return isRecord(wrapper) && isRecord(wrapper.envelope) ? wrapper.envelope : undefined
  } catch {
    return undefined
  }
}
