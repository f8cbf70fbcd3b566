// AATP's dictionary compression, over the index that src/kernel/dictionary-index.ts builds.
import { copy64 } from './blocks'
import { byteAt } from './chars'

const ESCAPE = 0x1b
const EACH_BYTE: u64 = 0x0101010101010101

const SAMPLED_PLACES = 6
const SAMPLE_BYTES = 64 * 32
const HASH_BITS = 14
const INDEX = memory.data(1408 + (1 << HASH_BITS) + SAMPLED_PLACES * SAMPLE_BYTES + 255 * 256 + 64, 64)
const MULTIPLIER = INDEX
const COUNT = INDEX + 4
const NIBBLES = INDEX + 64
const ENDS = INDEX + 128
const CODES = INDEX + 640
const GROUP_SIZES = INDEX + 896
const LAST_PLACES = INDEX + 1152
const GROUPS = INDEX + 1408
const SETS = GROUPS + (1 << HASH_BITS)
const ENTRIES = SETS + SAMPLED_PLACES * SAMPLE_BYTES

/** More entries than this would let nearly everything through the nibbles. */
const FEW_ENTRIES = 16
/** Eight bytes of a set hold this many ranks, whichever bit the first is at. */
const RANKS_AT_ONCE = 56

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

function equalLanes(left: usize, right: usize): u64 {
  return i8x16.bitmask(i8x16.eq(v128.load(left), v128.load(right)))
}

function matches(rank: i32, at: usize, end: usize): bool {
  const entry = entryStart(byteAt(CODES + rank))
  const last: usize = byteAt(LAST_PLACES + rank)
  if (last >= end - at) return false
  let matched: usize = 0
  let same: u64
  do {
    const left = at + matched
    const right = entry + matched
    same = equalLanes(left, right) | (equalLanes(left + 16, right + 16) << 16)
    same |= (equalLanes(left + 32, right + 32) << 32) | (equalLanes(left + 48, right + 48) << 48)
    matched += <usize>ctz(~same)
  } while (same == -1 && matched <= last)
  return matched > last
}

/** Of 64 ranks, those that allow the byte at one of the sampled places. */
function allowed(sets: usize, sample: usize, at: usize): u64 {
  return load<u64>(sets + sample * SAMPLE_BYTES + ((byteAt(at) & 63) << 5), SETS)
}

/** The rank of the group's first entry that matches, or -1. The sets rule out nearly all others, with no branch. */
function findEntry(first: i32, at: usize, end: usize): i32 {
  for (let left = byteAt(GROUP_SIZES + first); left > 0; left -= RANKS_AT_ONCE, first += RANKS_AT_ONCE) {
    const sets: usize = first >> 3
    let candidates = allowed(sets, 0, at + 3) & allowed(sets, 1, at + 4) & allowed(sets, 2, at + 5)
    candidates &= allowed(sets, 3, at + 6) & allowed(sets, 4, at + 16) & allowed(sets, 5, at + 25)
    candidates = (candidates >> (first & 7)) & (((<u64>1) << min(left, RANKS_AT_ONCE)) - 1)
    for (; candidates != 0; candidates &= candidates - 1) {
      const rank = first + <i32>ctz(candidates)
      if (matches(rank, at, end)) return rank
    }
  }
  return -1
}

function groupOf(at: usize, multiplier: u32): i32 {
  return load<u8>((load<u32>(at) * multiplier) >> (32 - HASH_BITS), GROUPS)
}

function escapeLanes(at: usize): i32 {
  return i8x16.bitmask(i8x16.eq(v128.load(at), i8x16.splat(<i8>ESCAPE)))
}

/** The group at one of eight places, in that place's byte of a word. */
function groupInLane(at: usize, lane: usize, multiplier: u32): u64 {
  return (<u64>groupOf(at + lane, multiplier)) << (lane * 8)
}

