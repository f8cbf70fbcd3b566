import { type Parcel, readMessages } from '../../envelope/batch.js'
import { cborFormat } from '../../envelope/cbor.js'
import { WireDecoder } from '../../envelope/decode.js'
import { decodeFrame } from '../../frame/frame.js'
import { Fault } from '../../internal/fault.js'
import { encodeHex } from '../../internal/hex.js'
import { LARGEST_MESSAGE_BYTES } from '../../internal/limits.js'
import type { Envelope } from '../../kernel/envelope-model.js'
import { EXIT, JSON_OPTION, defineCommand } from '../command.js'
import { DICTIONARY_OPTION, loadDictionary } from '../dictionary-file.js'
import { type Outcome, processRecords } from '../stream/process.js'
import type { Unit } from '../stream/records.js'
import { printable } from '../terminal.js'

interface Finding {
  frame?: { type: number; payloadBytes: number; payloadHex?: string; note?: string }
  /** A signed batch has one signature for all of its messages. */
  batch?: { index: number; count: number }
  envelope?: Envelope
}

function envelopesOf({ envelope, batch }: Parcel): (Finding | Fault)[] {
  if (!batch) return [{ envelope }]
  const fault = readMessages(batch, envelope.header)
  if (fault) return [fault]
  return batch.messages.map((message, index) => ({
    batch: { index, count: batch.messages.length },
    envelope: { ...message, signature: envelope.signature },
  }))
}

function examine(record: Uint8Array, decoder: WireDecoder): (Finding | Fault)[] {
  const parcels = [decoder.decodeAny(record)].flat()
  const findings = parcels.flatMap((parcel): (Finding | Fault)[] =>
    parcel instanceof Fault ? [parcel] : envelopesOf(parcel),
  )
  const decoded = decodeFrame(record)
  if (!decoded.ok) return findings
  const frame = { type: decoded.type, payloadBytes: decoded.payload.length }
  return findings.map((finding) =>
    finding instanceof Fault
      ? {
          frame: {
            ...frame,
            payloadHex: encodeHex(decoded.payload),
            note: `No envelope: ${finding.message}`,
          },
        }
      : { frame, ...finding },
  )
}

const isoTime = (timeMs: number): string => new Date(timeMs).toJSON() ?? 'not a date'

const prefixed = (prefix: string, fields: object = {}): [string, unknown][] =>
  Object.entries(fields).map(([name, value]) => [prefix + name, value])

function fieldsOf({ frame, batch, envelope }: Finding): [string, unknown][] {
  const outer = [...prefixed('frame.', frame), ...prefixed('batch.', batch)]
  if (!envelope) return outer
  const { header, body, signature } = envelope
  const times = {
    '(sent)': isoTime(header.timestampMs),
    '(expires)': isoTime(header.timestampMs + header.ttlMs),
  }
  const signed = signature ? prefixed('signature.', signature) : prefixed('', { signature: null })
  return [...outer, ...prefixed('', { ...header, ...times, ...body }), ...signed]
}

/** Text is quoted, so that content cannot pose as another field. */
function spell(finding: Finding, number: number, unit: Unit, asJson: boolean): string {
  if (asJson) return printable(JSON.stringify({ verified: false, number, ...finding }))
  const rows = fieldsOf(finding).map(
    ([name, value]) => `  ${name.padEnd(20)}${printable(JSON.stringify(value))}`,
  )
  return [`${unit} ${number}: UNVERIFIED, anyone could have written this`, ...rows].join('\n')
}

export default defineCommand({
  usage: '[options] [FILE]',
  details:
    'Reads JSON Lines, frames, or one JSON, binary or CBOR envelope, from FILE or standard input.\n' +
    "It checks no signature: use 'sealwire verify' before believing any field.",
  example: 'sealwire inspect signed.jsonl',
  operands: [0, 1],
  options: { dictionary: DICTIONARY_OPTION, json: JSON_OPTION },
  async run(options, [path]) {
    const maxBytes = LARGEST_MESSAGE_BYTES
    const dictionary = await loadDictionary(options.dictionary)
    const decoder = new WireDecoder({ maxBytes, dictionary, formats: [cborFormat] })
    const { refused } = await processRecords({
      path,
      kind: 'wire',
      maxBytes,
      verb: 'reading',
      json: options.json,
      handle: (record, number, unit) =>
        examine(record, decoder).map((finding): Outcome =>
          finding instanceof Fault ? finding : spell(finding, number, unit, options.json),
        ),
    })
    return refused > 0 ? EXIT.failed : EXIT.good
  },
})
