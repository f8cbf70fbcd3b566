import { encodeBase64Url } from '../bytes/base64.js'
import type { CryptoProvider } from '../crypto/provider.js'
import { type MaybePromise, andThen } from '../support/maybe-promise.js'

/** How every binding names bytes: SHA-256 in base64url. */
export const digestOf = (crypto: CryptoProvider, bytes: Uint8Array): MaybePromise<string> =>
  andThen(crypto.sha256(bytes), encodeBase64Url)
