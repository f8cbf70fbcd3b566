// Helpers for loops that work on 16 bytes at a time.

const PREFIX_MASKS = memory.data<i64>([-1, -1, 0, 0])

/** All ones in the first `length` lanes, for a length from 0 to 16. */
export function prefixMask(length: usize): v128 {
  return v128.load(PREFIX_MASKS + 16 - length)
}

/** Copies whole blocks, so it may write up to 16 bytes too many. `memory.copy` is a slow call for short runs. */
export function copyBlocks(target: usize, source: usize, length: usize): usize {
  let offset: usize = 0
  do {
    v128.store(target + offset, v128.load(source + offset))
    offset += 16
  } while (offset < length)
  return target + length
}

/** Writes an ASCII literal of at most 16 characters, which the compiler stores as UTF-16. */
export function writeLiteral(target: usize, literal: string): usize {
  const units = changetype<usize>(literal)
  v128.store(target, i8x16.narrow_i16x8_u(v128.load(units), v128.load(units, 16)))
  return target + literal.length
}

export function copy64(target: usize, source: usize): void {
  v128.store(target, v128.load(source))
  v128.store(target, v128.load(source, 16), 16)
  v128.store(target, v128.load(source, 32), 32)
  v128.store(target, v128.load(source, 48), 48)
}
