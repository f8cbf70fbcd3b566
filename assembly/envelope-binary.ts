// 7h3's binary format (AIPB): big-endian, each text behind a u32 length.
import { copyBlocks } from './blocks'
import {
  ALGORITHM,
  ED25519,
  FLAGS,
  Field,
  HAS_CAPABILITY,
  HAS_CORRELATION_ID,
  HAS_RECIPIENT,
  HAS_SIGNATURE,
  HS256,
  TIMESTAMP,
  TTL,
  clearOptionalFields,
  fieldEnd,
  fieldStart,
  setField,
} from './envelope-fields'

const MAGIC: u32 = 0x42504941
const FORMAT_VERSION: u8 = 1
const FIXED_BYTES: usize = 18

// In the order of BINARY_FAULTS in src/kernel/envelope-model.ts.
enum Fault {
  Truncated,
  BadMagic,
  UnsupportedVersion,
  UnknownFlags,
  UnknownAlgorithm,
  TrailingBytes,
}

/** Past the end of any input, so that once a field is cut short all later ones are too. */
const TRUNCATED: usize = 0x7fffffff

function readField(field: Field, at: usize, end: usize): usize {
  if (at + 4 > end) return TRUNCATED
  const length = <usize>bswap(load<u32>(at))
  at += 4
  if (length > end - at) return TRUNCATED
  setField(field, at, at + length)
  return at + length
}

/** Fills the table. Returns -1, or a fault. The text is checked when it is gathered. */
export function decodeBinaryEnvelope(at: usize, length: usize): i32 {
  const end = at + length
  if (length < FIXED_BYTES) return Fault.Truncated
  if (load<u32>(at) != MAGIC) return Fault.BadMagic
  if (load<u8>(at, 4) != FORMAT_VERSION) return Fault.UnsupportedVersion
  const flags = <i32>load<u8>(at, 5)
  if (flags > 15) return Fault.UnknownFlags
  store<i32>(FLAGS, flags)
  store<f64>(TIMESTAMP, <f64>bswap(load<u64>(at, 6)))
  store<f64>(TTL, <f64>bswap(load<u32>(at, 14)))
  clearOptionalFields()

  at += FIXED_BYTES
  for (let field = Field.Version; field <= Field.Intent; field++) at = readField(field, at, end)
  at = readField(Field.Content, at, end)
  if (flags & HAS_RECIPIENT) at = readField(Field.Recipient, at, end)
  if (flags & HAS_CAPABILITY) at = readField(Field.Capability, at, end)
  if (flags & HAS_CORRELATION_ID) at = readField(Field.CorrelationId, at, end)
  if (flags & HAS_SIGNATURE) {
    if (at >= end) return Fault.Truncated
    const algorithm = <i32>load<u8>(at)
    if (algorithm != HS256 && algorithm != ED25519) return Fault.UnknownAlgorithm
    store<i32>(ALGORITHM, algorithm)
    at = readField(Field.SignatureValue, readField(Field.KeyId, at + 1, end), end)
  }
  return at == end ? -1 : at > end ? Fault.Truncated : Fault.TrailingBytes
}

function writeField(field: Field, target: usize): usize {
  const length = fieldEnd(field) - fieldStart(field)
  store<u32>(target, bswap(<u32>length))
  return copyBlocks(target + 4, fieldStart(field), length)
}

/** Writes the table's envelope, and returns its length. */
export function encodeBinaryEnvelope(target: usize): usize {
  const flags = load<i32>(FLAGS)
  store<u32>(target, MAGIC)
  store<u8>(target, FORMAT_VERSION, 4)
  store<u8>(target, flags, 5)
  store<u64>(target, bswap(<u64>load<f64>(TIMESTAMP)), 6)
  store<u32>(target, bswap(<u32>load<f64>(TTL)), 14)

  let at = target + FIXED_BYTES
  for (let field = Field.Version; field <= Field.Intent; field++) at = writeField(field, at)
  at = writeField(Field.Content, at)
  if (flags & HAS_RECIPIENT) at = writeField(Field.Recipient, at)
  if (flags & HAS_CAPABILITY) at = writeField(Field.Capability, at)
  if (flags & HAS_CORRELATION_ID) at = writeField(Field.CorrelationId, at)
  if (flags & HAS_SIGNATURE) {
    store<u8>(at, load<i32>(ALGORITHM))
    at = writeField(Field.SignatureValue, writeField(Field.KeyId, at + 1))
  }
  return at - target
}
