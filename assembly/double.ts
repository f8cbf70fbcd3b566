// Exact conversions between doubles and decimals, for the range in which 128-bit integers suffice: no tables of
// approximate powers are needed there. The host converts the rest.
import { copyBlocks } from './blocks'
import { LETTER_E, MINUS, POINT, ZERO } from './chars'
import { writeInteger } from './integer'

export const MAX_PLACES = 27
const MAX_EXACT_PLACES = 22
const HIDDEN_BIT: u64 = 1 << 52
const POWERS_OF_FIVE = memory.data((MAX_PLACES + 1) * 8, 8)
/** With room before it, to read the last 16 digits of any number. */
const DIGITS = memory.data(64) + 16

store<u64>(POWERS_OF_FIVE, 1)
for (let power = 1; power <= MAX_PLACES; power++)
  store<u64>(POWERS_OF_FIVE + power * 8, powerOfFive(power - 1) * 5)

function powerOfFive(power: i32): u64 {
  return load<u64>(power << 3, POWERS_OF_FIVE)
}

/** Exact up to `MAX_EXACT_PLACES`. */
export function powerOfTen(power: i32): f64 {
  return <f64>(<i64>powerOfFive(power)) * <f64>(1 << power)
}

/** value × factor / 2^shift, with the lowest bit set if anything was cut off, which keeps comparisons exact. */
function scale(value: u64, factor: u64, shift: i32): u64 {
  const lowProduct = (value & 0xffffffff) * (factor & 0xffffffff)
  const cross = (value >> 32) * (factor & 0xffffffff) + (lowProduct >> 32)
  const middle = (value & 0xffffffff) * (factor >> 32) + (cross & 0xffffffff)
  const high = (value >> 32) * (factor >> 32) + (cross >> 32) + (middle >> 32)
  const low = value * factor
  return ((high << 1) << (63 - shift)) | (low >> shift) | (<u64>((low << 1) << (63 - shift) != 0))
}

/** The double nearest to digits / 10^places, or NaN when that is too close to call or out of range. */
export function divideExactly(digits: u64, places: i32): f64 {
  const estimate = <f64>(<i64>digits) / powerOfTen(places)
  if (digits < HIDDEN_BIT * 2 && places <= MAX_EXACT_PLACES) return estimate
  const factor = powerOfFive(places)
  let bits = reinterpret<u64>(estimate)
  while (true) {
    const significand = (bits & (HIDDEN_BIT - 1)) | HIDDEN_BIT
    const shift = 1075 - <i32>(bits >> 52) - places
    if (<u32>shift > 63 || significand == HIDDEN_BIT) return NaN
    const upper = scale(significand * 4 + 2, factor, shift)
    const lower = scale(significand * 4 - 2, factor, shift)
    if (digits * 4 > upper) bits++
    else if (digits * 4 < lower) bits--
    else return digits * 4 == upper || digits * 4 == lower ? NaN : reinterpret<f64>(bits)
  }
}

/** Lays out digits / 10^places as ECMAScript does, for a number that is not whole. */
function writeDecimal(target: usize, digits: u64, places: i32): usize {
  let end = writeInteger(DIGITS, digits)
  const point = <i32>(end - DIGITS) - places
  end -= clz(i8x16.bitmask(i8x16.ne(v128.load(end - 16), i8x16.splat(<i8>ZERO)))) - 16
  if (point <= 0 && point > -6) {
    store<u64>(target, 0x3030303030302e30) // 0.000000
    return copyBlocks(target + 2 - point, DIGITS, end - DIGITS)
  }
  const whole = max(point, 1)
  target = copyBlocks(target, DIGITS, whole)
  if (DIGITS + whole < end) {
    store<u8>(target, POINT)
    target = copyBlocks(target + 1, DIGITS + whole, end - DIGITS - whole)
  }
  if (point > 0) return target
  store<u16>(target, LETTER_E | (MINUS << 8))
  return writeInteger(target + 2, 1 - point)
}

/** Mirrored by `isPlainNumber` in src/kernel/json-tape.ts. */
export function isPlainNumber(value: f64): bool {
  return value == 0 || (abs(value) >= 1e-10 && abs(value) < 9007199254740992.0)
}

/** Writes the shortest decimal that reads back as `value`, by Schubfach (Giulietti, 2020). */
export function writePlainNumber(target: usize, value: f64): usize {
  store<u8>(target, MINUS)
  target += <usize>(value < 0)
  value = abs(value)
  if (value == trunc(value)) return writeInteger(target, <i64>value)

  const bits = reinterpret<u64>(value)
  const significand = (bits & (HIDDEN_BIT - 1)) | HIDDEN_BIT
  const exponent = <i32>(bits >> 52) - 1075
  // Below a power of two, the neighbouring double is half as far away.
  const isLopsided = significand == HIDDEN_BIT
  const places = -((exponent * 1262611 - (isLopsided ? 524031 : 0)) >> 22)
  // Most real numbers have fewer than 15 digits. At most one such decimal reads back as the value.
  if (places >= 2 && places - 2 <= MAX_EXACT_PLACES) {
    const power = powerOfTen(places - 2)
    const digits = nearest(value * power)
    if (digits / power == value) return writeDecimal(target, <i64>digits, places - 2)
  }

  const factor = powerOfFive(places)
  const shift = -exponent - places
  const exact = scale(significand * 4, factor, shift)
  const lower = scale(significand * 4 - 2 + <u64>isLopsided, factor, shift) + (significand & 1)
  const upper = scale(significand * 4 + 2, factor, shift) - (significand & 1)

  const floor = exact >> 2
  const shorter = floor - (floor % 10)
  const roundsUp = (exact & 3) + (floor & 1) > 2
  const takesNext = (<u64>(lower > floor * 4)) | ((<u64>(floor * 4 + 4 <= upper)) & (<u64>roundsUp))
  const digits = lower <= shorter * 4 ? shorter : shorter * 4 + 40 <= upper ? shorter + 10 : floor + takesNext
  return writeDecimal(target, digits, places)
}
