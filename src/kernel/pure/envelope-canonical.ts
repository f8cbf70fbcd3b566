import { encodeUtf8Into } from '../../internal/utf8.js'
import type { Envelope } from '../envelope-model.js'
import type { Scratch } from '../kernel.js'
import { scratch } from './scratch.js'

export function canonicalEnvelope({ header, body }: Envelope): Scratch {
  const { capability, content, correlationId, intent } = body
  const { messageId, nonce, recipient, sender, timestampMs, ttlMs, version } = header
  // JSON.stringify keeps this key order and leaves out what is undefined, which is exactly 7h3's form.
  const text = JSON.stringify({
    body: { capability, content, correlationId, intent },
    header: { messageId, nonce, recipient, sender, timestampMs, ttlMs, version },
  })
  const bytes = scratch(text.length * 3)
  return bytes.subarray(0, encodeUtf8Into(text, bytes))
}
