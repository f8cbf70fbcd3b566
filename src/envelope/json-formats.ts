import { kernel } from '../kernel/backend.js'
import type { Envelope } from '../kernel/envelope-model.js'
import { quoteString } from '../internal/json-text.js'

export type JsonFormat = 'json' | 'compact'

const optional = (key: string, text: string | undefined): string =>
  text === undefined ? '' : key + quoteString(text)

/** Written out by hand, in 7h3's order: `JSON.stringify` takes several times as long, above all over the content. */
export function encodeJson({ header, body, signature }: Envelope, format: JsonFormat): string {
  const { timestampMs, ttlMs } = header
  const [version, id, sender, nonce] = [header.version, header.messageId, header.sender, header.nonce].map(
    quoteString,
  )
  const intent = quoteString(body.intent)
  const content = kernel().quoteText(body.content)
  const keyId = signature && quoteString(signature.keyId)
  const value = signature && quoteString(signature.value)
  return format === 'json'
    ? `{"header":{"version":${version},"messageId":${id},"timestampMs":${timestampMs},"ttlMs":${ttlMs},"sender":${sender}` +
        `${optional(',"recipient":', header.recipient)},"nonce":${nonce}},"body":{"intent":${intent},"content":${content}` +
        `${optional(',"capability":', body.capability)}${optional(',"correlationId":', body.correlationId)}}` +
        (signature ? `,"signature":{"alg":"${signature.alg}","keyId":${keyId},"value":${value}}}` : '}')
    : `{"v":${version},"mid":${id},"ts":${timestampMs},"ttl":${ttlMs},"s":${sender}${optional(',"r":', header.recipient)}` +
        `,"n":${nonce},"i":${intent},"c":${content}${optional(',"cap":', body.capability)}${optional(',"cid":', body.correlationId)}` +
        (signature ? `,"sig":{"a":"${signature.alg}","k":${keyId},"v":${value}}}` : '}')
}
