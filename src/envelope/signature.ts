import type { Signer, Verifier } from '../crypto/provider.js'
import { encodeBase64Url } from '../internal/base64.js'
import { type MaybePromise, andThen } from '../internal/maybe-promise.js'
import { kernel } from '../kernel/backend.js'
import type { Algorithm, Envelope } from '../kernel/envelope-model.js'
import { type Decoded, SIGNATURE_BYTES } from './batch.js'

export interface ImportedSigningKey {
  alg: Algorithm
  keyId: string
  signer: Signer
}

/** The length of a signature's only spelling: unpadded base64url. */
export const signatureLength = (alg: Algorithm): number => Math.ceil((SIGNATURE_BYTES[alg] * 4) / 3)

export function signEnvelope(envelope: Envelope, key: ImportedSigningKey): MaybePromise<Envelope> {
  return andThen(key.signer.sign(kernel().canonicalEnvelope(envelope)), (signature) => ({
    header: envelope.header,
    body: envelope.body,
    signature: { alg: key.alg, keyId: key.keyId, value: encodeBase64Url(signature) },
  }))
}

/** The message must be signed, unchanged since it was decoded, and have times that are whole numbers. */
export function verifySignature({ envelope, batch }: Decoded, verifier: Verifier): MaybePromise<boolean> {
  const { alg, value } = envelope.signature!
  const signature =
    value.length === signatureLength(alg) && kernel().signatureOfEnvelope(envelope, SIGNATURE_BYTES[alg])
  if (!signature) return false
  return verifier.verify(batch ? batch.signed : kernel().canonicalUntouchedEnvelope(envelope), signature)
}
