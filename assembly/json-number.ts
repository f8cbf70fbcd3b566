import { copyBlocks } from './blocks'
import { LETTER_E, MINUS, PLUS, POINT, ZERO, byteAt, isDigit } from './chars'
import { MAX_PLACES, divideExactly, isPlainNumber, powerOfTen, writePlainNumber } from './double'
import { respellNumber } from './host'

/** A decimal this short is the shortest spelling of its double. */
const ROUND_TRIP_DIGITS: usize = 15
const MAX_DIGITS_VALUE: u64 = 1_000_000_000_000_000_000

/** The end of what the last `copyNumber` wrote. */
export let numberEnd: usize = 0

function skipDigits(at: usize): usize {
  while (true) {
    const others = i8x16.bitmask(i8x16.gt_u(i8x16.sub(v128.load(at), i8x16.splat(<i8>ZERO)), i8x16.splat(9)))
    if (others != 0) return at + ctz(others)
    at += 16
  }
}

/** Appends digits to `value`. The result sticks at `MAX_DIGITS_VALUE` or above once it gets there. */
function accumulate(value: u64, at: usize, end: usize): u64 {
  for (; at + 8 <= end && value < 10_000_000_000; at += 8) {
    const pairs = (((load<u64>(at) & 0x0f0f0f0f0f0f0f0f) * 2561) >> 8) & 0x00ff00ff00ff00ff
    const quads = ((pairs * 6553601) >> 16) & 0x0000ffff0000ffff
    value = value * 100_000_000 + ((quads * 42949672960001) >> 32)
  }
  for (; at < end && value < MAX_DIGITS_VALUE; at++) value = value * 10 + (byteAt(at) - ZERO)
  return value
}

/** digits × 10^exponent, or NaN when the host must work it out. */
function toDouble(digits: u64, exponent: i64): f64 {
  if (digits >= MAX_DIGITS_VALUE || exponent < -MAX_PLACES || exponent > 22) return NaN
  // A product that is a plain number is exact, and any other goes to the host.
  return exponent < 0 ? divideExactly(digits, <i32>-exponent) : <f64>(<i64>digits) * powerOfTen(<i32>exponent)
}

/** Writes the JSON number at `start` in canonical form. Returns its end in the input, or 0 if it is refused. */
export function copyNumber(start: usize, target: usize): usize {
  const whole = start + <usize>(byteAt(start) == MINUS)
  const wholeEnd = skipDigits(whole)
  const startsWithZero = byteAt(whole) == ZERO
  if (wholeEnd == whole || (startsWithZero && wholeEnd > whole + 1)) return 0
  const fraction = wholeEnd + <usize>(byteAt(wholeEnd) == POINT)
  const fractionEnd = fraction == wholeEnd ? fraction : skipDigits(fraction)
  if (byteAt(fractionEnd - 1) == POINT) return 0

  let end = fractionEnd
  let exponent = -(<i64>(fractionEnd - fraction))
  if ((byteAt(end) | 0x20) == LETTER_E) {
    const sign = byteAt(++end)
    if (sign == MINUS || sign == PLUS) end++
    if (!isDigit(byteAt(end))) return 0
    const first = end
    end = skipDigits(end)
    const written = <i64>min(accumulate(0, first, end), MAX_DIGITS_VALUE)
    exponent += sign == MINUS ? -written : written
  } else if (end - whole <= ROUND_TRIP_DIGITS) {
    const isTiny = startsWithZero && load<u64>(whole) == 0x3030303030302e30 // 0.000000
    const isCanonical = exponent == 0 ? !startsWithZero || whole == start : byteAt(end - 1) != ZERO && !isTiny
    if (isCanonical) {
      numberEnd = copyBlocks(target, start, end - start)
      return end
    }
  }

  const size = toDouble(accumulate(accumulate(0, whole, wholeEnd), fraction, fractionEnd), exponent)
  numberEnd = isPlainNumber(size)
    ? writePlainNumber(target, whole == start ? size : -size)
    : target + respellNumber(start, end - start, target)
  return numberEnd == target ? 0 : end
}
