import { prefixMask } from './blocks'

/** Checks each byte against the three before it (RFC 3629, section 4). */
export function isUtf8(start: usize, end: usize): bool {
  let errors = i8x16.splat(0)
  let previous = errors
  // The last block is padded with zeros, which exposes a sequence that was cut short.
  for (let at = start; at <= end; at += 16) {
    let block = v128.load(at)
    if (end - at < 16) block = v128.and(block, prefixMask(end - at))
    if (i8x16.bitmask(v128.or(block, previous)) != 0) {
      const back1 = i8x16.shuffle(
        previous,
        block,
        15,
        16,
        17,
        18,
        19,
        20,
        21,
        22,
        23,
        24,
        25,
        26,
        27,
        28,
        29,
        30,
      )
      const back2 = i8x16.shuffle(
        previous,
        block,
        14,
        15,
        16,
        17,
        18,
        19,
        20,
        21,
        22,
        23,
        24,
        25,
        26,
        27,
        28,
        29,
      )
      const back3 = i8x16.shuffle(
        previous,
        block,
        13,
        14,
        15,
        16,
        17,
        18,
        19,
        20,
        21,
        22,
        23,
        24,
        25,
        26,
        27,
        28,
      )
      const mustContinue = v128.or(atLeast(back1, 0xc0), v128.or(atLeast(back2, 0xe0), atLeast(back3, 0xf0)))
      const misplaced = v128.xor(mustContinue, continues(block))
      const neverValid = v128.or(atLeast(block, 0xf5), equals(v128.and(block, i8x16.splat(-2)), 0xc0))
      const badThreeBytes = v128.bitselect(equals(back1, 0xed), equals(back1, 0xe0), atLeast(block, 0xa0))
      const badFourBytes = v128.bitselect(equals(back1, 0xf4), equals(back1, 0xf0), atLeast(block, 0x90))
      errors = v128.or(errors, v128.or(v128.or(misplaced, neverValid), v128.or(badThreeBytes, badFourBytes)))
    }
    previous = block
  }
  return !v128.any_true(errors)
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

/** Widens valid UTF-8 to UTF-16, and returns the end of the output. */
export function toUtf16(at: usize, end: usize, target: usize): usize {
  while (at < end) {
    const word = load<u32>(at)
    if ((word & 0x80) == 0) {
      const block = v128.load(at)
      v128.store(target, i16x8.extend_low_i8x16_u(block))
      v128.store(target, i16x8.extend_high_i8x16_u(block), 16)
      const run = min<usize>(ctz(i8x16.bitmask(block) | 0x10000), end - at)
      at += run
      target += run << 1
    } else if ((word & 0x20) == 0) {
      store<u16>(target, ((word & 0x1f) << 6) | ((word >> 8) & 0x3f))
      at += 2
      target += 2
    } else if ((word & 0x10) == 0) {
      store<u16>(target, ((word & 0x0f) << 12) | ((word >> 2) & 0xfc0) | ((word >> 16) & 0x3f))
      at += 3
      target += 2
    } else {
      const point =
        ((word & 7) << 18) | ((word << 4) & 0x3f000) | ((word >> 10) & 0xfc0) | ((word >> 24) & 0x3f)
      store<u16>(target, 0xd7c0 + (point >> 10))
      store<u16>(target, 0xdc00 | (point & 0x3ff), 2)
      at += 4
      target += 4
    }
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
