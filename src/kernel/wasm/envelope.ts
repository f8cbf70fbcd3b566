import {
  ALGORITHMS,
  BINARY_FAULTS,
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
import type { Kernel, Scratch } from '../kernel.js'
import { decodeJsonEnvelope as decodeUnusualJson } from '../pure/envelope-json.js'
import { type Core, after } from './core.js'
import { gatherSpan } from './text.js'

// The table's fields, as in assembly/envelope-fields.ts: version, messageId, sender, nonce, intent, recipient,
// capability, correlationId, keyId, signature value, and last the content.
const CONTENT = 10
/** Longer content gets a string of its own, so that keeping a message's id does not keep its content. */
const MAX_SHARED_CONTENT_BYTES = 1024
/** A control character escapes to six bytes; the keys and numbers take fewer than 512. */
const outputBytes = (textBytes: number): number => textBytes * 6 + 512

type EnvelopeOperations = Pick<Kernel, Extract<keyof Kernel, `${string}Envelope`>>

export function envelopeOperations(core: Core): EnvelopeOperations {
  const { start, exports } = core
  const table = exports.envelopeTable()
  const timestampIndex = table >> 3
  const flagsIndex = (table >> 2) + 4
  const boundsIndex = flagsIndex + 2
  /** Free memory behind the fields of the resident envelope. */
  let output = 0

  function readTable(): Envelope | undefined {
    const { words, doubles } = core
    const contentIndex = boundsIndex + CONTENT * 2
    const isShort = words[contentIndex + 1]! - words[contentIndex]! <= MAX_SHARED_CONTENT_BYTES
    // Content that is not ASCII would widen the ids to two bytes a character, which slows all that reads them.
    const shared = isShort
      ? gatherSpan(core, 0, boundsIndex << 2, CONTENT + 1, output, exports.gatherAscii)
      : undefined
    const ownContent = shared ?? gatherSpan(core, 0, contentIndex << 2, 1, output)
    const span = shared ?? gatherSpan(core, 0, boundsIndex << 2, CONTENT, output)
    if (span === undefined || ownContent === undefined) return undefined

    const ends = output >> 2
    const field = (index: number): string => span.slice(words[ends + index - 1], words[ends + index])
    const flags = words[flagsIndex]!
    const header = buildHeader(
      span.slice(0, words[ends]),
      field(1),
      doubles[timestampIndex]!,
      doubles[timestampIndex + 1]!,
      field(2),
      flags & HAS_RECIPIENT ? field(5) : undefined,
      field(3),
    )
    const body = buildBody(
      field(4),
      shared === undefined ? ownContent : field(CONTENT),
      flags & HAS_CAPABILITY ? field(6) : undefined,
      flags & HAS_CORRELATION_ID ? field(7) : undefined,
    )
    const envelope: Envelope =
      flags & HAS_SIGNATURE
        ? {
            header,
            body,
            signature: { alg: ALGORITHMS[words[flagsIndex + 1]! - 1]!, keyId: field(8), value: field(9) },
          }
        : { header, body }
    return (core.resident = envelope)
  }

  /** Joins the fields, so that one encoder call carries them all across. */
  function writeTable(envelope: Envelope): void {
    const { header, body, signature } = envelope
    const fields = [
      header.version,
      header.messageId,
      header.sender,
      header.nonce,
      body.intent,
      header.recipient ?? '',
      body.capability ?? '',
      body.correlationId ?? '',
      signature?.keyId ?? '',
      signature?.value ?? '',
    ]
    let text = ''
    for (let index = 0; index < CONTENT; index++) {
      text += fields[index]!
      core.words[boundsIndex + index * 2 + 1] = fields[index]!.length
    }
    // Joining copies, which for long content costs more than a second call.
    const isLong = body.content.length > MAX_SHARED_CONTENT_BYTES
    let length = core.load(isLong ? text : text + body.content)
    if (isLong) length += core.load(body.content, start + length)
    output = after(start, length)
    core.reserve(output + outputBytes(length))
    exports.locateFields(start, length)
    core.doubles[timestampIndex] = header.timestampMs
    core.doubles[timestampIndex + 1] = header.ttlMs
    core.words[flagsIndex] = flagsOf(envelope)
    core.words[flagsIndex + 1] = signature?.alg === 'HS256' ? 1 : 2
    core.resident = envelope
  }

  const canonicalOfTable = (): Scratch => core.view(output, exports.canonicalEnvelope(output))

  return {
    decodeBinaryEnvelope(bytes) {
      output = after(start, core.load(bytes))
      core.reserve(output + outputBytes(bytes.length))
      const fault = exports.decodeBinaryEnvelope(start, bytes.length)
      return fault >= 0 ? BINARY_FAULTS[fault]! : (readTable() ?? INVALID_UTF8)
    },

    decodeJsonEnvelope(json) {
      const length = core.load(json)
      // Encoding turned any lone surrogate into U+FFFD, which must not pass for the signed text.
      const isFaithful = typeof json !== 'string' || length === json.length || json.isWellFormed()
      const texts = after(start, length)
      output = after(texts, length)
      core.reserve(output + outputBytes(length))
      return (
        (isFaithful && exports.decodeJsonEnvelope(start, length, texts) && readTable()) ||
        decodeUnusualJson(json)
      )
    },

    encodeBinaryEnvelope(envelope) {
      writeTable(envelope)
      return core.view(output, exports.encodeBinaryEnvelope(output))
    },

    canonicalEnvelope(envelope) {
      writeTable(envelope)
      return canonicalOfTable()
    },

    canonicalUntouchedEnvelope(envelope) {
      if (core.resident !== envelope) writeTable(envelope)
      return canonicalOfTable()
    },

    signatureOfEnvelope(envelope, length) {
      if (core.resident !== envelope) writeTable(envelope)
      const signature = exports.decodeSignature()
      return signature ? core.view(signature, length) : undefined
    },
  }
}
