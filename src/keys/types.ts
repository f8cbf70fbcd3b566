import type { KeyAlgorithm, SigningMaterial, VerificationMaterial } from '../crypto/keys.js'
import type { MaybePromise } from '../internal/maybe-promise.js'
import type { Signature } from '../kernel/envelope-model.js'

/** A key that a sender signs with, and the `keyId` that receivers know it by. */
export type SigningKey = SigningMaterial & { keyId: string }

/** Gives a sender its key for each message, as a keyring does. */
export interface SigningKeySource {
  signingKey(sender: string, nowMs: number): MaybePromise<SigningKey>
}

/** A key that a receiver accepts from one sender. Without a `keyId`, it serves any label of that sender. */
export type TrustedKey = VerificationMaterial & { sender: string; keyId?: string | undefined }

/** What a resolver is told of a signature. For RFC 9421, `value` is empty and `alg` is one that could fit. */
export interface SignatureLabel extends Omit<Signature, 'alg'> {
  alg: KeyAlgorithm
}

/**
 * Finds the key for a message. Its arguments are unverified: use them only to look a key up, by both the sender
 * and the `keyId`. Give nothing for an unknown key; a throw makes the refusal retryable.
 */
export type KeyResolver = (
  signature: SignatureLabel,
  sender: string,
  /** Given only for a delayed or recovered job: when it says that it was signed. Answer with the key that was valid then, unless it is revoked. */
  signedAtMs?: number,
) => MaybePromise<VerificationMaterial | null | undefined>
