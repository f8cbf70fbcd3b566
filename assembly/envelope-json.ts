// Reads a signed envelope in 7h3's json or compact format, as encoders write it. Anything else, valid or not,
// is declined: the host then decides, and names the fault.
import { prefixMask, writeLiteral } from './blocks'
import { CLOSE_BRACE, COLON, COMMA, OPEN_BRACE, QUOTE, ZERO, byteAt, isDigit, skipSpace } from './chars'
import {
  ALGORITHM,
  ED25519,
  FIELD_COUNT,
  FLAGS,
  Field,
  HAS_SIGNATURE,
  HS256,
  TIMESTAMP,
  TTL,
  clearOptionalFields,
  setField,
} from './envelope-fields'
import { unescapeText, unescapedEnd } from './unescape'

// What a key can hold besides a text field. The objects are also the scopes in which keys stand.
enum Slot {
  Timestamp = FIELD_COUNT,
  Ttl,
  Algorithm,
  Header,
  Body,
  Signature,
  CompactSignature,
  Root,
}

const OPTIONAL_SLOTS = (1 << Field.Recipient) | (1 << Field.Capability) | (1 << Field.CorrelationId)
const VALUE_SLOTS = (1 << Slot.Header) - 1
const JSON_KEY_COUNT = 17
const MAX_EXACT_DIGITS: usize = 15

/** Sixteen bytes a key: its name padded with zeros, its slot in byte 14 and its scope in byte 15. */
const KEYS = memory.data(32 * 16, 16)
let keyCount = 0

function defineKey(scope: Slot, name: string, slot: i32): void {
  const key = KEYS + keyCount++ * 16
  v128.store(writeLiteral(key, name), i8x16.splat(0))
  store<u8>(key, slot, 14)
  store<u8>(key, scope, 15)
}

// In emitted order, so that the search for a key usually ends at its first try.
defineKey(Slot.Root, 'header', Slot.Header)
defineKey(Slot.Header, 'version', Field.Version)
defineKey(Slot.Header, 'messageId', Field.MessageId)
defineKey(Slot.Header, 'timestampMs', Slot.Timestamp)
defineKey(Slot.Header, 'ttlMs', Slot.Ttl)
defineKey(Slot.Header, 'sender', Field.Sender)
defineKey(Slot.Header, 'recipient', Field.Recipient)
defineKey(Slot.Header, 'nonce', Field.Nonce)
defineKey(Slot.Root, 'body', Slot.Body)
defineKey(Slot.Body, 'intent', Field.Intent)
defineKey(Slot.Body, 'content', Field.Content)
defineKey(Slot.Body, 'capability', Field.Capability)
defineKey(Slot.Body, 'correlationId', Field.CorrelationId)
defineKey(Slot.Root, 'signature', Slot.Signature)
defineKey(Slot.Signature, 'alg', Slot.Algorithm)
defineKey(Slot.Signature, 'keyId', Field.KeyId)
defineKey(Slot.Signature, 'value', Field.SignatureValue)
defineKey(Slot.Root, 'v', Field.Version)
defineKey(Slot.Root, 'mid', Field.MessageId)
defineKey(Slot.Root, 'ts', Slot.Timestamp)
defineKey(Slot.Root, 'ttl', Slot.Ttl)
defineKey(Slot.Root, 's', Field.Sender)
defineKey(Slot.Root, 'r', Field.Recipient)
defineKey(Slot.Root, 'n', Field.Nonce)
defineKey(Slot.Root, 'i', Field.Intent)
defineKey(Slot.Root, 'c', Field.Content)
defineKey(Slot.Root, 'cap', Field.Capability)
defineKey(Slot.Root, 'cid', Field.CorrelationId)
defineKey(Slot.Root, 'sig', Slot.CompactSignature)
defineKey(Slot.CompactSignature, 'a', Slot.Algorithm)
defineKey(Slot.CompactSignature, 'k', Field.KeyId)
defineKey(Slot.CompactSignature, 'v', Field.SignatureValue)

