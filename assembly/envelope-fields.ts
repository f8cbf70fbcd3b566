// The envelope that the core is working on. src/kernel/wasm/envelope.ts reads and fills the same table.
import { skipUnits } from './utf8'

export enum Field {
  Version,
  MessageId,
  Sender,
  Nonce,
  Intent,
  Recipient,
  Capability,
  CorrelationId,
  KeyId,
  SignatureValue,
  Content,
}
export const FIELD_COUNT = 11

// The binary format's own flags.
export const HAS_RECIPIENT = 1
export const HAS_CAPABILITY = 2
export const HAS_CORRELATION_ID = 4
export const HAS_SIGNATURE = 8

export const HS256 = 1
export const ED25519 = 2

const TABLE = memory.data(128, 16)
export const TIMESTAMP = TABLE
export const TTL = TABLE + 8
export const FLAGS = TABLE + 16
export const ALGORITHM = TABLE + 20
/** A start and an end address for each field. */
const BOUNDS = TABLE + 24

export function envelopeTable(): usize {
  return TABLE
}

export function fieldStart(field: Field): usize {
  return load<u32>(field << 3, BOUNDS)
}

export function fieldEnd(field: Field): usize {
  return load<u32>(field << 3, BOUNDS + 4)
}

export function setField(field: Field, start: usize, end: usize): void {
  store<u32>(field << 3, start, BOUNDS)
  store<u32>(field << 3, end, BOUNDS + 4)
}

export function clearOptionalFields(): void {
  for (let field = Field.Recipient; field <= Field.SignatureValue; field++) setField(field, 0, 0)
}

/**
 * Finds the fields in their joined UTF-8. The host has put each one's UTF-16 length in place of its end.
 * The content comes last, so it is never read.
 */
export function locateFields(at: usize, length: usize): void {
  const end = at + length
  store<u8>(end, 0)
  for (let field = Field.Version; field < Field.Content; field++) {
    const next = skipUnits(at, <i32>fieldEnd(field))
    setField(field, at, next)
    at = next
  }
  setField(Field.Content, at, end)
}
