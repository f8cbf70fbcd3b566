import { SealwireError } from '../errors.js'
import { type Bytes, type BytesLike, copyBytes, requireBytes } from '../internal/bytes.js'
import { encodeUtf8 } from '../internal/utf8.js'
import { JsonTextError } from '../kernel/json-reader.js'
import { jsonKernel } from '../kernel/parts.js'
import { MAX_DOCUMENT_BYTES } from './outline.js'

function encodeFaithfully(json: string): Bytes {
  if (json.isWellFormed()) return encodeUtf8(json)
  const offset = encodeUtf8(json.slice(0, json.search(/\p{Surrogate}/u))).length
  throw new JsonTextError('lone_surrogate', 'Lone surrogate', offset)
}

/** Turns JSON text into its RFC 8785 form without building objects. Throws `JsonTextError`, with the offset. */
export function canonicalizeJson(json: BytesLike | string): Bytes {
  const bytes = typeof json === 'string' ? encodeFaithfully(json) : requireBytes('json', json)
  if (bytes.length > MAX_DOCUMENT_BYTES) {
    throw new SealwireError(
      'too_large',
      `A document may have at most ${MAX_DOCUMENT_BYTES} bytes, got ${bytes.length}`,
    )
  }
  return copyBytes(jsonKernel().canonicalizeJson(bytes))
}
