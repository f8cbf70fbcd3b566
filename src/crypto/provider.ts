import type { Bytes } from '../internal/bytes.js'
import type { MaybePromise } from '../internal/maybe-promise.js'

/** A WebCrypto `CryptoKey`, described by shape so that every runtime's typings fit. */
export interface CryptoKeyLike {
  readonly type: string
  readonly extractable: boolean
  readonly algorithm: { readonly name: string }
  readonly usages: readonly string[]
}

/** Raw key bytes (an HMAC secret, an Ed25519 seed or point), or a key that WebCrypto already holds. */
export type KeyMaterial = Uint8Array | CryptoKeyLike

/** Signs bytes with one key. Await the result. */
export interface Signer {
  sign(data: Uint8Array): MaybePromise<Bytes>
}

/** Checks a signature over bytes with one key. Await the result. */
export interface Verifier {
  verify(data: Uint8Array, signature: Uint8Array): MaybePromise<boolean>
}

/** AES-256-GCM with a 12-byte IV and the 16-byte tag after the ciphertext. */
export interface Cipher {
  seal(iv: Uint8Array, plaintext: Uint8Array, aad: Uint8Array): MaybePromise<Bytes>
  /** Gives `undefined` unless the tag holds. */
  open(iv: Uint8Array, sealed: Uint8Array, aad: Uint8Array): MaybePromise<Bytes | undefined>
}

/** What `sealwire/encryption` does for each message: HKDF-SHA-256 to 32 bytes, and ChaCha20-Poly1305. */
export interface ChaChaSuite {
  deriveKey(secret: Uint8Array, salt: Uint8Array, info: Uint8Array): Uint8Array
  /** Gives the ciphertext, followed by its 16-byte tag. */
  seal(key: Uint8Array, nonce: Uint8Array, plaintext: Uint8Array, aad: Uint8Array): Bytes
  /** Gives `undefined` unless the tag holds. */
  open(key: Uint8Array, nonce: Uint8Array, sealed: Uint8Array, aad: Uint8Array): Bytes | undefined
}

/**
 * The cryptography behind a sender or a receiver, such as `webCrypto` or `nodeCrypto`. Each key is imported once.
 * Every method must have read or copied its byte arguments by the time it returns, even when it returns a promise:
 * they may be views of the core's scratch memory.
 */
export interface CryptoProvider {
  hmac(secret: KeyMaterial): Signer & Verifier
  ed25519Signer(privateKey: KeyMaterial): Signer
  /** The bare primitive. `createEd25519Verifier` adds the checks on which runtimes disagree. */
  ed25519Verifier(publicKey: KeyMaterial): Verifier
  sha256(data: Uint8Array): MaybePromise<Bytes>
  aesGcm(key: Uint8Array): Cipher
  /** Without it, `sealwire/encryption` uses `@noble`. */
  chaCha?: ChaChaSuite | undefined
}
