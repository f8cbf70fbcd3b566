// AATP's dictionary compression, over the index that src/kernel/dictionary-index.ts builds.
import { copyBlocks } from './blocks'
import { byteAt } from './chars'

const ESCAPE = 0x1b

const INDEX = memory.data(5248 + 255 * 256 + 16, 16)
const FILTERS = INDEX
const COUNT = INDEX + 96
const SINGLES = INDEX + 128
const NEXT = INDEX + 384
const ENDS = INDEX + 640
const HEADS = INDEX + 1152
const ENTRIES = INDEX + 5248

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

/** The code of the first entry that matches at `at`, or 0. */
function findEntry(at: usize, end: usize): i32 {
  const single = byteAt(SINGLES + byteAt(at))
  let code = byteAt(HEADS + (((byteAt(at) << 5) ^ byteAt(at + 1)) & 4095))
  for (; code != 0 && (single == 0 || code < single); code = byteAt(NEXT + code)) {
    const entry = entryStart(code)
    const length = entryLength(code)
    let matched: usize = 0
    let differences = 0
    for (; differences == 0 && matched < length; matched += ctz(differences | 0x10000)) {
      differences = i8x16.bitmask(i8x16.ne(v128.load(at + matched), v128.load(entry + matched)))
    }
    if (matched >= length && length <= end - at) return code
  }
  return single
}

/** Returns the length of the output. */
export function compress(start: usize, length: usize, target: usize): usize {
  const end = start + length
  const nibble = i8x16.splat(15)
  let copied = start
  let output = target
  for (let block = start; block < end; block = max(block + 16, copied)) {
    // A lane keeps a bit only if its next three bytes could begin an entry of that group.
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
    let candidates = i8x16.bitmask(i8x16.eq(groups, i8x16.splat(0))) ^ 0xffff
    while (candidates != 0) {
      const at = block + ctz(candidates)
      if (at >= end) break
      const code = findEntry(at, end)
      candidates &= candidates - 1
      if (code == 0 && byteAt(at) != ESCAPE) continue
      output = copyBlocks(output, copied, at - copied)
      store<u16>(output, ESCAPE | (code << 8))
      output += 2
      copied = at + (code == 0 ? 1 : entryLength(code))
      candidates &= -1 << (<i32>min<usize>(copied - block, 16))
    }
  }
  return copyBlocks(output, copied, end - copied) - target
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
