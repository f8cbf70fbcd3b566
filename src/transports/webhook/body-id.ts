// Finds an event's id in its JSON. Parsing the whole body would cost more than verifying it.
import { parseJson } from '../../internal/json.js'
import { MAX_ID_LENGTH } from '../../internal/limits.js'

const SPACE = 0x20
const QUOTE = 0x22
const COLON = 0x3a
const BACKSLASH = 0x5c
const OPEN_BRACE = 0x7b
const CLOSE_BRACE = 0x7d

function skipSpace(json: Uint8Array, at: number): number {
  while (at < json.length && json[at]! <= SPACE) at++
  return at
}

/** Gives the place after the string whose opening quote is at `at`. */
function skipString(json: Uint8Array, at: number): number {
  for (at++; at < json.length; at++) {
    const byte = json[at]
    if (byte === QUOTE) break
    if (byte === BACKSLASH) at++
  }
  return at + 1
}

function spells(json: Uint8Array, at: number, name: string): boolean {
  for (let index = 0; index < name.length; index++)
    if (json[at + index] !== name.charCodeAt(index)) return false
  return true
}

function readId(json: Uint8Array, at: number): string | undefined {
  if (json[at] !== QUOTE) return undefined
  const end = skipString(json, at)
  const id = end - at <= MAX_ID_LENGTH + 2 && parseJson(json.subarray(at, end))
  return typeof id === 'string' && id !== '' && id.isWellFormed() ? id : undefined
}

/**
 * Reads the member `name` of the object that starts at `start`. Nested objects and the insides of strings are
 * skipped, because a provider's customers write those.
 */
export function findBodyId(json: Uint8Array, start: number, name: string): string | undefined {
  let at = skipSpace(json, start)
  if (json[at++] !== OPEN_BRACE) return undefined
  // Arrays need no counting: a string in one is never followed by a colon.
  for (let depth = 1; depth > 0 && at < json.length;) {
    const byte = json[at]
    if (byte === QUOTE) {
      const end = skipString(json, at)
      if (depth === 1 && end - at === name.length + 2 && spells(json, at + 1, name)) {
        const next = skipSpace(json, end)
        if (json[next] === COLON) return readId(json, skipSpace(json, next + 1))
      }
      at = end
    } else {
      if (byte === OPEN_BRACE) depth++
      else if (byte === CLOSE_BRACE) depth--
      at++
    }
  }
  return undefined
}
