// Signed batches: one header, many messages, one signature. docs/wire-formats.md specifies the layout.
import { encodeBase64Url } from '../internal/base64.js'
import { type Bytes, equalBytes } from '../internal/bytes.js'
import { Fault, malformed } from '../internal/fault.js'
import { encodeUtf8, writeUtf8 } from '../internal/utf8.js'
import { kernel } from '../kernel/backend.js'
import {
  ALGORITHMS,
  type Algorithm,
  type Envelope,
  type EnvelopeBody,
  type EnvelopeHeader,
  INTENTS,
  INVALID_UTF8,
  buildBody,
  buildHeader,
} from '../kernel/envelope-model.js'
import { PROTOCOL_VERSION, omitEmpty } from './create.js'

export const MAX_BATCH_MESSAGES = 10_000
export const SIGNATURE_BYTES: Record<Algorithm, number> = { HS256: 32, ED25519: 64 }
/** The id under which a batch is claimed in a replay store, beside its nonce. */
export const BATCH_MESSAGE_ID = 'sealwire-batch'

// Everything else that Sealwire signs with these keys starts as UTF-8, in which 0xFF never appears.
const LABEL = /* @__PURE__ */ Uint8Array.of(0xff, .../* @__PURE__ */ encodeUtf8('sealwire-batch'))
const FORMAT_VERSION = 1
const VERSION_AT = 15
const ALGORITHM_AT = 16
const TIMESTAMP_AT = 17
const TTL_AT = 25
const COUNT_AT = 29
const HEADER_LENGTHS_AT = 33
const HEADER_TEXTS = 4
const DIRECTORY_AT = HEADER_LENGTHS_AT + HEADER_TEXTS * 2
/** A u8 intent, then the lengths of the content (u32), capability and correlationId (u16). */
const ENTRY_BYTES = 9

export interface Batch {
  /** What the signature covers. */
  signed: Uint8Array
  /** Where each text lies in it. */
  bounds: Int32Array
  /** Empty until `readMessages` has run. */
  messages: Envelope[]
}

/** A message or a batch as it came off the wire. For a batch, `envelope` has its header and signature. */
export interface Decoded {
  envelope: Envelope
  batch: Batch | undefined
}

export function batchCountFault(count: number): Fault | undefined {
  if (count === 0) return malformed('The batch is empty')
  if (count <= MAX_BATCH_MESSAGES) return undefined
  return new Fault('too_large', `A batch holds at most ${MAX_BATCH_MESSAGES} messages`)
}

export const startsAsBatch = (payload: Uint8Array): boolean => payload[0] === LABEL[0]

/** Returns the batch with room for its signature at the end. */
export function encodeBatch(
  header: EnvelopeHeader,
  alg: Algorithm,
  keyId: string,
  bodies: EnvelopeBody[],
): Bytes {
  const headerTexts = [keyId, header.sender, header.recipient ?? '', header.nonce]
  let units = headerTexts.join('').length
  for (const body of bodies)
    units += body.content.length + (body.capability?.length ?? 0) + (body.correlationId?.length ?? 0)
  let at = DIRECTORY_AT + bodies.length * ENTRY_BYTES
  const bytes = new Uint8Array(at + units * 3 + SIGNATURE_BYTES[alg])
  const view = new DataView(bytes.buffer)
  const append = (text = ''): number => {
    const length = writeUtf8(text, bytes, at)
    at += length
    return length
  }

  bytes.set(LABEL)
  bytes[VERSION_AT] = FORMAT_VERSION
  bytes[ALGORITHM_AT] = ALGORITHMS.indexOf(alg) + 1
  view.setBigUint64(TIMESTAMP_AT, BigInt(header.timestampMs), true)
  view.setUint32(TTL_AT, header.ttlMs, true)
  view.setUint32(COUNT_AT, bodies.length, true)
  headerTexts.forEach((text, index) => view.setUint16(HEADER_LENGTHS_AT + index * 2, append(text), true))
  bodies.forEach((body, index) => {
    const entry = DIRECTORY_AT + index * ENTRY_BYTES
    bytes[entry] = INTENTS.indexOf(body.intent)
    view.setUint32(entry + 1, append(body.content), true)
    view.setUint16(entry + 5, append(body.capability), true)
    view.setUint16(entry + 7, append(body.correlationId), true)
  })
  return bytes.subarray(0, at + SIGNATURE_BYTES[alg])
}