/** Copies up to the next place where an entry may start or an escape byte stands, and returns that place. */
function skipByHash(at: usize, end: usize, shift: usize, multiplier: u32): usize {
  for (; at < end; at += 8) {
    const word = load<u64>(at)
    store<u64>(at + shift, word)
    // Escape bytes become 0, and the first of those borrows.
    const others = word ^ (EACH_BYTE * ESCAPE)
    let stops = (others - EACH_BYTE) & ~others & (EACH_BYTE << 7)
    stops |= groupInLane(at, 0, multiplier) | groupInLane(at, 1, multiplier)
    stops |= groupInLane(at, 2, multiplier) | groupInLane(at, 3, multiplier)
    stops |= groupInLane(at, 4, multiplier) | groupInLane(at, 5, multiplier)
    stops |= groupInLane(at, 6, multiplier) | groupInLane(at, 7, multiplier)
    if (stops != 0) return at + <usize>(ctz(stops) >> 3)
  }
  return end
}

function allowedByNibble(at: usize, place: usize): v128 {
  return i8x16.swizzle(v128.load(NIBBLES + place * 16), v128.and(v128.load(at + place), i8x16.splat(15)))
}

/** The same for a few entries, 16 places at a time. */
function skipByNibbles(at: usize, end: usize, shift: usize): usize {
  for (; at < end; at += 16) {
    v128.store(at + shift, v128.load(at))
    const ranks = v128.and(
      v128.and(allowedByNibble(at, 0), allowedByNibble(at, 1)),
      v128.and(allowedByNibble(at, 2), allowedByNibble(at, 3)),
    )
    const stops = escapeLanes(at) | i8x16.bitmask(i8x16.ne(ranks, i8x16.splat(0)))
    if (stops != 0) return at + ctz(stops)
  }
  return end
}

/** Returns the length of the output. Bytes are copied ahead, and a code overwrites them. */
export function compress(at: usize, length: usize, target: usize): usize {
  const end = at + length
  const multiplier = load<u32>(MULTIPLIER)
  /** From a byte of the input to its place in the output. */
  let shift = target - at
  while (at < end) {
    let group = groupOf(at, multiplier)
    if (group == 0) {
      at =
        byteAt(COUNT) <= FEW_ENTRIES ? skipByNibbles(at, end, shift) : skipByHash(at, end, shift, multiplier)
      if (at >= end) break
      group = groupOf(at, multiplier)
    }
    const rank = group == 0 ? -1 : findEntry(group - 1, at, end)
    if (rank < 0) {
      // After an escape byte, the high byte is its code, 0.
      const byte = byteAt(at)
      store<u16>(at++ + shift, byte)
      shift += <usize>(byte == ESCAPE)
    } else {
      const last = byteAt(LAST_PLACES + rank)
      store<u16>(at + shift, ESCAPE | (byteAt(CODES + rank) << 8))
      at += last + 1
      shift += 1 - last
    }
  }
  return end + shift - target
}

/** A bit for each of 64 places at which an escape byte stands. */
function escapesIn(block: usize): u64 {
  const low: u32 = escapeLanes(block) | (escapeLanes(block + 16) << 16)
  return (<u64>low) | ((<u64>(escapeLanes(block + 32) | (escapeLanes(block + 48) << 16))) << 32)
}

/** Returns the length of the output, or a fault. Writes no more than `limit` bytes and a block. */
export function decompress(at: usize, length: usize, target: usize, limit: usize): i32 {
  const end = at + length
  let written: usize = 0
  while (at < end) {
    const block = at
    const blockEnd = min(block + 64, end)
    copy64(target + written, at)
    for (let escapes = escapesIn(block); escapes != 0;) {
      const escape = block + <usize>ctz(escapes)
      if (escape >= blockEnd) break
      written += escape - at
      if (written > limit) return Fault.OutputTooSmall
      if (escape + 1 == end) return Fault.TruncatedEscape
      const code = byteAt(escape + 1)
      if (code > byteAt(COUNT)) return Fault.BadCode
      const size: usize = code == 0 ? 1 : entryLength(code)
      if (written + size > limit) return Fault.OutputTooSmall
      const entry = code == 0 ? escape : entryStart(code)
      let copied: usize = 0
      do copy64(target + written + copied, entry + copied)
      while ((copied += 64) < size)
      written += size
      at = escape + 2
      copy64(target + written, at)
      // The code may be an escape byte too.
      escapes &= (<u64>-4) << (escape - block)
    }
    if (at >= blockEnd) continue
    written += blockEnd - at
    if (written > limit) return Fault.OutputTooSmall
    at = blockEnd
  }
  return <i32>written
}
