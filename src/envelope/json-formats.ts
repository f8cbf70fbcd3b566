import type { Envelope } from '../kernel/envelope-model.js'
import {
  CLOSE_BRACE,
  CLOSE_BRACKET,
  COMMA,
  OPEN_BRACE,
  OPEN_BRACKET,
  QUOTE,
  endOfString,
} from '../kernel/json-text.js'

export type JsonFormat = 'json' | 'compact'

/** The envelope's keys must be in 7h3's order, as the builders leave them. */
export function encodeJson(envelope: Envelope, format: JsonFormat): string {
  if (format === 'json') return JSON.stringify(envelope)
  const { header, body, signature } = envelope
  return JSON.stringify({
    v: header.version,
    mid: header.messageId,
    ts: header.timestampMs,
    ttl: header.ttlMs,
    s: header.sender,
    r: header.recipient,
    n: header.nonce,
    i: body.intent,
    c: body.content,
    cap: body.capability,
    cid: body.correlationId,
    sig: signature && { a: signature.alg, k: signature.keyId, v: signature.value },
  })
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
