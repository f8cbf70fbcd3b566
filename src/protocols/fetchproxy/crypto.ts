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

/** Makes a random X25519 key pair, as raw bytes. */
export function generateX25519(): Promise<RawKeyPair> {
  return generateRawKeyPair('X25519').catch(explainX25519Failure)
}

/**
 * Computes the secret that two X25519 keys share. Rejects with `invalid_key` for a key of the wrong length or of
 * small order.
 */
export function ecdhX25519(privateKey: Uint8Array, publicKey: Uint8Array): Promise<Bytes> {
  return x25519(privateKey, publicKey).catch(explainX25519Failure)
}

/** Makes a random Ed25519 key pair, as raw bytes. The private key is the 32-byte seed. */
export function generateEd25519(): Promise<RawKeyPair> {
  return generateRawKeyPair('Ed25519')
}

/** Hashes bytes with SHA-256, and gives the 32-byte digest. */
export async function sha256(data: Uint8Array): Promise<Bytes> {
  return webCrypto.sha256(requireBytes('data', data))
}

/** Signs bytes with a 32-byte Ed25519 seed, and gives the 64-byte signature. */
export async function ed25519Sign(privateKey: Uint8Array, message: Uint8Array): Promise<Bytes> {
  return webCrypto.ed25519Signer(requireKey('privateKey', privateKey)).sign(requireBytes('message', message))
}

/**
 * Says whether an Ed25519 signature holds. Rejects with `invalid_key` for a key of the wrong length or of small
 * order.
 */
export async function ed25519Verify(
  publicKey: Uint8Array,
  message: Uint8Array,
  signature: Uint8Array,
): Promise<boolean> {
  const verifier = createEd25519Verifier(webCrypto, requireKey('publicKey', publicKey))
  return verifier.verify(requireBytes('message', message), requireBytes('signature', signature))
}

/** Encrypts with AES-256-GCM, and puts the tag at the end. Never use an IV twice under one key. */
export async function aesGcmSeal(
  key: Uint8Array,
  iv: Uint8Array,
  plaintext: Uint8Array,
  aad: Uint8Array,
): Promise<Bytes> {
  const cipher = webCrypto.aesGcm(requireKey('key', key))
  return cipher.seal(requireBytes('iv', iv), requireBytes('plaintext', plaintext), requireBytes('aad', aad))
}

/** Decrypts what `aesGcmSeal` gave. Rejects with `decrypt_failed` unless the tag holds. */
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