let seenKeys: u32 = 0
let seenSlots = 0
let lastKey = 0

/** Sets `lastKey` and returns the position after the key's closing quote, or 0. */
function readKey(at: usize, scope: Slot): usize {
  const block = v128.load(at)
  const stops = v128.or(i8x16.eq(block, i8x16.splat(<i8>QUOTE)), i8x16.eq(block, i8x16.splat(0)))
  const length = ctz(i8x16.bitmask(stops) | (1 << 14))
  if (byteAt(at + length) != QUOTE) return 0
  const wanted = i8x16.replace_lane(v128.and(block, prefixMask(length)), 15, <i8>scope)
  for (let tries = 0; tries < 32; tries++) {
    lastKey = (lastKey + 1) & 31
    if ((i8x16.bitmask(i8x16.ne(wanted, v128.load(lastKey << 4, KEYS))) & ~(1 << 14)) == 0)
      return at + length + 1
  }
  return 0
}

function readInteger(start: usize, target: usize): usize {
  let value: u64 = 0
  let at = start
  while (isDigit(byteAt(at))) value = value * 10 + (byteAt(at++) - ZERO)
  store<f64>(target, <f64>value)
  return at == start || at - start > MAX_EXACT_DIGITS || byteAt(start) == ZERO ? 0 : at
}

function readAlgorithm(at: usize): usize {
  const name = load<u64>(at)
  const isHs256 = name << 16 == 0x2236353253480000 // HS256"
  store<i32>(ALGORITHM, isHs256 ? HS256 : ED25519)
  return isHs256 ? at + 6 : name == 0x2239313535324445 ? at + 8 : 0 // ED25519"
}

/** Where the next field's text goes. */
let textEnd: usize = 0

function readValue(at: usize, slot: i32): usize {
  if (slot >= Slot.Header) return readObject(at, slot)
  if (slot == Slot.Timestamp || slot == Slot.Ttl) return readInteger(at, slot == Slot.Ttl ? TTL : TIMESTAMP)
  if (byteAt(at) != QUOTE) return 0
  if (slot == Slot.Algorithm) return readAlgorithm(at + 1)
  at = unescapeText(at + 1, textEnd)
  setField(slot, textEnd, unescapedEnd)
  textEnd = unescapedEnd
  return at
}

function readObject(at: usize, scope: Slot): usize {
  if (byteAt(at) != OPEN_BRACE) return 0
  do {
    at = skipSpace(at + 1)
    if (byteAt(at) != QUOTE) return 0
    at = readKey(at + 1, scope)
    if (at == 0 || (seenKeys >> lastKey) & 1) return 0
    const slot = byteAt(KEYS + (lastKey << 4) + 14)
    seenKeys |= 1 << lastKey
    seenSlots |= 1 << slot
    at = skipSpace(at)
    if (byteAt(at) != COLON) return 0
    at = readValue(skipSpace(at + 1), slot)
    if (at == 0) return 0
    at = skipSpace(at)
  } while (byteAt(at) == COMMA)
  return byteAt(at) == CLOSE_BRACE ? at + 1 : 0
}

/** Fills the table, with the unescaped fields at `texts`. Returns false to decline. */
export function decodeJsonEnvelope(start: usize, length: usize, texts: usize): bool {
  store<u8>(start + length, 0)
  seenKeys = seenSlots = 0
  lastKey = -1
  textEnd = texts
  clearOptionalFields()
  const end = readObject(skipSpace(start), Slot.Root)
  store<i32>(FLAGS, ((seenSlots & OPTIONAL_SLOTS) >> Field.Recipient) | HAS_SIGNATURE)
  const mixesFormats = seenKeys >> JSON_KEY_COUNT != 0 && seenKeys << (32 - JSON_KEY_COUNT) != 0
  const isComplete = ((seenSlots | OPTIONAL_SLOTS) & VALUE_SLOTS) == VALUE_SLOTS
  return end != 0 && skipSpace(end) == start + length && isComplete && !mixesFormats
}
