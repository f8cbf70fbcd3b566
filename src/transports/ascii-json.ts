const NOT_PRINTABLE_ASCII = /[^ -~]/g

const escapeUnit = (unit: string): string => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`

/** Makes the output of `JSON.stringify` safe for a header. It parses to the same value, so signatures hold. */
export function toAsciiJson(json: string): string {
  return json.replace(NOT_PRINTABLE_ASCII, escapeUnit)
}
