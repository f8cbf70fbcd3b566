// Each message has a key of its own, from the agreed secret and its nonce.
import { chacha20poly1305 } from '@noble/ciphers/chacha.js'
import { hkdf } from '@noble/hashes/hkdf.js'
import { sha256 } from '@noble/hashes/sha2.js'
import type { ChaChaSuite, CryptoProvider } from '../../crypto/provider.js'
import { type Bytes, NO_BYTES } from '../../internal/bytes.js'
import { randomBytes } from '../../internal/random.js'
import { encodeUtf8 } from '../../internal/utf8.js'

export const NONCE_BYTES = 12
export const TAG_BYTES = 16

const INFO = /* @__PURE__ */ encodeUtf8('7h3-enc/1')

/** WebCrypto has no ChaCha20, and its HKDF costs two waits for each message. */
const portable: ChaChaSuite = {
  deriveKey: (secret, salt, info) => hkdf(sha256, secret, salt, info, 32),
  seal: (key, nonce, plaintext, aad) => chacha20poly1305(key, nonce, aad).encrypt(plaintext) as Bytes,
  open(key, nonce, sealed, aad) {
    try {
      return chacha20poly1305(key, nonce, aad).decrypt(sealed) as Bytes
    } catch {
      return undefined
    }
  },
}

let nonces: Uint8Array = NO_BYTES

/** Drawn from a pool, because a call to the platform costs as much as the cipher. */
export function drawNonce(): Uint8Array {
  if (nonces.length === 0) nonces = randomBytes(NONCE_BYTES * 256)
  const nonce = nonces.subarray(0, NONCE_BYTES)
  nonces = nonces.subarray(NONCE_BYTES)
  return nonce
}

/** Gives the ciphertext, followed by its tag. */
export function seal(
  { chaCha = portable }: CryptoProvider,
  secret: Uint8Array,
  nonce: Uint8Array,
  plaintext: Uint8Array,
  aad: Uint8Array = NO_BYTES,
): Bytes {
  return chaCha.seal(chaCha.deriveKey(secret, nonce, INFO), nonce, plaintext, aad)
}

/** Gives `undefined` unless the tag holds. */
export function open(
  { chaCha = portable }: CryptoProvider,
  secret: Uint8Array,
  nonce: Uint8Array,
  sealed: Uint8Array,
  aad: Uint8Array = NO_BYTES,
): Bytes | undefined {
  return chaCha.open(chaCha.deriveKey(secret, nonce, INFO), nonce, sealed, aad)
}
