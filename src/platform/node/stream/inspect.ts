import { type Decoded, readMessages } from '../../../envelope/batch.js'
import { type DecodeOptions, WireDecoder } from '../../../envelope/decode.js'
import { decodeFrame } from '../../../frame/frame.js'
import { Fault } from '../../../internal/fault.js'
import { encodeHex } from '../../../internal/hex.js'
import { optionChecker } from '../../../internal/option-names.js'
import type { Envelope } from '../../../kernel/envelope-model.js'
import { type ResultStream, accepted, mapRecords, refused } from './results.js'

/** What `inspectStream` takes. */
export type InspectStreamOptions = DecodeOptions

/** What a message claims to be. None of it is verified. */
export interface Inspection {
  /** A frame that holds no envelope has its payload in hex, and a note that says why. */
  frame?: { type: number; payloadBytes: number; payloadHex?: string; note?: string }
  /** The message's place in a signed batch, which has one signature for all of its messages. */
  batch?: { index: number; count: number }
  envelope?: Envelope
}

const checkOptions = /* @__PURE__ */ optionChecker<InspectStreamOptions>({
  maxBytes: [],
  dictionary: [],
  formats: [],
})

function envelopesOf({ envelope, batch }: Decoded): (Inspection | Fault)[] {
  if (!batch) return [{ envelope }]
  const fault = readMessages(batch, envelope.header)
  if (fault) return [fault]
  return batch.messages.map((message, index) => ({
    batch: { index, count: batch.messages.length },
    envelope: { ...message, signature: envelope.signature },
  }))
}

function inspect(record: Uint8Array, decoder: WireDecoder): (Inspection | Fault)[] {
  const findings = [decoder.decodeAny(record)]
    .flat()
    .flatMap((item): (Inspection | Fault)[] => (item instanceof Fault ? [item] : envelopesOf(item)))
  const decoded = decodeFrame(record)
  if (!decoded.ok) return findings
  const frame = { type: decoded.type, payloadBytes: decoded.payload.length }
  return findings.map((finding) => {
    if (!(finding instanceof Fault)) return { frame, ...finding }
    const note = `No envelope: ${finding.message}`
    return { frame: { ...frame, payloadHex: encodeHex(decoded.payload), note } }
  })
}

/** Decodes what `verifyStream` reads, and any other frame. It checks no signature: believe nothing that it gives. */
export function inspectStream(
  input: AsyncIterable<Uint8Array>,
  options: InspectStreamOptions = {},
): ResultStream<Inspection> {
  checkOptions(options)
  const decoder = new WireDecoder(options)
  return mapRecords(input, 'wire', decoder.maxBytes, (record, position) =>
    inspect(record, decoder).map((finding) =>
      finding instanceof Fault ? refused(position, finding) : accepted(position, finding),
    ),
  )
}
