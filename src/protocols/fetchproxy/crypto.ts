// The crypto functions that upstream exports, over raw keys. Each call imports its key again, so sessions use the
// provider directly.
import { type RawKeyPair, generateRawKeyPair, x25519 } from '../../crypto/curves.js'
import { createEd25519Verifier } from '../../crypto/ed25519.js'
import { webCrypto } from '../../crypto/web-crypto.js'
import { explainX25519Failure } from '../../crypto/x25519-support.js'
import { SealwireError } from '../../errors.js'
import { type Bytes, requireBytes } from '../../internal/bytes.js'

export { type RawKeyPair, hkdfSha256 } from '../../crypto/curves.js'

/** The size of every key and nonce in the protocol. */
export const KEY_BYTES = 32

function requireKey(name: string, key: Uint8Array): Uint8Array {
  const bytes = requireBytes(name, key)
  if (bytes.length === KEY_BYTES) return bytes
  throw new SealwireError('invalid_key', `${name} must have ${KEY_BYTES} bytes, got ${bytes.length}`)
}

export const decryptFailed = (): SealwireError =>
  new SealwireError(
    'decrypt_failed',
    'The ciphertext was changed, or sealed for another key, place or direction',
  )

export function generateX25519(): Promise<RawKeyPair> {
  return generateRawKeyPair('X25519').catch(explainX25519Failure)
}

/** Rejects with `invalid_key` for a key of the wrong length or of small order. */
export function ecdhX25519(privateKey: Uint8Array, publicKey: Uint8Array): Promise<Bytes> {
  return x25519(privateKey, publicKey).catch(explainX25519Failure)
}

/** The private key is the 32-byte seed. */
export function generateEd25519(): Promise<RawKeyPair> {
  return generateRawKeyPair('Ed25519')
}

export async function sha256(data: Uint8Array): Promise<Bytes> {
  return webCrypto.sha256(requireBytes('data', data))
}

export async function ed25519Sign(privateKey: Uint8Array, message: Uint8Array): Promise<Bytes> {
  return webCrypto.ed25519Signer(requireKey('privateKey', privateKey)).sign(requireBytes('message', message))
}

/** Rejects with `invalid_key` for a key of the wrong length or of small order. */
export async function ed25519Verify(
  publicKey: Uint8Array,
  message: Uint8Array,
  signature: Uint8Array,
): Promise<boolean> {
  const verifier = createEd25519Verifier(webCrypto, requireKey('publicKey', publicKey))
  return verifier.verify(requireBytes('message', message), requireBytes('signature', signature))
}

/** AES-256-GCM, with the tag at the end. Never use an IV twice under one key. */
export async function aesGcmSeal(
  key: Uint8Array,
  iv: Uint8Array,
  plaintext: Uint8Array,
  aad: Uint8Array,
): Promise<Bytes> {
  const cipher = webCrypto.aesGcm(requireKey('key', key))
  return cipher.seal(requireBytes('iv', iv), requireBytes('plaintext', plaintext), requireBytes('aad', aad))
}

/** Rejects with `decrypt_failed` unless the tag holds. */
export async function aesGcmOpen(
  key: Uint8Array,
  iv: Uint8Array,
  ciphertext: Uint8Array,
  aad: Uint8Array,
): Promise<Bytes> {
  const cipher = webCrypto.aesGcm(requireKey('key', key))
  const plaintext = await cipher.open(
    requireBytes('iv', iv),
    requireBytes('ciphertext', ciphertext),
    requireBytes('aad', aad),
  )
  if (!plaintext) throw decryptFailed()
  return plaintext
}