/** Where each text lies, if together they end exactly at `end`. */
function locateTexts(view: DataView, count: number, end: number): Int32Array | undefined {
  let at = DIRECTORY_AT + count * ENTRY_BYTES
  if (at > end) return undefined
  const bounds = new Int32Array((HEADER_TEXTS + count * 3) * 2)
  let next = 0
  const add = (length: number): void => {
    bounds[next++] = at
    bounds[next++] = at += length
  }
  for (let index = 0; index < HEADER_TEXTS; index++) add(view.getUint16(HEADER_LENGTHS_AT + index * 2, true))
  for (let entry = DIRECTORY_AT; next < bounds.length; entry += ENTRY_BYTES) {
    add(view.getUint32(entry + 1, true))
    add(view.getUint16(entry + 5, true))
    add(view.getUint16(entry + 7, true))
  }
  return at === end ? bounds : undefined
}

/** Reads the header, and checks that the lengths add up. */
export function decodeBatch(bytes: Uint8Array): Decoded | Fault {
  if (bytes.length < DIRECTORY_AT || !equalBytes(bytes.subarray(0, LABEL.length), LABEL)) {
    return malformed('Invalid batch header')
  }
  if (bytes[VERSION_AT] !== FORMAT_VERSION)
    return new Fault('unsupported_version', 'Unsupported batch version')
  const alg = ALGORITHMS[bytes[ALGORITHM_AT]! - 1]
  if (!alg) return malformed('Unsupported batch signature algorithm')
  const view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length)
  const count = view.getUint32(COUNT_AT, true)
  const countFault = batchCountFault(count)
  if (countFault) return countFault
  const signedLength = bytes.length - SIGNATURE_BYTES[alg]
  const bounds = locateTexts(view, count, signedLength)
  if (!bounds) return malformed("The batch's lengths do not match")
  const texts = kernel().decodeTexts(bytes, bounds, HEADER_TEXTS)
  if (!texts) return malformed(INVALID_UTF8)

  const [keyId, sender, recipient, nonce] = texts as [string, string, string, string]
  const timestampMs = Number(view.getBigUint64(TIMESTAMP_AT, true))
  const ttlMs = view.getUint32(TTL_AT, true)
  const header = buildHeader(
    PROTOCOL_VERSION,
    BATCH_MESSAGE_ID,
    timestampMs,
    ttlMs,
    sender,
    omitEmpty(recipient),
    nonce,
  )
  const signature = { alg, keyId, value: encodeBase64Url(bytes.subarray(signedLength)) }
  return {
    envelope: { header, body: buildBody('TASK', ''), signature },
    batch: { signed: bytes.subarray(0, signedLength), bounds, messages: [] },
  }
}

/** Fills in `batch.messages`. It is a step of its own so that it can overlap with checking the signature. */
export function readMessages(batch: Batch, header: EnvelopeHeader): Fault | undefined {
  const { signed, bounds, messages } = batch
  const { version, timestampMs, ttlMs, sender, recipient, nonce } = header
  const texts = kernel().decodeTexts(signed, bounds, bounds.length / 2)
  if (!texts) return malformed(INVALID_UTF8)
  const idPrefix = `${nonce}-`
  for (let index = 0, text = HEADER_TEXTS; text < texts.length; index++, text += 3) {
    const intent = INTENTS[signed[DIRECTORY_AT + index * ENTRY_BYTES]!]
    if (!intent) return malformed('Unsupported intent in batch')
    messages.push({
      header: buildHeader(version, idPrefix + index, timestampMs, ttlMs, sender, recipient, nonce),
      body: buildBody(intent, texts[text]!, omitEmpty(texts[text + 1]), omitEmpty(texts[text + 2])),
    })
  }
  return undefined
}
