// Finds an event's id in its JSON. Parsing the whole body would cost more than verifying it.
import { BACKSLASH, CLOSE_BRACE, COLON, OPEN_BRACE, QUOTE } from '../../internal/json-text.js'
import { parseJson } from '../../internal/json.js'
import { MAX_ID_LENGTH } from '../../internal/limits.js'
import { decodeUtf8 } from '../../internal/utf8.js'

/** The member of a JSON object that names the event. */
export interface IdMember {
  name: string
  /** Whether the provider writes it after the content. That only chooses the end at which the search starts. */
  comesLate: boolean
}

const SPACE = 0x20

function skipSpace(json: Uint8Array, at: number): number {
  while (at < json.length && json[at]! <= SPACE) at++
  return at
}

function isEscaped(json: Uint8Array, at: number): boolean {
  let before = at - 1
  while (json[before] === BACKSLASH) before--
  return (at - before) % 2 === 0
}

/** From one of a string's quotes, finds the other. It stops at the edge of the bytes if there is none. */
function otherQuote(json: Uint8Array, at: number, step: number): number {
  const { length } = json
  for (at += step; at > 0 && at < length; at += step) if (json[at] === QUOTE && !isEscaped(json, at)) break
  return at
}

function spells(json: Uint8Array, at: number, name: string): boolean {
  for (let index = 0; index < name.length; index++)
    if (json[at + index] !== name.charCodeAt(index)) return false
  return true
}

function readId(json: Uint8Array, at: number): string | undefined {
  if (json[at] !== QUOTE) return undefined
  const end = otherQuote(json, at, 1)
  const text = json[end] === QUOTE && end - at - 1 <= MAX_ID_LENGTH && decodeUtf8(json.subarray(at + 1, end))
  const id = text && text.includes('\\') ? parseJson(`"${text}"`) : text
  return typeof id === 'string' && id !== '' && id.isWellFormed() ? id : undefined
}

/**
 * Reads a member of the object that starts at `start`. Nested objects and the insides of strings are skipped,
 * because a provider's customers write those.
 */
export function findBodyId(
  json: Uint8Array,
  start: number,
  { name, comesLate }: IdMember,
): string | undefined {
  if (json[skipSpace(json, start)] !== OPEN_BRACE) return undefined
  const { length } = json
  const step = comesLate ? -1 : 1
  // Arrays need no counting: a string in one is never followed by a colon.
  for (let at = comesLate ? length - 1 : start, depth = 0; at >= start && at < length; at += step) {
    const byte = json[at]
    if (byte === OPEN_BRACE) depth += step
    else if (byte === CLOSE_BRACE) depth -= step
    else if (byte === QUOTE) {
      const from = at
      at = otherQuote(json, from, step)
      const first = Math.min(from, at) + 1
      if (depth !== 1 || Math.abs(at - from) !== name.length + 1 || !spells(json, first, name)) continue
      const next = skipSpace(json, first + name.length + 1)
      if (json[next] === COLON) return readId(json, skipSpace(json, next + 1))
    }
  }
  return undefined
}
