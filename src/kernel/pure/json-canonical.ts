import { decodeUtf8, encodeUtf8 } from '../../internal/utf8.js'
import { type JsonBuilder, JsonTextError, readJson } from '../json-reader.js'
import { quoteString } from '../../internal/json-text.js'
import type { Scratch } from '../kernel.js'

/** ECMAScript's spelling of a JSON number, unless it overflows or is an integer that would become another. */
export function canonicalNumber(literal: string): string | undefined {
  const value = Number(literal)
  if (!Number.isFinite(value)) return undefined
  const spelling = `${value}`
  if (Number.isSafeInteger(value) || /[.eE]/.test(literal)) return spelling
  const [digits, exponent] = spelling.replace('.', '').split('e') as [string, string?]
  const inFull = exponent ? digits.padEnd(Number(exponent) + (value < 0 ? 2 : 1), '0') : digits
  return inFull === literal ? spelling : undefined
}

// Concatenating, unlike `join`, copies nothing until the end, so depth does not multiply the work.
const canonicalText: JsonBuilder<string> = {
  string: quoteString,
  number: canonicalNumber,
  literal: String,
  array: (items) => `[${items.reduce((text, item) => (text ? `${text},${item}` : item), '')}]`,
  object(members) {
    let text = ''
    for (const key of [...members.keys()].sort())
      text += `${text && ','}${quoteString(key)}:${members.get(key)}`
    return `{${text}}`
  },
}

/** A lenient decoder gives back the same bytes up to the first bad sequence. */
function invalidUtf8(bytes: Uint8Array): never {
  const repaired = encodeUtf8(new TextDecoder('utf-8', { ignoreBOM: true }).decode(bytes))
  let offset = repaired.findIndex((byte, index) => byte !== bytes[index])
  while (repaired[offset] !== 0xef) offset--
  throw new JsonTextError('bad_utf8', 'Invalid UTF-8', offset)
}

export function canonicalizeJson(json: Uint8Array): Scratch {
  return encodeUtf8(readJson(decodeUtf8(json) ?? invalidUtf8(json), canonicalText))
}
