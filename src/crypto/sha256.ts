// `#sha256`, where the platform has no synchronous hash of its own.
import { sha256 } from '@noble/hashes/sha2.js'
import { encodeHex } from '../internal/hex.js'
import { encodeUtf8 } from '../internal/utf8.js'

export const sha256Hex = (text: string): string => encodeHex(sha256(encodeUtf8(text)))
