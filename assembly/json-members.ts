// A member is 16 bytes: where its unescaped key starts, the key's length, and its first and last piece of output.

export const MEMBER_BYTES: usize = 16
const INSERTION_SORT_BYTES: usize = 12 * MEMBER_BYTES

let foundDuplicate = false

/** Orders keys by UTF-16 code unit, and notes equal ones. Any sort has to compare those at some point. */
function comesBefore(left: v128, right: v128): bool {
  const leftKey = <usize>i32x4.extract_lane(left, 0)
  const rightKey = <usize>i32x4.extract_lane(right, 0)
  const leftLength = i32x4.extract_lane(left, 1)
  const rightLength = i32x4.extract_lane(right, 1)
  const shared = min(leftLength, rightLength)
  for (let offset = 0; offset < shared; offset += 8) {
    const difference = load<u64>(leftKey + offset) ^ load<u64>(rightKey + offset)
    if (difference == 0) continue
    offset += <i32>(ctz(difference) >> 3)
    if (offset >= shared) break
    const leftByte = <u32>load<u8>(leftKey + offset)
    const rightByte = <u32>load<u8>(rightKey + offset)
    // UTF-8 sorts by code point. UTF-16 differs in one way: surrogates (F0 and up) come before EE and EF.
    const isReversed = min(leftByte, rightByte) >> 1 == 0x77 && max(leftByte, rightByte) >= 0xf0
    return leftByte < rightByte != isReversed
  }
  if (leftLength == rightLength) foundDuplicate = true
  return leftLength < rightLength
}

function mergeSort(start: usize, end: usize, spare: usize): void {
  if (end - start <= INSERTION_SORT_BYTES) {
    for (let next = start + MEMBER_BYTES; next < end; next += MEMBER_BYTES) {
      const member = v128.load(next)
      let at = next
      for (; at > start && comesBefore(member, v128.load(at - MEMBER_BYTES)); at -= MEMBER_BYTES) {
        v128.store(at, v128.load(at - MEMBER_BYTES))
      }
      v128.store(at, member)
    }
    return
  }
  const middle = start + (((end - start) >> 1) & ~15)
  mergeSort(start, middle, spare)
  mergeSort(middle, end, spare)
  memory.copy(spare, start, middle - start)
  for (let left = spare, right = middle, at = start; at < right; at += MEMBER_BYTES) {
    const takesRight = right < end && comesBefore(v128.load(right), v128.load(left))
    v128.store(at, v128.load(takesRight ? right : left))
    right += takesRight ? MEMBER_BYTES : 0
    left += takesRight ? 0 : MEMBER_BYTES
  }
}

/** Needs half as much room again after `end`. Returns false if two keys are equal. */
export function sortMembers(start: usize, end: usize): bool {
  foundDuplicate = false
  mergeSort(start, end, end)
  return !foundDuplicate
}
