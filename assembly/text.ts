import { prefixMask } from './blocks'
import { isUtf8, toUtf16 } from './utf8'

const INVALID_TEXT = -1

/** Like `gatherTexts`, but gives up on anything that is not ASCII. */
export function gatherAscii(base: usize, bounds: usize, count: u32, ends: usize, target: usize): bool {
  let highBits = i8x16.splat(0)
  let length: usize = 0
  for (let index: u32 = 0; index < count; index++) {
    let at = base + load<u32>(bounds + index * 8)
    const end = base + load<u32>(bounds + index * 8, 4)
    for (; at + 16 < end; at += 16, length += 16) {
      const block = v128.load(at)
      v128.store(target + length, block)
      highBits = v128.or(highBits, block)
    }
    const last = v128.and(v128.load(at), prefixMask(end - at))
    v128.store(target + length, last)
    highBits = v128.or(highBits, last)
    length += end - at
    store<u32>(ends + index * 4, length)
  }
  return i8x16.bitmask(highBits) == 0
}

/**
 * Joins `count` UTF-8 texts, given as pairs of offsets from `base`, so that the host decodes once and slices.
 * Lists where each ends at `ends`. Returns the bytes per character: 1 for ASCII, else 2 for UTF-16, which
 * engines turn into a string several times faster than UTF-8.
 */
export function gatherTexts(base: usize, bounds: usize, count: u32, ends: usize, target: usize): i32 {
  if (gatherAscii(base, bounds, count, ends, target)) return 1
  let at = target
  for (let index: u32 = 0; index < count; index++) {
    const start = base + load<u32>(bounds + index * 8)
    const end = base + load<u32>(bounds + index * 8, 4)
    if (!isUtf8(start, end)) return INVALID_TEXT
    at = toUtf16(start, end, at)
    store<u32>(ends + index * 4, (at - target) >> 1)
  }
  return 2
}
