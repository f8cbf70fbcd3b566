// AATP's dictionary compression, over the index that src/kernel/dictionary-index.ts builds.
import { copy64, copyBlocks } from './blocks'
import { byteAt } from './chars'

const ESCAPE = 0x1b

const INDEXED_BYTES = 12
const POSITION_BYTES = 64 * 32
const HASH_BITS = 14
const INDEX = memory.data(1280 + (1 << HASH_BITS) + INDEXED_BYTES * POSITION_BYTES + 255 * 256 + 32, 64)
const MULTIPLIER = INDEX
const COUNT = INDEX + 4
const ENDS = INDEX + 64
const RANKS = INDEX + 576
const CODES = INDEX + 896
const PREFIXES = INDEX + 1280
const SETS = PREFIXES + (1 << HASH_BITS)
const ENTRIES = SETS + INDEXED_BYTES * POSITION_BYTES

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
    const low = i8x16.ne(v128.load(at + matched), v128.load(entry + matched))
    const high = i8x16.ne(v128.load(at + matched, 16), v128.load(entry + matched, 16))
    differences = i8x16.bitmask(low) | (i8x16.bitmask(high) << 16)
    matched += ctz(differences)
  } while (differences == 0 && matched < length)
  return matched >= length && length <= end - at
}

/** Of 64 ranks, those that allow the byte at this position. */
function allowedAt(sets: usize, at: usize, position: usize): u64 {
  return load<u64>(sets + position * POSITION_BYTES + ((byteAt(at + position) & 63) << 5), SETS)
}

/** The code of the first entry that matches at `at`, or 0. The sets rule out nearly all others, with no branch. */
function findEntry(at: usize, end: usize): i32 {
  const ranks = RANKS + byteAt(at)
  for (let first: usize = byteAt(ranks) & ~7; first < <usize>byteAt(ranks + 1); first += 64) {
    const sets = first >> 3
    let candidates = allowedAt(sets, at, 0) & allowedAt(sets, at, 1) & allowedAt(sets, at, 2)
    candidates &= allowedAt(sets, at, 3) & allowedAt(sets, at, 4) & allowedAt(sets, at, 5)
    candidates &= allowedAt(sets, at, 6) & allowedAt(sets, at, 7) & allowedAt(sets, at, 8)
    candidates &= allowedAt(sets, at, 9) & allowedAt(sets, at, 10) & allowedAt(sets, at, 11)
    for (; candidates != 0; candidates &= candidates - 1) {
      // The last 64 may reach past the last rank, where the code is 0.
      const code = byteAt(CODES + first + <usize>ctz(candidates))
      if (code == 0 || matches(code, at, end)) return code
    }
  }
  return 0
}

function isPrefix(word: u32, multiplier: u32): i32 {
  return load<u8>((word * multiplier) >> (32 - HASH_BITS), PREFIXES)
}

/** A bit for each of 64 places at which an entry may start, or an escape byte stands. */
function possibleStarts(block: usize): u64 {
  const multiplier = load<u32>(MULTIPLIER)
  let starts: u64 = 0
  for (let lane: usize = 0; lane < 64; lane += 8) {
    const at = block + lane
    let bits = isPrefix(load<u32>(at, 7), multiplier)
    bits = (bits << 1) + isPrefix(load<u32>(at, 6), multiplier)
    bits = (bits << 1) + isPrefix(load<u32>(at, 5), multiplier)
    bits = (bits << 1) + isPrefix(load<u32>(at, 4), multiplier)
    bits = (bits << 1) + isPrefix(load<u32>(at, 3), multiplier)
    bits = (bits << 1) + isPrefix(load<u32>(at, 2), multiplier)
    bits = (bits << 1) + isPrefix(load<u32>(at, 1), multiplier)
    bits = (bits << 1) + isPrefix(load<u32>(at), multiplier)
    bits |= i8x16.bitmask(i8x16.eq(v128.load64_zero(at), i8x16.splat(<i8>ESCAPE)))
    starts |= (<u64>bits) << lane
  }
  return starts
}

/** Returns the length of the output. Bytes are copied ahead, 64 at a time, and a code overwrites them. */
export function compress(at: usize, length: usize, target: usize): usize {
  const end = at + length
  let output = target
  while (at < end) {
    const block = at
    const blockEnd = min(block + 64, end)
    copy64(output, at)
    for (let starts = possibleStarts(block); starts != 0;) {
      const start = block + <usize>ctz(starts)
      if (start >= blockEnd) break
      starts &= starts - 1
      const code = findEntry(start, end)
      if (code == 0 && byteAt(start) != ESCAPE) continue
      output += start - at + 2
      store<u16>(output - 2, ESCAPE | (code << 8))
      at = start + (code == 0 ? 1 : entryLength(code))
      if (at >= blockEnd) break
      copy64(output, at)
      starts &= (<u64>-1) << (at - block)
    }
    if (at >= blockEnd) continue
    output += blockEnd - at
    at = blockEnd
  }
  return output - target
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
