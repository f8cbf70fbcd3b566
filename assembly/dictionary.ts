// AATP's dictionary compression, over the index that src/kernel/dictionary-index.ts builds.
import { copyBlocks } from './blocks'
import { byteAt } from './chars'

const ESCAPE = 0x1b

const INDEXED_BYTES = 12
const POSITION_BYTES = 64 * 32
const INDEX = memory.data(640 + INDEXED_BYTES * POSITION_BYTES + 255 * 256 + 16, 64)
const FILTERS = INDEX
const COUNT = INDEX + 96
const ENDS = INDEX + 128
const SETS = INDEX + 640
const ENTRIES = SETS + INDEXED_BYTES * POSITION_BYTES
const CANDIDATES = memory.data(32, 16)

// In the order of EXPANSION_FAULTS, counted down from -1.
enum Fault {
  TruncatedEscape = -1,
  BadCode = -2,
  OutputTooSmall = -3,
}

export function dictionaryIndex(): usize {
  return INDEX
}

function entryStart(code: i32): usize {
  return ENTRIES + load<u16>((code - 1) << 1, ENDS)
}

function entryLength(code: i32): usize {
  return entryStart(code + 1) - entryStart(code)
}

function matches(code: i32, at: usize, end: usize): bool {
  const entry = entryStart(code)
  const length = entryLength(code)
  let matched: usize = 0
  let differences: i32
  do {
    differences = i8x16.bitmask(i8x16.ne(v128.load(at + matched), v128.load(entry + matched)))
    matched += ctz(differences | 0x10000)
  } while (differences == 0 && matched < length)
  return matched >= length && length <= end - at
}

/** The code of the first entry that matches at `at`, or 0. The sets rule out nearly all others, with no branch. */
function findEntry(at: usize, end: usize): i32 {
  let low = i8x16.splat(-1)
  let high = low
  for (let position: usize = 0; position < <usize>INDEXED_BYTES; position += 4) {
    const word = load<u32>(at + position)
    const sets = position * POSITION_BYTES
    const first = sets + ((word << 5) & 0x7e0)
    const second = sets + ((word >> 3) & 0x7e0) + POSITION_BYTES
    const third = sets + ((word >> 11) & 0x7e0) + POSITION_BYTES * 2
    const fourth = sets + ((word >> 19) & 0x7e0) + POSITION_BYTES * 3
    low = v128.and(
      low,
      v128.and(
        v128.and(v128.load(first, SETS), v128.load(second, SETS)),
        v128.and(v128.load(third, SETS), v128.load(fourth, SETS)),
      ),
    )
    high = v128.and(
      high,
      v128.and(
        v128.and(v128.load(first, SETS + 16), v128.load(second, SETS + 16)),
        v128.and(v128.load(third, SETS + 16), v128.load(fourth, SETS + 16)),
      ),
    )
  }
  v128.store(CANDIDATES, low)
  v128.store(CANDIDATES, high, 16)
  const zero = i8x16.splat(0)
  for (
    let octets = ~(i8x16.bitmask(i8x16.eq(low, zero)) | (i8x16.bitmask(i8x16.eq(high, zero)) << 16));
    octets != 0;
    octets &= octets - 1
  ) {
    for (let bits = byteAt(CANDIDATES + ctz(octets)); bits != 0; bits &= bits - 1) {
      const code = ctz(octets) * 8 + ctz(bits) + 1
      if (matches(code, at, end)) return code
    }
  }
  return 0
}

/** The lanes at which an entry or an escape byte could start, judged by three bytes each. */
function possibleStarts(block: usize): i32 {
  const nibble = i8x16.splat(15)
  let groups = i8x16.splat(-1)
  for (let position: usize = 0; position < 3; position++) {
    const bytes = v128.load(block + position)
    const low = i8x16.swizzle(v128.load(position << 5, FILTERS), v128.and(bytes, nibble))
    const high = i8x16.swizzle(
      v128.load(position << 5, FILTERS + 16),
      v128.and(i16x8.shr_u(bytes, 4), nibble),
    )
    groups = v128.and(groups, v128.and(low, high))
  }
  return i8x16.bitmask(i8x16.eq(groups, i8x16.splat(0))) ^ 0xffff
}

/** Returns the length of the output. */
export function compress(at: usize, length: usize, target: usize): usize {
  const end = at + length
  let output = target
  while (at < end) {
    const code = findEntry(at, end)
    if (code != 0 || byteAt(at) == ESCAPE) {
      store<u16>(output, ESCAPE | (code << 8))
      output += 2
      at += code == 0 ? 1 : entryLength(code)
      continue
    }
    store<u8>(output++, byteAt(at++))
    for (; at < end; at += 16, output += 16) {
      v128.store(output, v128.load(at))
      const starts = possibleStarts(at)
      if (starts == 0) continue
      at += ctz(starts)
      output += ctz(starts)
      break
    }
  }
  // The last run of literals may have gone past the end.
  return output - (at - end) - target
}

/** Returns the length of the output, or a fault. Writes no more than `limit` bytes and a block. */
export function decompress(at: usize, length: usize, target: usize, limit: usize): i32 {
  const end = at + length
  let written: usize = 0
  while (at < end) {
    const block = v128.load(at)
    v128.store(target + written, block)
    const run = min<usize>(ctz(i8x16.bitmask(i8x16.eq(block, i8x16.splat(<i8>ESCAPE))) | 0x10000), end - at)
    at += run
    written += run
    if (written > limit) return Fault.OutputTooSmall
    if (run == 16 || at == end) continue
    if (at + 1 == end) return Fault.TruncatedEscape
    const code = byteAt(at + 1)
    if (code > byteAt(COUNT)) return Fault.BadCode
    const size: usize = code == 0 ? 1 : entryLength(code)
    if (written + size > limit) return Fault.OutputTooSmall
    copyBlocks(target + written, code == 0 ? at : entryStart(code), size)
    written += size
    at += 2
  }
  return <i32>written
}
