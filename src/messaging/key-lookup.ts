import { type KeyAlgorithm, type KeyImporter, type VerificationMaterial, isHttpOnly } from '../crypto/keys.js'
import type { Verifier } from '../crypto/provider.js'
import { SealwireError } from '../errors.js'
import { Fault } from '../internal/fault.js'
import { type MaybePromise, isPending } from '../internal/maybe-promise.js'
import { invalidArgument } from '../internal/options.js'
import { either } from '../keys/either.js'
import type { KeyGroup } from '../keys/key-group.js'
import { indexTrustedKeys } from '../keys/key-index.js'
import type { KeyResolver, SignatureLabel, TrustedKey } from '../keys/types.js'

/** Gives the same `Verifier` for the same keys. */
export type KeyLookup = (
  signature: SignatureLabel,
  sender: string,
  signedAtMs?: number,
) => MaybePromise<Verifier | Fault>

export const unknownKey = (): Fault =>
  new Fault('unknown_key', 'No signature verification material found for keyId/sender')

// The resolver's own error is dropped: it could name hosts or hold secrets, and results travel to peers.
export const lookupFailed = (): Fault =>
  new Fault('key_lookup_failed', 'The key could not be looked up: try again')

function fromList(keys: readonly TrustedKey[], importer: KeyImporter): KeyLookup {
  const index = indexTrustedKeys(keys, (key) => ({
    // `keyFinder` in binding/ reads the keys that are only for RFC 9421.
    verifier: isHttpOnly(key?.alg) ? undefined : importer.verifier(key),
    keyId: key.keyId,
    alg: key.alg,
    /** Also tries the sender's keys that have no `keyId`. */
    any: undefined as Verifier | undefined,
  }))
  return (signature, sender) => {
    const entry = index.find(sender, signature) ?? index.serving(sender, signature)[0]
    if (!entry?.verifier) return unknownKey()
    return (entry.any ??= index
      .serving(sender, entry)
      .map((key) => key.verifier!)
      .reduce(either))
  }
}

/**
 * Whether a resolver such as `secrets[sender][keyId]` would hit `Object.prototype`. There, `constructor.name` is
 * text that anyone knows, and it would pass for a secret.
 */
const isInherited = (outer: string, inner: string): boolean => inner === 'name' && outer in {}

/** Asks the resolver for every message, so that a revocation takes effect at once. */
function fromResolver(resolve: KeyResolver, importer: KeyImporter): KeyLookup {
  function toVerifier(
    material: VerificationMaterial | null | undefined,
    alg: KeyAlgorithm,
  ): Verifier | Fault {
    if (material?.alg !== alg) return unknownKey()
    try {
      return (material as Partial<KeyGroup>).verifierFrom?.(importer) ?? importer.verifier(material)
    } catch (error) {
      return new Fault(
        'invalid_key',
        'The resolved key is unfit',
        error instanceof SealwireError ? error.message : undefined,
      )
    }
  }

  return ({ alg, keyId, value }, sender, signedAtMs) => {
    if (isInherited(sender, keyId) || isInherited(keyId, sender)) return unknownKey()
    try {
      const signature = { alg, keyId, value }
      const material =
        signedAtMs === undefined ? resolve(signature, sender) : resolve(signature, sender, signedAtMs)
      return isPending(material)
        ? material.then((found) => toVerifier(found, alg), lookupFailed)
        : toVerifier(material, alg)
    } catch {
      return lookupFailed()
    }
  }
}

export function createKeyLookup(keys: readonly TrustedKey[] | KeyResolver, importer: KeyImporter): KeyLookup {
  if (typeof keys === 'function') return fromResolver(keys, importer)
  if (Array.isArray(keys)) return fromList(keys, importer)
  throw invalidArgument(
    'keys must be a list of { sender, alg, keyId, publicKey or secret }, or a resolver function',
  )
}
