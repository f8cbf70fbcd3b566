import { SealwireError } from '../../errors.js'
import { type BytesLike, requireBytes } from '../../internal/bytes.js'
import { isRecord } from '../../internal/options.js'
import { decodeUtf8, exceedsBytes } from '../../internal/utf8.js'
import { type JsonBuilder, readJson } from '../../kernel/json-reader.js'
import { type Advisory, AdvisorySchema } from './schema.js'

const MAX_ADVISORY_BYTES = 16 * 1_048_576
/** Limits the digits of an integer, because parsing a bigint takes more than linear time. */
const MAX_INTEGER_LENGTH = 4096

/**
 * Accepts only the numbers that `serializeAdvisory` can write, so that parsing and serializing gives the same
 * bytes.
 */
function readInteger(literal: string): number | bigint | undefined {
  if (literal.length > MAX_INTEGER_LENGTH) return undefined
  const number = Number(literal)
  if (/^-?\d+$/.test(literal)) return Number.isSafeInteger(number) ? number : BigInt(literal)
  return Number.isInteger(number) && String(number) === literal ? number : undefined
}

const LOSSLESS: JsonBuilder<unknown> = {
  string: (text) => text,
  number: readInteger,
  literal: (value) => value,
  array: (items) => items,
  object: (members) => Object.fromEntries(members),
}

function textOf(json: string | BytesLike): string {
  const input = typeof json === 'string' ? json : requireBytes('json', json)
  if (exceedsBytes(input, MAX_ADVISORY_BYTES))
    throw new SealwireError('too_large', `An advisory may have at most ${MAX_ADVISORY_BYTES} bytes`)
  const text = typeof input === 'string' ? input : decodeUtf8(input)
  if (text !== undefined) return text
  throw new SealwireError('invalid_json', 'The advisory is not valid UTF-8')
}

/**
 * Reads and validates an advisory without rounding. In `evidence`, safe integers become numbers and larger ones
 * bigints. Throws a `SealwireError` for text that is not strict JSON, and a `ZodError` for JSON of another shape.
 *
 * @example
 * ```ts
 * import { readFileSync } from 'node:fs'
 * import { parseAdvisory } from 'sealwire/advisory'
 *
 * const advisory = parseAdvisory(readFileSync('advisory.json'))
 * if (advisory.result === 'BLOCK') console.log(advisory.recommendation)
 * ```
 */
export function parseAdvisory(json: string | BytesLike): Advisory {
  const value = readJson(textOf(json), LOSSLESS)
  if (isRecord(value) && Number.isSafeInteger(value.timestamp_logical))
    value.timestamp_logical = BigInt(value.timestamp_logical as number)
  return AdvisorySchema.parse(value)
}
