// 7h3's binary format (AIPB): big-endian, each text behind a u32 length.
import { writeUtf8 } from '../../internal/utf8.js'
import {
  ALGORITHMS,
  type Algorithm,
  BINARY_FAULTS,
  BINARY_FIXED_BYTES,
  BINARY_MAGIC,
  type DecodeFault,
  type Envelope,
  HAS_CAPABILITY,
  HAS_CORRELATION_ID,
  HAS_RECIPIENT,
  HAS_SIGNATURE,
  INVALID_UTF8,
  buildBody,
  buildHeader,
  flagsOf,
} from '../envelope-model.js'
import type { Scratch } from '../kernel.js'
import { scratch } from './scratch.js'
import { decodeTexts } from './text.js'

const FORMAT_VERSION = 1
const REQUIRED_TEXTS = 6
const [TRUNCATED, BAD_MAGIC, UNSUPPORTED_VERSION, UNKNOWN_FLAGS, UNKNOWN_ALGORITHM, TRAILING_BYTES] =
  BINARY_FAULTS

const bounds = /* @__PURE__ */ new Int32Array(22)

export function decodeBinaryEnvelope(bytes: Uint8Array): Envelope | DecodeFault {
  if (bytes.length < BINARY_FIXED_BYTES) return TRUNCATED
  const view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length)
  if (view.getUint32(0, true) !== BINARY_MAGIC) return BAD_MAGIC
  if (bytes[4] !== FORMAT_VERSION) return UNSUPPORTED_VERSION
  const flags = bytes[5]!
  if (flags > 15) return UNKNOWN_FLAGS

  const signedTexts = REQUIRED_TEXTS + (flags & 1) + ((flags >> 1) & 1) + ((flags >> 2) & 1)
  const count = signedTexts + (flags & HAS_SIGNATURE ? 2 : 0)
  let alg: Algorithm | undefined
  let at = BINARY_FIXED_BYTES
  for (let index = 0; index < count; index++) {
    if (index === signedTexts && at < bytes.length) {
      alg = ALGORITHMS[bytes[at++]! - 1]
      if (!alg) return UNKNOWN_ALGORITHM
    }
    if (at + 4 > bytes.length) return TRUNCATED
    bounds[index * 2] = at + 4
    at += 4 + view.getUint32(at)
    if (at > bytes.length) return TRUNCATED
    bounds[index * 2 + 1] = at
  }
  if (at < bytes.length) return TRAILING_BYTES

  const texts = decodeTexts(bytes, bounds, count)
  if (!texts) return INVALID_UTF8
  let next = REQUIRED_TEXTS
  const optional = (flag: number): string | undefined => (flags & flag ? texts[next++] : undefined)
  const timestampMs = view.getUint32(6) * 2 ** 32 + view.getUint32(10)
  const ttlMs = view.getUint32(14)
  const header = buildHeader(
    texts[0]!,
    texts[1]!,
    timestampMs,
    ttlMs,
    texts[2]!,
    optional(HAS_RECIPIENT),
    texts[3]!,
  )
  const body = buildBody(texts[4]!, texts[5]!, optional(HAS_CAPABILITY), optional(HAS_CORRELATION_ID))
  return alg
    ? { header, body, signature: { alg, keyId: texts[next]!, value: texts[next + 1]! } }
    : { header, body }
}

export function encodeBinaryEnvelope(envelope: Envelope): Scratch {
  const { header, body, signature } = envelope
  const texts = [header.version, header.messageId, header.sender, header.nonce, body.intent, body.content]
  for (const text of [header.recipient, body.capability, body.correlationId])
    if (text !== undefined) texts.push(text)
  const signedTexts = texts.length
  if (signature) texts.push(signature.keyId, signature.value)

  const bytes = scratch(texts.reduce((room, text) => room + 4 + text.length * 3, BINARY_FIXED_BYTES + 1))
  const view = new DataView(bytes.buffer)
  view.setUint32(0, BINARY_MAGIC, true)
  bytes[4] = FORMAT_VERSION
  bytes[5] = flagsOf(envelope)
  view.setUint32(6, header.timestampMs / 2 ** 32)
  view.setUint32(10, header.timestampMs)
  view.setUint32(14, header.ttlMs)
  let at = BINARY_FIXED_BYTES
  for (let index = 0; index < texts.length; index++) {
    if (index === signedTexts) bytes[at++] = ALGORITHMS.indexOf(signature!.alg) + 1
    const length = writeUtf8(texts[index]!, bytes, at + 4)
    view.setUint32(at, length)
    at += 4 + length
  }
  return bytes.subarray(0, at)
}
