import type { WebhookSignature } from './scheme.js'

const MAC_BYTES = 32
/** The value of each ASCII character as a hex digit, or -1. */
const VALUES = /* @__PURE__ */ Int8Array.from({ length: 128 }, (_, code) =>
  '0123456789abcdef'.indexOf(String.fromCharCode(code)),
)

/** Gives one signature if the text from `start` to `end` is the label and a MAC in lower-case hex, and otherwise none. */
export function readHexMac(text: string, label: string, start = 0, end = text.length): WebhookSignature[] {
  if (end - start !== label.length + 2 * MAC_BYTES || !text.startsWith(label, start)) return []
  const bytes = new Uint8Array(MAC_BYTES)
  let invalid = 0
  for (let index = 0, at = start + label.length; index < MAC_BYTES; index++, at += 2) {
    const high = text.charCodeAt(at)
    const low = text.charCodeAt(at + 1)
    const byte = (high | low) < VALUES.length ? (VALUES[high]! << 4) | VALUES[low]! : -1
    invalid |= byte
    bytes[index] = byte
  }
  return invalid < 0 ? [] : [{ alg: 'HS256', bytes }]
}
