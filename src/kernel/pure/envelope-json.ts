import { parseJson } from '../../internal/json.js'
import { isRecord } from '../../internal/options.js'
import { decodeUtf8 } from '../../internal/utf8.js'
import { type DecodeFault, type Envelope, INVALID_JSON, INVALID_UTF8 } from '../envelope-model.js'
import { readEnvelopeObject } from '../envelope-object.js'
import { COLON, QUOTE, endOfString } from '../../internal/json-text.js'

function countWrittenMembers(json: string): number {
  let count = 0
  for (let at = 0; at < json.length; at++) {
    const code = json.charCodeAt(at)
    if (code === QUOTE) at = endOfString(json, at)
    else if (code === COLON) count++
  }
  return count
}

function countParsedMembers(value: unknown): number {
  let count = 0
  if (isRecord(value)) for (const key in value) count += 1 + countParsedMembers(value[key])
  return count
}

export function decodeJsonEnvelope(input: string | Uint8Array): Envelope | DecodeFault {
  const json = typeof input === 'string' ? input : decodeUtf8(input)
  if (!json?.isWellFormed()) return INVALID_UTF8
  const value = parseJson(json)
  if (value === undefined) return INVALID_JSON
  const envelope = readEnvelopeObject(value)
  if (typeof envelope === 'string') return envelope
  // JSON.parse keeps the last of two equal keys, where another parser may keep the first.
  return countWrittenMembers(json) === countParsedMembers(value)
    ? envelope
    : 'Envelope JSON has a duplicate key'
}
