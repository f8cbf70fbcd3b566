// A strict JSON reader: what JSON.parse would repair or round without a word is an error here, with its offset.
import { type ErrorCode, SealwireError } from '../errors.js'
import { encodeUtf8 } from '../internal/utf8.js'
import {
  CLOSE_BRACE,
  CLOSE_BRACKET,
  COLON,
  COMMA,
  NEEDS_ESCAPE,
  OPEN_BRACE,
  OPEN_BRACKET,
  QUOTE,
  endOfString,
  isJsonSpace,
} from '../internal/json-text.js'

export const MAX_JSON_DEPTH = 1000

/** Thrown for JSON text that is invalid, or has no single meaning. */
export class JsonTextError extends SealwireError {
  override name = 'JsonTextError'
  /** In bytes of UTF-8, from 0. */
  readonly offset: number

  constructor(code: ErrorCode, problem: string, offset: number) {
    super(code, `${problem} at byte ${offset}`)
    this.offset = offset
  }
}

export interface JsonBuilder<T> {
  string(text: string): T
  /** Gets the literal as written. `undefined` refuses it, as `invalid_number`. */
  number(literal: string): T | undefined
  literal(value: boolean | null): T
  array(items: T[]): T
  /** The keys are distinct, and in input order. */
  object(members: Map<string, T>): T
}

const NUMBER = /-?(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][+-]?\d+)?/y
const LITERALS = [true, false, null]

/** Skips a leading byte order mark. Throws `JsonTextError`. */
export function readJson<T>(json: string, builder: JsonBuilder<T>): T {
  let at = json.startsWith('\ufeff') ? 1 : 0

  function fail(code: ErrorCode, problem: string, position = at): never {
    throw new JsonTextError(code, problem, encodeUtf8(json.slice(0, position)).length)
  }

  const unexpected = (): never =>
    fail('invalid_json', at < json.length ? 'Unexpected character' : 'Unexpected end of JSON')

  function peek(): number {
    while (isJsonSpace(json.charCodeAt(at))) at++
    return json.charCodeAt(at)
  }

  function take(code: number): boolean {
    if (peek() !== code) return false
    at++
    return true
  }

  function readString(): string {
    if (peek() !== QUOTE) unexpected()
    const end = endOfString(json, at)
    let text = json.slice(at + 1, end)
    try {
      if (end === json.length || NEEDS_ESCAPE.test(text)) text = JSON.parse(json.slice(at, end + 1)) as string
    } catch {
      fail('invalid_json', 'Invalid or unterminated string')
    }
    if (!text.isWellFormed()) fail('lone_surrogate', 'Lone surrogate in the string')
    at = end + 1
    return text
  }

  function readArray(depth: number): T {
    const items: T[] = []
    if (take(CLOSE_BRACKET)) return builder.array(items)
    do items.push(readValue(depth))
    while (take(COMMA))
    return take(CLOSE_BRACKET) ? builder.array(items) : unexpected()
  }

  function readObject(depth: number): T {
    const members = new Map<string, T>()
    if (take(CLOSE_BRACE)) return builder.object(members)
    do {
      peek()
      const keyAt = at
      const key = readString()
      if (members.has(key)) fail('duplicate_key', 'Duplicate key', keyAt)
      members.set(key, take(COLON) ? readValue(depth) : unexpected())
    } while (take(COMMA))
    return take(CLOSE_BRACE) ? builder.object(members) : unexpected()
  }

  function readValue(depth: number): T {
    const first = peek()
    if (first === QUOTE) return builder.string(readString())
    if (first === OPEN_BRACE || first === OPEN_BRACKET) {
      if (depth === MAX_JSON_DEPTH) fail('too_deep', `Nesting deeper than ${MAX_JSON_DEPTH} levels`)
      at++
      return first === OPEN_BRACE ? readObject(depth + 1) : readArray(depth + 1)
    }
    NUMBER.lastIndex = at
    if (NUMBER.test(json)) {
      const end = NUMBER.lastIndex
      const number = builder.number(json.slice(at, end))
      if (number === undefined) fail('invalid_number', 'A number that cannot be kept exactly')
      at = end
      return number
    }
    const literal = LITERALS.find((value) => json.startsWith(`${value}`, at))
    if (literal === undefined) return unexpected()
    at += `${literal}`.length
    return builder.literal(literal)
  }

  const value = readValue(0)
  return Number.isNaN(peek()) ? value : unexpected()
}
