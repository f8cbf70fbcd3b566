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
  for (at++; at < json.length; at++) {
    const code = json.charCodeAt(at)
    if (code === QUOTE) return at
    if (code === BACKSLASH) at++
  }
  return json.length
}

// eslint-disable-next-line no-control-regex -- JSON gives control characters a meaning
export const NEEDS_ESCAPE = /["\\\0-\x1f]/

export const quoteString = (text: string): string =>
  NEEDS_ESCAPE.test(text) ? JSON.stringify(text) : `"${text}"`

export const isJsonSpace = (code: number | undefined): boolean =>
  code === 32 || code === 10 || code === 13 || code === 9
