/** For each 8-bit mask, the swizzle that drops every marked lane. */
const COMPACTIONS = memory.data(256 * 8 + 8, 16)

function buildCompactions(): void {
  for (let mask = 0; mask < 256; mask++) {
    let at = COMPACTIONS + mask * 8
    for (let lane = 0; lane < 8; lane++) if (((mask >> lane) & 1) == 0) store<u8>(at++, lane)
  }
}
buildCompactions()

/** Closes up the lower eight lanes, without those that the low byte of `dropped` marks. */
export function compactLow(block: v128, dropped: i32): v128 {
  return i8x16.swizzle(block, v128.load((dropped & 255) << 3, COMPACTIONS))
}

/** The same for the upper eight lanes and the next byte. The result is in the lower eight. */
export function compactHigh(block: v128, dropped: i32): v128 {
  return compactLow(v128.shuffle<u64>(block, block, 1, 1), dropped >> 8)
}
