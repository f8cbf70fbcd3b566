import { MAX_DOCUMENT_BYTES } from '../../../canonical/outline.js'
import { canonicalizeJson } from '../../../canonical/text.js'
import { LINE_FEED } from '../../../internal/lines.js'
import { readFileBytes } from '../../../internal/node-files.js'
import { JsonTextError } from '../../../kernel/json-reader.js'
import { refuseWideText } from './records.js'
import { type ResultStream, type StreamResult, accepted, mapRecords, refused } from './results.js'

/** Gives the RFC 8785 form of each line of a stream of JSON Lines. */
export function canonicalizeStream(input: AsyncIterable<Uint8Array>): ResultStream<Uint8Array> {
  return mapRecords(input, 'text', MAX_DOCUMENT_BYTES, (record, position) => [
    accepted(position, canonicalizeJson(record)),
  ])
}

/** Gives the RFC 8785 form of the one document in a file, or the line of its first mistake. */
export async function canonicalizeFile(path: string): Promise<StreamResult<Uint8Array>> {
  const label = path === '-' ? 'standard input' : path
  const json = await readFileBytes(path, { label, maxBytes: MAX_DOCUMENT_BYTES })
  refuseWideText(json)
  try {
    return accepted({ unit: 'input', number: 1 }, canonicalizeJson(json))
  } catch (error) {
    if (!(error instanceof JsonTextError)) throw error
    const number = json.subarray(0, error.offset).reduce((line, byte) => line + Number(byte === LINE_FEED), 1)
    return refused({ unit: 'line', number }, error)
  }
}
