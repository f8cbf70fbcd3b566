export const QUOTE = 0x22
export const PLUS = 0x2b
export const COMMA = 0x2c
export const MINUS = 0x2d
export const POINT = 0x2e
export const ZERO = 0x30
export const COLON = 0x3a
export const OPEN_BRACKET = 0x5b
export const BACKSLASH = 0x5c
export const CLOSE_BRACKET = 0x5d
export const LETTER_E = 0x65
export const LETTER_U = 0x75
export const OPEN_BRACE = 0x7b
export const CLOSE_BRACE = 0x7d

export function byteAt(at: usize): i32 {
  return load<u8>(at)
}

export function isDigit(byte: i32): bool {
  return <u32>(byte - ZERO) < 10
}

/** Skips JSON's four whitespace characters. */
export function skipSpace(at: usize): usize {
  while (byteAt(at) <= 0x20 && ((<u64>0x100002600) >> byteAt(at)) & 1) at++
  return at
}
