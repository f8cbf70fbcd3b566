// Writes text as ECMAScript's JSON.stringify does, without the outer quotes.
import { BACKSLASH, QUOTE, byteAt } from './chars'

/** The letter of each control character that has a short escape: b, t, n, f and r. */
const LETTERS = memory.data<u8>([0, 0, 0, 0, 0, 0, 0, 0, 0x62, 0x74, 0x6e, 0, 0x66, 0x72, 0, 0], 16)

/** For each 8-bit mask, the swizzle that puts lane 8, a backslash, before every marked lane. */
const EXPANSIONS = memory.data(256 * 16, 16)

function buildExpansions(): void {
  for (let mask = 0; mask < 256; mask++) {
    let at = EXPANSIONS + mask * 16
    for (let lane = 0; lane < 8; lane++) {
      if ((mask >> lane) & 1) store<u8>(at++, 8)
      store<u8>(at++, lane)
    }
  }
}
buildExpansions()

function escapeBytes(at: usize, end: usize, target: usize): usize {
  for (; at < end; at++) {
    const byte = byteAt(at)
    const letter = byte < 16 ? byteAt(LETTERS + byte) : byte == QUOTE || byte == BACKSLASH ? byte : 0
    if (letter != 0) {
      store<u16>(target, BACKSLASH | (letter << 8))
      target += 2
    } else if (byte < 0x20) {
      const low = byte & 15
      store<u32>(target, 0x3030755c) // \u00
      store<u8>(target, 0x30 + (byte >> 4), 4)
      store<u8>(target, low + (low < 10 ? 0x30 : 0x57), 5)
      target += 6
    } else {
      store<u8>(target++, byte)
    }
  }
  return target
}

function isEither(block: v128, first: v128, second: v128): v128 {
  return v128.or(i8x16.eq(block, first), i8x16.eq(block, second))
}

/** Newer V8s build a constant vector again on each turn of a loop, but keep one that was loaded. */
const SPECIALS = memory.data<u8>([<u8>BACKSLASH, <u8>QUOTE, 0x1f])

/** Returns the end of the output. Quotes and newlines take no branch, since JSON content is full of them. */
export function escapeText(at: usize, end: usize, target: usize): usize {
  const backslashes = v128.load8_splat(SPECIALS)
  const quotes = v128.load8_splat(SPECIALS, 1)
  const lastControls = v128.load8_splat(SPECIALS, 2)
  // Lists of numbers, and base64, have nothing to escape at all.
  for (; at + 16 <= end; at += 16, target += 16) {
    const block = v128.load(at)
    if (v128.any_true(v128.or(isEither(block, quotes, backslashes), i8x16.le_u(block, lastControls)))) break
    v128.store(target, block)
  }
  for (; at < end; at += 16) {
    const length = min<usize>(end - at, 16)
    const lanes = (1 << (<i32>length)) - 1
    const block = v128.load(at)
    const controls = i8x16.le_u(block, lastControls)
    const letters = i8x16.swizzle(v128.load(LETTERS), block)
    const text = v128.or(letters, v128.andnot(block, controls))
    if (i8x16.bitmask(i8x16.eq(text, i8x16.splat(0))) & lanes) {
      target = escapeBytes(at, at + length, target)
      continue
    }
    const mask = i8x16.bitmask(v128.or(isEither(block, quotes, backslashes), controls)) & lanes
    const low = v128.shuffle<u64>(text, backslashes, 0, 2)
    const high = v128.shuffle<u64>(text, backslashes, 1, 3)
    v128.store(target, i8x16.swizzle(low, v128.load((mask & 255) << 4, EXPANSIONS)))
    v128.store(target + popcnt(mask & 255), i8x16.swizzle(high, v128.load((mask >> 8) << 4, EXPANSIONS)), 8)
    target += length + popcnt(mask)
  }
  return target
}
