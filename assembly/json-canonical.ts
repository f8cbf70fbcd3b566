// RFC 8785 from JSON text. Tokens are written once, in input order, as a chain of pieces; sorting an object only
// relinks the chain, so deep nesting moves no bytes. Bad input is declined, and the host names the fault.
import { copyBlocks } from './blocks'
import {
  BACKSLASH,
  CLOSE_BRACE,
  CLOSE_BRACKET,
  COLON,
  COMMA,
  LETTER_E,
  OPEN_BRACE,
  OPEN_BRACKET,
  QUOTE,
  ZERO,
  byteAt,
  skipSpace,
} from './chars'
import { escapeText } from './escape'
import { MEMBER_BYTES, sortMembers } from './json-members'
import { copyNumber, numberEnd } from './json-number'
import { unescapeText, unescapedEnd } from './unescape'
import { isUtf8 } from './utf8'

const MAX_DEPTH = 1000
/** A piece is its start in the draft and the piece that follows it. It ends where the next one made starts. */
const PIECE_BYTES: usize = 8
/** 1e20 grows by this much. */
const NUMBER_GROWTH: usize = 17
const SPARE_BYTES: usize = 64

let draft: usize = 0
let lastPiece: usize = 0
let members: usize = 0
/** Keys with escapes stay here, unescaped, for sorting. Values pass through. */
let unescaped: usize = 0
let keyStart: usize = 0
let keyLength: usize = 0

function append(byte: i32): void {
  store<u8>(draft++, byte)
}

function startPiece(): usize {
  lastPiece += PIECE_BYTES
  store<u32>(lastPiece, draft)
  return lastPiece
}

/** Starts at the opening quote. */
function copyString(start: usize): usize {
  append(QUOTE)
  const first = start + 1
  const target = draft
  let length: usize = 0
  let stops = 0
  for (; stops == 0; length += ctz(stops | 0x10000)) {
    const block = v128.load(first + length)
    v128.store(target + length, block)
    const specials = v128.or(
      i8x16.eq(block, i8x16.splat(<i8>QUOTE)),
      i8x16.eq(block, i8x16.splat(<i8>BACKSLASH)),
    )
    stops = i8x16.bitmask(v128.or(specials, i8x16.le_u(block, i8x16.splat(0x1f))))
  }
  if (byteAt(first + length) == QUOTE) {
    keyStart = first
    keyLength = length
    draft = target + length + 1
    return first + length + 1
  }
  const end = unescapeText(first + length, copyBlocks(unescaped, first, length))
  if (end == 0) return 0
  keyStart = unescaped
  keyLength = unescapedEnd - unescaped
  draft = escapeText(unescaped + length, unescapedEnd, target + length)
  append(QUOTE)
  return end
}

function copyArray(at: usize, depth: i32): usize {
  append(OPEN_BRACKET)
  at = skipSpace(at + 1)
  if (byteAt(at) != CLOSE_BRACKET) {
    while (true) {
      at = copyValue(at, depth)
      if (at == 0) return 0
      at = skipSpace(at)
      if (byteAt(at) != COMMA) break
      append(COMMA)
      at = skipSpace(at + 1)
    }
  }
  append(CLOSE_BRACKET)
  return byteAt(at) == CLOSE_BRACKET ? at + 1 : 0
}

function copyMember(at: usize, depth: i32): usize {
  if (byteAt(at) != QUOTE) return 0
  const member = members
  const firstPiece = startPiece()
  append(COMMA)
  at = copyString(at)
  if (at == 0) return 0
  const key = i32x4(<i32>keyStart, <i32>keyLength, <i32>firstPiece, 0)
  if (keyStart == unescaped) unescaped += keyLength
  at = skipSpace(at)
  if (byteAt(at) != COLON) return 0
  append(COLON)
  members += MEMBER_BYTES
  at = copyValue(skipSpace(at + 1), depth)
  v128.store(member, i32x4.replace_lane(key, 3, <i32>lastPiece))
  return at
}

