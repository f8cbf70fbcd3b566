// Reads a JSON string. The input must end in a zero byte, which no string may hold.
import { BACKSLASH, LETTER_U, QUOTE, byteAt, isDigit } from './chars'
import { compactHigh, compactLow } from './compactions'
import { writeCodePoint } from './utf8'

const ODD_BITS = 0xaaaaa

/** By low nibble: the escape letters r, t, backslash, n and slash, and what they stand for. */
const LETTERS = memory.data<u8>([1, 0, 0x72, 0, 0x74, 0, 0, 0, 0, 0, 0, 0, 0x5c, 0, 0x6e, 0x2f], 16)
const MEANINGS = memory.data<u8>([0, 0, 13, 0, 9, 0, 0, 0, 0, 0, 0, 0, 0x5c, 0, 10, 0x2f], 16)

/** The end of the text that the last `unescapeText` wrote. */
export let unescapedEnd: usize = 0

/** Negative unless four hexadecimal digits stand at `at`. */
function readHex(at: usize): i32 {
  let value = 0
  for (let index = 0; index < 4; index++) {
    const byte = byteAt(at + index)
    const letter = (byte | 0x20) - 0x61
    value = (value << 4) | (isDigit(byte) ? byte & 15 : <u32>letter < 6 ? letter + 10 : -1)
  }
  return value
}

/** Appends the escape at `at` and returns its end, or 0 if it is invalid or a lone surrogate. */
function readEscape(at: usize): usize {
  const letter = byteAt(at + 1)
  let point = -1
  at += 2
  if (letter == LETTER_U) {
    point = readHex(at)
    at += 4
    if (point >> 11 == 0x1b) {
      const low = load<u16>(at) == <u16>(BACKSLASH | (LETTER_U << 8)) ? readHex(at + 2) : -1
      point = point < 0xdc00 && low >> 10 == 0x37 ? ((point - 0xd7c0) << 10) | (low & 0x3ff) : -1
      at += 6
    }
  } else if (letter == byteAt(LETTERS + (letter & 15))) point = byteAt(MEANINGS + (letter & 15))
  else if (letter == QUOTE) point = QUOTE
  else if (letter == 0x62) point = 8
  else if (letter == 0x66) point = 12
  if (point < 0) return 0
  unescapedEnd = writeCodePoint(unescapedEnd, point)
  return at
}

/** Goes byte by byte up to `limit` or the closing quote, and returns where it stopped, or 0. */
function unescapeBytes(at: usize, limit: usize): usize {
  while (at != 0 && at < limit) {
    const byte = byteAt(at)
    if (byte == QUOTE) break
    if (byte < 0x20) return 0
    if (byte == BACKSLASH) at = readEscape(at)
    else store<u8>(unescapedEnd++, byteAt(at++))
  }
  return at
}

/** Starts after the opening quote. Returns the position after the closing one, or 0 for a bad string. */
export function unescapeText(at: usize, target: usize): usize {
  // 1 when the last block ended in a backslash that escapes this block's first byte.
  let carry = 0
  while (true) {
    const block = v128.load(at)
    const backslashes = i8x16.bitmask(i8x16.eq(block, i8x16.splat(<i8>BACKSLASH)))
    const quotes = i8x16.bitmask(i8x16.eq(block, i8x16.splat(<i8>QUOTE)))
    const controls = i8x16.bitmask(i8x16.le_u(block, i8x16.splat(0x1f)))

    // The borrow runs through each series of backslashes, and marks every other one and the byte after the last.
    const openers = backslashes & ~carry
    const series = (((openers << 1) | ODD_BITS) - openers) ^ ODD_BITS
    const escaped = (series ^ (backslashes | carry)) & 0xffff
    const length = ctz((quotes & ~escaped) | 0x10000)
    const lanes = (1 << length) - 1
    const dropped = series & backslashes & lanes

    const nibbles = v128.and(block, i8x16.splat(15))
    const letters = i8x16.eq(i8x16.swizzle(v128.load(LETTERS), nibbles), block)
    if ((controls | (escaped & ~(i8x16.bitmask(letters) | quotes))) & lanes) {
      unescapedEnd = target
      at = unescapeBytes(at - carry, at + 16)
      if (at == 0) return 0
      target = unescapedEnd
      carry = 0
      continue
    }

    const bits = i64x2.splat(0x8040201008040201)
    const spread = i8x16.swizzle(i32x4.splat(escaped), i64x2(0, 0x0101010101010101))
    const replaced = v128.and(i8x16.eq(v128.and(spread, bits), bits), letters)
    const text = v128.bitselect(i8x16.swizzle(v128.load(MEANINGS), nibbles), block, replaced)
    v128.store(target, compactLow(text, dropped))
    v128.store(target + 8 - popcnt(dropped & 255), compactHigh(text, dropped))
    target += length - popcnt(dropped)
    if (length < 16) {
      unescapedEnd = target
      return at + length + 1
    }
    carry = dropped >> 15
    at += 16
  }
}
