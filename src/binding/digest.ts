import type { CryptoProvider } from '../crypto/provider.js'
import { encodeBase64Url } from '../internal/base64.js'
import { type MaybePromise, andThen } from '../internal/maybe-promise.js'

/**
 * Gives the SHA-256 of some bytes, as base64url. Sign it in a message to cover bytes that travel outside the
 * envelope. Await the result.
 */
export const digestOf = (crypto: CryptoProvider, bytes: Uint8Array): MaybePromise<string> =>
  andThen(crypto.sha256(bytes), encodeBase64Url)