function copyObject(at: usize, depth: i32): usize {
  const first = members
  let previous = lastPiece
  const inside = skipSpace(at + 1)
  if (byteAt(inside) == CLOSE_BRACE) {
    append(OPEN_BRACE)
    append(CLOSE_BRACE)
    return inside + 1
  }
  do {
    at = copyMember(skipSpace(at + 1), depth)
    if (at == 0) return 0
    at = skipSpace(at)
  } while (byteAt(at) == COMMA)
  if (byteAt(at) != CLOSE_BRACE || !sortMembers(first, members)) return 0

  // Every member was written behind a comma. The one that sorts first gets the brace instead.
  store<u8>(load<u32>(load<u32>(first, 8)), OPEN_BRACE)
  for (let member = first; member < members; member += MEMBER_BYTES) {
    store<u32>(previous, load<u32>(member, 8), 4)
    previous = load<u32>(member, 12)
  }
  store<u32>(previous, startPiece(), 4)
  append(CLOSE_BRACE)
  members = first
  return at + 1
}

/** Returns the end of the value in the input, or 0. */
function copyValue(at: usize, depth: i32): usize {
  const first = byteAt(at)
  if (first == QUOTE) return copyString(at)
  if (first <= ZERO + 9) {
    at = copyNumber(at, draft)
    draft = numberEnd
    return at
  }
  if (first == OPEN_BRACE) return depth < MAX_DEPTH ? copyObject(at, depth + 1) : 0
  if (first == OPEN_BRACKET) return depth < MAX_DEPTH ? copyArray(at, depth + 1) : 0
  const word = load<u64>(at)
  const isNullOrTrue = <u32>word == 0x6c6c756e || <u32>word == 0x65757274
  if (!isNullOrTrue && (word & 0xffffffffff) != 0x65736c6166) return 0 // false
  const length = isNullOrTrue ? 4 : 5
  store<u64>(draft, word)
  draft += length
  return at + length
}

let maxMembers: usize = 0
let maxOutput: usize = 0

/** Bounds the work from the colons and the possible exponents. Returns the end of the memory that it needs. */
export function planJson(start: usize, length: usize): usize {
  v128.store(start + length, i8x16.splat(0))
  let colons: usize = 0
  let exponents: usize = 0
  for (let at = start; at < start + length; at += 16) {
    const block = v128.load(at)
    const afterDigit = i8x16.le_u(i8x16.sub(v128.load(at - 1), i8x16.splat(<i8>ZERO)), i8x16.splat(9))
    const letters = i8x16.eq(v128.or(block, i8x16.splat(0x20)), i8x16.splat(<i8>LETTER_E))
    colons += popcnt(i8x16.bitmask(i8x16.eq(block, i8x16.splat(<i8>COLON))))
    exponents += popcnt(i8x16.bitmask(v128.and(afterDigit, letters)))
  }
  maxMembers = min(colons, length >> 2) + 2
  // Rounding can add a digit to a number, but only to one of 16 digits or more.
  maxOutput = (length + (length >> 4) + min(exponents, length >> 1) * NUMBER_GROWTH + SPARE_BYTES) & ~15
  return start + maxOutput * 3 + maxMembers * (MEMBER_BYTES * 2 + PIECE_BYTES * 2)
}

/** Call `planJson` first. Replaces the text with its canonical form, and returns that length, or 0 to decline. */
export function canonicalizeJson(start: usize, length: usize): usize {
  if (!isUtf8(start, start + length)) return 0
  draft = start + maxOutput
  unescaped = draft + maxOutput
  members = unescaped + maxOutput
  lastPiece = members + maxMembers * MEMBER_BYTES * 2 - PIECE_BYTES
  const firstPiece = startPiece()

  const hasBom = (load<u32>(start) & 0xffffff) == 0xbfbbef
  const end = copyValue(skipSpace(start + (hasBom ? 3 : 0)), 0)
  if (end == 0 || skipSpace(end) != start + length) return 0

  store<u32>(lastPiece, 0, 4)
  startPiece()
  let at = start
  for (let piece = firstPiece; piece != 0; piece = load<u32>(piece, 4)) {
    at = copyBlocks(at, load<u32>(piece), load<u32>(piece, PIECE_BYTES) - load<u32>(piece))
  }
  return at - start
}
