// Structured Fields (RFC 9651). The library reads a character at a time, which takes longer than an HMAC does. So the
// strict spellings that signers write are matched first, and the library gets everything else.
import { type Dictionary, type Item, isInnerList, parseDictionary } from 'structured-headers'
import { decodeBase64 } from '../../../internal/base64.js'

/** The longest header that is parsed. */
export const MAX_FIELD_LENGTH = 16_384

export const KEY = '[a-z*][a-z\\d_.*-]*'

/** Gives `undefined` for text that is too long or that `parse` refuses. */
export function tryParse<T>(parse: (text: string) => T, text: string): T | undefined {
  try {
    return text.length > MAX_FIELD_LENGTH ? undefined : parse(text)
  } catch {
    return undefined
  }
}

export const readDictionary = (text: string): Dictionary | undefined => tryParse(parseDictionary, text)

const ONE_BYTE_SEQUENCE = /* @__PURE__ */ new RegExp(`^(${KEY})=:([^:]{0,2048}):$`)

/** The members of a dictionary that are byte sequences, as in `Signature` and `Content-Digest`. */
export function readByteSequences(text: string): Map<string, Uint8Array> | undefined {
  const found = new Map<string, Uint8Array>()
  const only = ONE_BYTE_SEQUENCE.exec(text)
  const bytes = only && decodeBase64(only[2]!)
  if (bytes) return found.set(only[1]!, bytes)
  const members = readDictionary(text)
  for (const [key, member] of members ?? []) {
    const [value] = isInnerList(member) ? [] : (member as Item)
    if (value instanceof ArrayBuffer) found.set(key, new Uint8Array(value))
  }
  return members && found
}
