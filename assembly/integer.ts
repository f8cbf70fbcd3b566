const EIGHT_DIGITS: u64 = 100_000_000
const ASCII_ZEROS: u64 = 0x3030303030303030

/** Splits a number below 10^8 into one digit per byte, by halving all groups at once. */
function spreadDigits(value: u64): u64 {
  const high = (value * 109951163) >> 40
  const quads = high | ((value - high * 10000) << 32)
  const hundreds = ((quads * 10486) >> 20) & 0x0000007f0000007f
  const pairs = hundreds | ((quads - hundreds * 100) << 16)
  const tens = ((pairs * 103) >> 10) & 0x000f000f000f000f
  return tens | ((pairs - tens * 10) << 8)
}

/** Writes plain decimal digits, and returns their end. */
export function writeInteger(target: usize, value: u64): usize {
  if (value >= EIGHT_DIGITS) {
    const high = value / EIGHT_DIGITS
    target = writeInteger(target, high)
    store<u64>(target, spreadDigits(value - high * EIGHT_DIGITS) | ASCII_ZEROS)
    return target + 8
  }
  const digits = spreadDigits(value)
  const leadingZeros = ctz(digits | ((<u64>1) << 56)) >> 3
  store<u64>(target, (digits | ASCII_ZEROS) >> (leadingZeros << 3))
  return target + 8 - <usize>leadingZeros
}
