import { cborFormat } from '../../envelope/cbor.js'
import { LARGEST_MESSAGE_BYTES } from '../../internal/limits.js'
import { type Inspection, type StreamPosition, inspectStream } from '../../platform/node/index.js'
import { EXIT, JSON_OPTION, defineCommand } from '../command.js'
import { DICTIONARY_OPTION, dictionaryOf } from '../options.js'
import { readWithProgress } from '../progress.js'
import { printResults } from '../results.js'
import { printable } from '../terminal.js'

const isoTime = (timeMs: number): string => new Date(timeMs).toJSON() ?? 'not a date'

const prefixed = (prefix: string, fields: object = {}): [string, unknown][] =>
  Object.entries(fields).map(([name, value]) => [prefix + name, value])

function fieldsOf({ frame, batch, envelope }: Inspection): [string, unknown][] {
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

function asJson(inspection: Inspection, { number }: StreamPosition): string {
  return printable(JSON.stringify({ verified: false, number, ...inspection }))
}

/** Text is quoted, so that content cannot pose as another field. */
function asTable(inspection: Inspection, { unit, number }: StreamPosition): string {
  const rows = fieldsOf(inspection).map(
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
  async run(options, [path = '-']) {
    const inspected = inspectStream(readWithProgress(path, 'reading'), {
      maxBytes: LARGEST_MESSAGE_BYTES,
      dictionary: await dictionaryOf(options),
      formats: [cborFormat],
    })
    const { refused } = await printResults(inspected, options.json ? asJson : asTable, options.json)
    return refused > 0 ? EXIT.failed : EXIT.good
  },
})
