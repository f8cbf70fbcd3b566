export const QUOTE = 0x22
export const COMMA = 0x2c
export const COLON = 0x3a
export const OPEN_BRACKET = 0x5b
export const BACKSLASH = 0x5c
export const CLOSE_BRACKET = 0x5d
export const OPEN_BRACE = 0x7b
export const CLOSE_BRACE = 0x7d

/** The position of the quote that closes the JSON string opening at `at`, or one past the text if none does. */
export function endOfString(json: string, at: number): number {
  while ((at = json.indexOf('"', at + 1)) >= 0) {
    let before = at - 1
    while (json.charCodeAt(before) === BACKSLASH) before--
    // Backslashes that come in pairs escape each other, and not the quote.
    if ((at - before) % 2 === 1) return at
  }
  return json.length
}

// eslint-disable-next-line no-control-regex -- JSON gives control characters a meaning
export const NEEDS_ESCAPE = /["\\\0-\x1f]/

export const quoteString = (text: string): string =>
  NEEDS_ESCAPE.test(text) ? JSON.stringify(text) : `"${text}"`

export const isJsonSpace = (code: number | undefined): boolean =>
  code === 32 || code === 10 || code === 13 || code === 9

/**
 * Cuts the text of a JSON array into the texts of its items, unparsed, or of an object into its members.
 * Stops after `limit` items. Gives `undefined` if it does not close at the end of the text.
 */
export function splitJson(json: string, opening: '[' | '{', limit?: number): string[] | undefined {
  const items: string[] = []
  const closing = opening === '[' ? CLOSE_BRACKET : CLOSE_BRACE
  let start = json.indexOf(opening) + 1
  let depth = 0
  for (let at = start; at < json.length; at++) {
    const code = json.charCodeAt(at)
    if (code === QUOTE) at = endOfString(json, at)
    else if (code === OPEN_BRACE || code === OPEN_BRACKET) depth++
    else if (depth > 0) depth -= +(code === CLOSE_BRACE || code === CLOSE_BRACKET)
    else if (code === COMMA || code === closing) {
      const item = json.slice(start, at)
      if (code === COMMA || items.length > 0 || item.trim() !== '') items.push(item)
      if (items.length === limit) return items
      if (code === closing) return json.slice(at + 1).trim() === '' ? items : undefined
      start = at + 1
    }
  }
  return undefined
}
