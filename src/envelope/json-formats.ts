import { kernel } from '../kernel/backend.js'
import type { Envelope } from '../kernel/envelope-model.js'
import {
  CLOSE_BRACE,
  CLOSE_BRACKET,
  COMMA,
  OPEN_BRACE,
  OPEN_BRACKET,
  QUOTE,
  endOfString,
  quoteString,
} from '../kernel/json-text.js'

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

/**
 * Cuts the text of a JSON array into the texts of its items, unparsed, so that each is read like a lone envelope.
 * Stops after `limit` items. Gives `undefined` if the array does not close at the end of the text.
 */
export function splitJsonArray(json: string, limit: number): string[] | undefined {
  const items: string[] = []
  let start = json.indexOf('[') + 1
  let depth = 0
  for (let at = start; at < json.length; at++) {
    const code = json.charCodeAt(at)
    if (code === QUOTE) at = endOfString(json, at)
    else if (code === OPEN_BRACE || code === OPEN_BRACKET) depth++
    else if (depth > 0) depth -= +(code === CLOSE_BRACE || code === CLOSE_BRACKET)
    else if (code === COMMA || code === CLOSE_BRACKET) {
      const item = json.slice(start, at)
      if (code === COMMA || items.length > 0 || item.trim() !== '') items.push(item)
      if (items.length === limit) return items
      if (code === CLOSE_BRACKET) return json.slice(at + 1).trim() === '' ? items : undefined
      start = at + 1
    }
  }
  return undefined
}
