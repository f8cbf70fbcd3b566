import { decodeUtf8 } from './utf8.js'

/** Gives `undefined` for anything but valid JSON. The engine's own error is dropped, because it quotes the text. */
export function parseJson(json: string | Uint8Array | undefined): unknown {
  try {
    return JSON.parse((typeof json === 'object' ? decodeUtf8(json) : json) ?? '')
  } catch {
    return undefined
  }
}

const NOT_PRINTABLE_ASCII = /[^ -~]/g

export const escapeUnit = (unit: string): string => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`

/** Makes the output of `JSON.stringify` safe for a header. It parses to the same value, so signatures hold. */
export function toAsciiJson(json: string): string {
  return json.replace(NOT_PRINTABLE_ASCII, escapeUnit)
}
