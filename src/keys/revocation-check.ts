// Revocation goes by the key that would verify a message, not by its keyId. The keyId on the wire is not signed, and
// a resolver may ignore it or know one key under several.
import { HttpKeyImporter } from '../crypto/http-keys.js'
import type { VerificationMaterial } from '../crypto/keys.js'
import type { Verifier } from '../crypto/provider.js'
import { webCrypto } from '../crypto/web-crypto.js'
import { type MaybePromise, andThen, isPending } from '../internal/maybe-promise.js'
import { invalidArgument } from '../internal/options.js'
import { fingerprintKey } from './fingerprint.js'
import { groupOf, isGroup, namedIn } from './key-group.js'
import { indexTrustedKeys } from './key-index.js'
import { indexOwners, ownersIn, withOwners } from './key-owners.js'
import type { Revocation, RevocationStore } from './revocation-store.js'
import type { KeyResolver, SignatureLabel, TrustedKey } from './types.js'

/** How long a verdict is reused. It must expire, because a resolver may later give another key for a revoked keyId. */
const VERDICT_MS = 1000

interface Verdict {
  revocations: readonly Revocation[]
  atMs: number
  /** The revoked label that stands for this key, if one does. */
  revokedAs: string | undefined
}

interface KnownKey {
  fingerprint?: string
  bySender: Map<string, Verdict>
  /** For each sender, the last revoked label that stood for this key, even if its revocation has lapsed. */
  lastLabels: Map<string, string>
}

function resolverOf(keys: readonly TrustedKey[]): KeyResolver {
  if (!Array.isArray(keys)) throw invalidArgument('withRevocationCheck takes a list of keys or a resolver')
  const importer = new HttpKeyImporter(webCrypto)
  const index = indexTrustedKeys(keys, (key) => {
    // Throws now for a key that is unfit, rather than at its first message.
    importer.verifier(key)
    return { ...key }
  })
  const resolve: KeyResolver = keys.some(({ keyId }) => keyId === undefined)
    ? (signature, sender) => groupOf(index.serving(sender, signature))
    : (signature, sender) => index.find(sender, signature)
  return withOwners(resolve, indexOwners(keys))
}

/** Drops the revoked keys from what a resolver gave. The label on the wire counts only against a key that has it. */
function withoutRevoked(
  found: VerificationMaterial,
  isRevoked: (key: VerificationMaterial, isLabelled: boolean) => MaybePromise<boolean>,
): MaybePromise<VerificationMaterial | undefined> {
  if (!isGroup(found)) return andThen(isRevoked(found, true), (verdict) => (verdict ? undefined : found))
  const verdicts = found.members.map((key) => isRevoked(key, key.keyId !== undefined))
  return andThen<unknown[], VerificationMaterial | undefined>(
    verdicts.some(isPending) ? Promise.all(verdicts) : verdicts,
    (revoked) => groupOf(found.members.filter((_, at) => !revoked[at])),
  )
}

class RevocationCheck {
  readonly #resolve: KeyResolver
  /** Used only for identity: it gives the same object for the same key, in any spelling. */
  readonly #importer = new HttpKeyImporter(webCrypto, { lenientSecrets: true })
  readonly #keys = new WeakMap<Verifier, KnownKey>()
  readonly #labels = new WeakMap<readonly Revocation[], Set<string>>()

  constructor(resolve: KeyResolver) {
    this.#resolve = resolve
  }

