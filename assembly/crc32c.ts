import { prefixMask } from './blocks'

const POLYNOMIAL: u32 = 0x82f63b78
const TABLES = memory.data(16 * 1024, 64)

/** Folding overwrites the input and up to this many bytes before it. */
export const CRC_HEADROOM: usize = 5280

function buildTables(): void {
  for (let byte: u32 = 0; byte < 256; byte++) {
    let crc = byte
    for (let table: u32 = 0; table < 16; table++) {
      for (let bit = 0; bit < 8; bit++) crc = (crc >>> 1) ^ (POLYNOMIAL & -(crc & 1))
      store<u32>(TABLES + table * 1024 + byte * 4, crc)
    }
  }
}
buildTables()

/** Slicing by 16: table k advances a byte past k more. Only four of the look-ups wait for the last round. */
function updateByTables(crc: u32, at: usize, end: usize): u32 {
  for (; at + 16 <= end; at += 16) {
    const second = load<u32>(at, 4)
    const third = load<u32>(at, 8)
    const fourth = load<u32>(at, 12)
    const rest =
      load<u32>((second & 255) << 2, TABLES + 11 * 1024) ^
      load<u32>((second >>> 6) & 1020, TABLES + 10 * 1024) ^
      load<u32>((second >>> 14) & 1020, TABLES + 9 * 1024) ^
      load<u32>((second >>> 22) & 1020, TABLES + 8 * 1024) ^
      load<u32>((third & 255) << 2, TABLES + 7 * 1024) ^
      load<u32>((third >>> 6) & 1020, TABLES + 6 * 1024) ^
      load<u32>((third >>> 14) & 1020, TABLES + 5 * 1024) ^
      load<u32>((third >>> 22) & 1020, TABLES + 4 * 1024) ^
      load<u32>((fourth & 255) << 2, TABLES + 3 * 1024) ^
      load<u32>((fourth >>> 6) & 1020, TABLES + 2 * 1024) ^
      load<u32>((fourth >>> 14) & 1020, TABLES + 1024) ^
      load<u32>((fourth >>> 22) & 1020, TABLES)
    const first = load<u32>(at) ^ crc
    const lower =
      load<u32>((first & 255) << 2, TABLES + 15 * 1024) ^ load<u32>((first >>> 6) & 1020, TABLES + 14 * 1024)
    const upper =
      load<u32>((first >>> 14) & 1020, TABLES + 13 * 1024) ^
      load<u32>((first >>> 22) & 1020, TABLES + 12 * 1024)
    crc = lower ^ rest ^ upper
  }
  for (; at + 4 <= end; at += 4) {
    const word = load<u32>(at) ^ crc
    crc =
      load<u32>((word & 255) << 2, TABLES + 3 * 1024) ^
      load<u32>((word >>> 6) & 1020, TABLES + 2 * 1024) ^
      load<u32>((word >>> 14) & 1020, TABLES + 1024) ^
      load<u32>((word >>> 22) & 1020, TABLES)
  }
  for (; at < end; at++) crc = (crc >>> 8) ^ load<u32>(((crc ^ load<u8>(at)) & 255) << 2, TABLES)
  return crc
}

/** XORs the `distance` bytes before `tail` into its start. */
function carryInto(tail: usize, distance: usize): void {
  let at = tail
  const end = tail + distance
  for (; at + 16 <= end; at += 16) v128.store(at, v128.xor(v128.load(at), v128.load(at - distance)))
  v128.store(at, v128.xor(v128.load(at), v128.and(v128.load(at - distance), prefixMask(end - at))))
}

// Dividing by a sparse multiple of the polynomial takes only XORs, and keeps the CRC ("Chorba", Russell 2024). Both
// folds return where the remainder starts.

function beginFold(start: usize, end: usize, degree: usize): usize {
  for (let at = start - ((degree + 15) & ~15); at < start; at += 16) v128.store(at, i32x4.splat(0))
  return start + ((end - start - degree) & ~15)
}

/** By x^5275 + x^4508 + x^2751 + 1: few terms, but a long remainder. */
function foldLong(start: usize, end: usize): usize {
  const tail = beginFold(start, end, 5275)
  for (let at = start - 5275; at < tail - 5275; at += 16) {
    const earlier = v128.xor(v128.xor(v128.load(at), v128.load(at, 2751)), v128.load(at, 4508))
    v128.store(at, v128.xor(earlier, v128.load(at, 5275)), 5275)
  }
  carryInto(tail, 5275)
  carryInto(tail, 5275 - 2751)
  carryInto(tail, 5275 - 4508)
  return tail
}

/** By x^209 + x^144 + x^54 + x^39 + x^14 + 1, which stays a multiple with every exponent times 4. */
function foldShort(start: usize, end: usize, unit: usize): usize {
  const tail = beginFold(start, end, 209 * unit)
  for (let at = start; at < tail; at += 16) {
    const far = v128.xor(
      v128.xor(v128.load(at - 209 * unit), v128.load(at - 195 * unit)),
      v128.xor(v128.load(at - 170 * unit), v128.load(at - 155 * unit)),
    )
    v128.store(at, v128.xor(v128.xor(far, v128.load(at)), v128.load(at - 65 * unit)))
  }
  carryInto(tail, 209 * unit)
  carryInto(tail, 195 * unit)
  carryInto(tail, 170 * unit)
  carryInto(tail, 155 * unit)
  carryInto(tail, 65 * unit)
  return tail
}

/** Continues a CRC32C, from 0 for new input. Destroys the input: see `CRC_HEADROOM`. */
export function updateCrc32c(crc: u32, start: usize, length: usize): u32 {
  const end = start + length
  if (length < 448) return ~updateByTables(~crc, start, end)
  store<u32>(start, load<u32>(start) ^ ~crc)
  if (length >= 16384) start = foldLong(start, end)
  while (end - start >= 448) start = foldShort(start, end, end - start >= 4096 ? 4 : 1)
  return ~updateByTables(0, start, end)
}
