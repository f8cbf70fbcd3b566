// 7h3's signing and verifying functions, with its names and argument order.
import type { KeyInput } from '../../crypto/key-formats.js'
import { KeyImporter, type SigningMaterial, type VerificationMaterial } from '../../crypto/keys.js'
import type { CryptoProvider } from '../../crypto/provider.js'
import { requireProvider } from '../../crypto/web-crypto.js'
import { createBody } from '../../envelope/create.js'
import { copyRepresentable, requireRepresentable } from '../../envelope/representable.js'
import { signEnvelope, verifySignature } from '../../envelope/signature.js'
import { Fault } from '../../internal/fault.js'
import { requireId } from '../../internal/options.js'
import type { Algorithm, Envelope } from '../../kernel/envelope-model.js'

const importers = /* @__PURE__ */ new WeakMap<CryptoProvider, KeyImporter>()

/** These functions get a key with every call, so they share one cache for each provider. */
export function sharedImporter(provider: CryptoProvider): KeyImporter {
  if (!importers.has(provider)) importers.set(provider, new KeyImporter(provider, { lenientSecrets: true }))
  return importers.get(provider)!
}

async function sign(
  input: Envelope,
  key: SigningMaterial & { alg: Algorithm },
  keyId: string,
  crypto?: CryptoProvider,
): Promise<Envelope> {
  const { header, body } = requireRepresentable(input)
  if (header.recipient === '') delete header.recipient
  const signer = sharedImporter(requireProvider(crypto)).signer(key)
  return signEnvelope(
    { header, body: createBody(body) },
    { alg: key.alg, keyId: requireId('keyId', keyId), signer },
  )
}

async function verify(input: Envelope, key: VerificationMaterial, crypto?: CryptoProvider): Promise<boolean> {
  const importer = sharedImporter(requireProvider(crypto))
  const envelope = copyRepresentable(input)
  if (envelope instanceof Fault || envelope.signature?.alg !== key.alg) return false
  try {
    return await verifySignature({ envelope, batch: undefined }, importer.verifier(key))
  } catch {
    return false
  }
}

/** Signs an envelope with an HMAC secret, and gives the signed copy. */
export function signEnvelopeHmac(
  envelope: Envelope,
  secret: KeyInput,
  keyId = 'local-dev-key',
  crypto?: CryptoProvider,
): Promise<Envelope> {
  return sign(envelope, { alg: 'HS256', secret }, keyId, crypto)
}

/** Signs an envelope with an Ed25519 private key, and gives the signed copy. */
export function signEnvelopeEd25519(
  envelope: Envelope,
  privateKey: KeyInput,
  keyId = 'local-ed25519-key',
  crypto?: CryptoProvider,
): Promise<Envelope> {
  return sign(envelope, { alg: 'ED25519', privateKey }, keyId, crypto)
}

/**
 * Says whether an envelope's HMAC signature holds. It does not check the time, the recipient or replay. Bad input or
 * a bad key gives `false`.
 */
export function verifyEnvelopeHmac(
  envelope: Envelope,
  secret: KeyInput,
  crypto?: CryptoProvider,
): Promise<boolean> {
  return verify(envelope, { alg: 'HS256', secret }, crypto)
}

/**
 * Says whether an envelope's Ed25519 signature holds. It does not check the time, the recipient or replay. Bad input
 * or a bad key gives `false`.
 */
export function verifyEnvelopeEd25519(
  envelope: Envelope,
  publicKey: KeyInput,
  crypto?: CryptoProvider,
): Promise<boolean> {
  return verify(envelope, { alg: 'ED25519', publicKey }, crypto)
}