  hasLabel(revocations: readonly Revocation[], label: string): boolean {
    if (!this.#labels.has(revocations))
      this.#labels.set(revocations, new Set(revocations.map(({ keyId }) => keyId)))
    return label !== '' && this.#labels.get(revocations)!.has(label)
  }

  isRevoked(
    key: VerificationMaterial,
    signature: SignatureLabel,
    sender: string,
    revocations: readonly Revocation[],
  ): MaybePromise<boolean> {
    const { bySender, lastLabels } = this.#knownKey(key)
    const last = bySender.get(sender)
    const atMs = Date.now()
    if (last?.revocations === revocations && Math.abs(atMs - last.atMs) < VERDICT_MS)
      return last.revokedAs !== undefined
    return this.#findLabel(key, signature, sender, revocations, last?.revokedAs).then((revokedAs) => {
      bySender.set(sender, { revocations, atMs, revokedAs })
      if (revokedAs !== undefined) lastLabels.set(sender, revokedAs)
      return revokedAs !== undefined
    })
  }

  /** For a delayed job. No verdict is reused, since it depends on `signedAtMs`. */
  async wasRevoked(
    key: VerificationMaterial,
    signature: SignatureLabel,
    sender: string,
    revocations: readonly Revocation[],
    signedAtMs: number,
  ): Promise<boolean> {
    if (revocations.length === 0) return false
    const earlier = this.#knownKey(key).lastLabels.get(sender)
    // A revoked label may have stood for this key only then, or only now.
    for (const atMs of [signedAtMs, undefined])
      if ((await this.#findLabel(key, signature, sender, revocations, earlier, atMs)) !== undefined)
        return true
    return false
  }

  #knownKey(key: VerificationMaterial): KnownKey {
    const identity = this.#importer.verifier(key)
    let known = this.#keys.get(identity)
    if (!known) this.#keys.set(identity, (known = { bySender: new Map(), lastLabels: new Map() }))
    return known
  }

  async #fingerprint(key: VerificationMaterial): Promise<string> {
    return (this.#knownKey(key).fingerprint ??= await fingerprintKey(key))
  }

  async #findLabel(
    key: VerificationMaterial,
    signature: SignatureLabel,
    sender: string,
    revocations: readonly Revocation[],
    earlier: string | undefined,
    signedAtMs?: number,
  ): Promise<string | undefined> {
    const fingerprint = await this.#fingerprint(key)
    const named = revocations.find((revocation) => revocation.fingerprint === fingerprint)
    if (named) return named.keyId

    const labels = new Set(revocations.map(({ keyId }) => keyId))
    // A revocation that has a fingerprint was compared above, so the resolver is not asked about it.
    for (const { keyId, fingerprint: known } of revocations) if (known) labels.delete(keyId)
    // Keep an earlier match: the resolver may have dropped the revoked keyId, and kept another for the same key.
    if (earlier !== undefined && labels.has(earlier)) return earlier
    const matches = await Promise.all(
      [...labels].map(async (keyId) => {
        const found = await this.#resolve({ ...signature, keyId }, sender, signedAtMs)
        const revoked = found && namedIn(found)
        return revoked?.alg === key.alg && (await this.#fingerprint(revoked)) === fingerprint
          ? keyId
          : undefined
      }),
    )
    return matches.find((keyId) => keyId !== undefined)
  }
}

/**
 * Wraps a receiver's `keys` so that a revoked key is refused, under whatever label it is asked for. If the store
 * cannot be read, the receiver's refusal is retryable.
 *
 * @example
 * ```ts
 * import { createReceiver } from 'sealwire'
 * import { createMemoryRevocationStore, withRevocationCheck } from 'sealwire/keys'
 *
 * const revocations = createMemoryRevocationStore()
 * const receiver = createReceiver({ id: 'worker', keys: withRevocationCheck(keys, revocations), replayCache })
 * await revocations.revoke('planner', 'k1')
 * ```
 */
export function withRevocationCheck(
  keys: readonly TrustedKey[] | KeyResolver,
  store: RevocationStore,
): KeyResolver {
  const resolve = typeof keys === 'function' ? keys : resolverOf(keys)
  if (typeof store?.list !== 'function')
    throw invalidArgument('store must be a revocation store, such as createMemoryRevocationStore()')
  const check = new RevocationCheck(resolve)

  /** A revocation that has lapsed since the job was signed still counts: it was often set to end with its key. */
  async function resolveDelayed(
    signature: SignatureLabel,
    sender: string,
    signedAtMs: number,
  ): Promise<VerificationMaterial | undefined> {
    const found = await resolve(signature, sender, signedAtMs)
    if (!found) return undefined
    const revocations = (await Promise.all([store.list(sender), store.list(sender, signedAtMs)])).flat()
    return withoutRevoked(
      found,
      (key, isLabelled) =>
        (isLabelled && check.hasLabel(revocations, signature.keyId)) ||
        check.wasRevoked(key, signature, sender, revocations, signedAtMs),
    )
  }

  // The resolver goes first, so that invented senders never reach the store. `andThen` keeps a cached check
  // synchronous: it runs for every message, and bench/suites/stores.ts measures it.
  const resolveUnrevoked: KeyResolver = (signature, sender, signedAtMs) => {
    if (signedAtMs !== undefined) return resolveDelayed(signature, sender, signedAtMs)
    return andThen(resolve(signature, sender), (found) =>
      found
        ? andThen(store.list(sender), (revocations) =>
            revocations.length === 0
              ? found
              : withoutRevoked(
                  found,
                  (key, isLabelled) =>
                    (isLabelled && check.hasLabel(revocations, signature.keyId)) ||
                    check.isRevoked(key, signature, sender, revocations),
                ),
          )
        : undefined,
    )
  }
  return withOwners(resolveUnrevoked, ownersIn(resolve))
}
