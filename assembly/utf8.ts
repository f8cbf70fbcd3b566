import { prefixMask } from './blocks'
import { compactHigh, compactLow } from './compactions'

/** Checks each byte against the three before it (RFC 3629, section 4). */
export function isUtf8(start: usize, end: usize): bool {
  let errors = i8x16.splat(0)
  let previous = errors
  // The last block is padded with zeros, which exposes a sequence that was cut short.
  for (let at = start; at <= end; at += 16) {
    let block = v128.load(at)
    if (end - at < 16) block = v128.and(block, prefixMask(end - at))
    if (i8x16.bitmask(v128.or(block, previous)) != 0) {
      const back1 = oneBack(previous, block)
      const back2 = twoBack(previous, block)
      const back3 = threeBack(previous, block)
      const mustContinue = v128.or(atLeast(back1, 0xc0), v128.or(atLeast(back2, 0xe0), atLeast(back3, 0xf0)))
      const misplaced = v128.xor(mustContinue, continues(block))
      const neverValid = v128.or(atLeast(block, 0xf5), equals(bits(block, 0xfe), 0xc0))
      const badThreeBytes = v128.bitselect(equals(back1, 0xed), equals(back1, 0xe0), atLeast(block, 0xa0))
      const badFourBytes = v128.bitselect(equals(back1, 0xf4), equals(back1, 0xf0), atLeast(block, 0x90))
      errors = v128.or(errors, v128.or(v128.or(misplaced, neverValid), v128.or(badThreeBytes, badFourBytes)))
    }
    previous = block
  }
  return !v128.any_true(errors)
}

function oneBack(previous: v128, block: v128): v128 {
  return i8x16.shuffle(previous, block, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30)
}

function twoBack(previous: v128, block: v128): v128 {
  return i8x16.shuffle(previous, block, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29)
}

function threeBack(previous: v128, block: v128): v128 {
  return i8x16.shuffle(previous, block, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28)
}

function bits(block: v128, mask: i32): v128 {
  return v128.and(block, i8x16.splat(<i8>mask))
}

function interleave(low: v128, high: v128): v128 {
  return i8x16.shuffle(low, high, 0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23)
}

function atLeast(block: v128, byte: i32): v128 {
  return i8x16.ge_u(block, i8x16.splat(<i8>byte))
}

function equals(block: v128, byte: i32): v128 {
  return i8x16.eq(block, i8x16.splat(<i8>byte))
}

function continues(block: v128): v128 {
  return i8x16.lt_s(block, i8x16.splat(-64))
}

/**
 * Widens valid UTF-8 to UTF-16, and returns the end of the output. Every lane works out the unit that would end
 * there, and the lanes in which none does are dropped: mixed scripts would defeat any branch.
 */
export function toUtf16(at: usize, end: usize, target: usize): usize {
  let previous = i8x16.splat(0)
  for (; at < end; at += 16) {
    const block = v128.load(at)
    // Two blocks of ASCII in a row are rare in mixed scripts, so this branch is well predicted.
    if (at + 16 <= end && i8x16.bitmask(v128.or(block, previous)) == 0) {
      v128.store(target, i16x8.extend_low_i8x16_u(block))
      v128.store(target, i16x8.extend_high_i8x16_u(block), 16)
      target += 32
      continue
    }
    const back1 = oneBack(previous, block)
    const back2 = twoBack(previous, block)
    const isTrailing = continues(block)
    let low = v128.bitselect(v128.or(bits(block, 0x3f), bits(i16x8.shl(back1, 6), 0xc0)), block, isTrailing)
    let high = v128.or(
      bits(i16x8.shr_u(back1, 2), 0x0f),
      v128.and(bits(i16x8.shl(back2, 4), 0xf0), atLeast(back2, 0xe0)),
    )

    // Of four bytes, the third ends a high surrogate and the fourth a low one.
    if (v128.any_true(atLeast(i8x16.max_u(block, previous), 0xf0))) {
      const isThird = atLeast(back2, 0xf0)
      const middle = v128.or(bits(i16x8.shl(back1, 2), 0xfc), bits(i16x8.shr_u(block, 4), 3))
      const plane = i8x16.sub(i8x16.add(bits(back2, 7), i8x16.splat(<i8>0xd7)), atLeast(middle, 0x40))
      low = v128.bitselect(i8x16.sub(middle, i8x16.splat(0x40)), low, isThird)
      high = v128.or(
        v128.bitselect(plane, high, isThird),
        bits(atLeast(threeBack(previous, block), 0xf0), 0xdc),
      )
    }
    high = v128.and(high, isTrailing)

    const beyondEnd = (0xffff << (<i32>min<usize>(end - at, 16))) & 0xffff
    const dropped = i8x16.bitmask(v128.or(atLeast(block, 0xc0), atLeast(back1, 0xe0))) | beyondEnd
    v128.store(target, interleave(compactLow(low, dropped), compactLow(high, dropped)))
    v128.store(
      target + 16 - popcnt(dropped & 255) * 2,
      interleave(compactHigh(low, dropped), compactHigh(high, dropped)),
    )
    target += 32 - popcnt(dropped) * 2
    previous = block
  }
  return target
}

/** Steps over the valid UTF-8 that encodes `units` UTF-16 code units. */
export function skipUnits(at: usize, units: i32): usize {
  while (units > 0) {
    // Each unit takes a byte or more, so this many bytes cannot overshoot.
    const step = min(units, 16)
    const lanes = (1 << step) - 1
    const block = v128.load(at)
    units -=
      popcnt(~i8x16.bitmask(continues(block)) & lanes) + popcnt(i8x16.bitmask(atLeast(block, 0xf0)) & lanes)
    at += step
  }
  while ((load<u8>(at) & 0xc0) == 0x80) at++
  return at
}

export function writeCodePoint(target: usize, point: u32): usize {
  if (point < 0x80) {
    store<u8>(target, point)
    return target + 1
  }
  const trailing: u32 = point < 0x800 ? 1 : point < 0x10000 ? 2 : 3
  for (let index = trailing; index > 0; index--) {
    store<u8>(target + index, 0x80 | (point & 0x3f))
    point >>= 6
  }
  store<u8>(target, (0xff80 >> trailing) | point)
  return target + trailing + 1
}
