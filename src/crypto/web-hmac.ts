// `#web-hmac`, where WebCrypto has no threads to wake.
import type { Bytes } from '../internal/bytes.js'

export const webHmac = (key: CryptoKey, data: Bytes): Promise<ArrayBuffer> =>
  crypto.subtle.sign('HMAC', key, data)
