import { writeLiteral } from './blocks'
import {
  FLAGS,
  Field,
  HAS_CAPABILITY,
  HAS_CORRELATION_ID,
  HAS_RECIPIENT,
  TIMESTAMP,
  TTL,
  fieldEnd,
  fieldStart,
} from './envelope-fields'
import { escapeText } from './escape'
import { writeInteger } from './integer'

function writeMember(at: usize, opening: string, field: Field): usize {
  at = escapeText(fieldStart(field), fieldEnd(field), writeLiteral(at, opening))
  store<u16>(at, 0x2c22) // ",
  return at + 2
}

/** Writes the bytes that the signature of the table's envelope covers, and returns their length. */
export function canonicalEnvelope(target: usize): usize {
  const flags = load<i32>(FLAGS)
  let at = writeLiteral(target, '{"body":{')
  if (flags & HAS_CAPABILITY) at = writeMember(at, '"capability":"', Field.Capability)
  at = writeMember(at, '"content":"', Field.Content)
  if (flags & HAS_CORRELATION_ID)
    at = writeMember(writeLiteral(at, '"'), 'correlationId":"', Field.CorrelationId)
  at = writeMember(at, '"intent":"', Field.Intent)
  at = writeLiteral(at - 1, '},"header":{')
  at = writeMember(at, '"messageId":"', Field.MessageId)
  at = writeMember(at, '"nonce":"', Field.Nonce)
  if (flags & HAS_RECIPIENT) at = writeMember(at, '"recipient":"', Field.Recipient)
  at = writeMember(at, '"sender":"', Field.Sender)
  at = writeInteger(writeLiteral(at, '"timestampMs":'), <u64>load<f64>(TIMESTAMP))
  at = writeInteger(writeLiteral(at, ',"ttlMs":'), <u64>load<f64>(TTL))
  at = writeMember(at, ',"version":"', Field.Version)
  return writeLiteral(at - 1, '}}') - target
}
