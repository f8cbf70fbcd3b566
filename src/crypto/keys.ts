import { encodeBase64Url } from '../internal/base64.js'
import { BoundedMap } from '../internal/bounded-map.js'
import { type Bytes, NO_BYTES, copyBytes, viewBytes } from '../internal/bytes.js'
import { randomBytes } from '../internal/random.js'
import { generateRawKeyPair } from './curves.js'
import { toPkcs8, toSpki } from './der.js'
import { createEd25519Verifier } from './ed25519.js'
import {
  type Jwk,
  type KeyInput,
  isCryptoKey,
  readEd25519Key,
  readSecret,
  refuse,
  requireUsage,
} from './key-formats.js'
import type { CryptoProvider, Signer, Verifier } from './provider.js'

/** @inline */
interface Halves {
  privateKey: KeyInput
  /** If it is given, nothing is signed unless it is the other half of `privateKey`. */
  publicKey?: KeyInput
}

/** A secret or a private key, with its algorithm. `ES256` signs only RFC 9421 messages, never envelopes. */
export type SigningMaterial =
  { alg: 'HS256'; secret: KeyInput } | ({ alg: 'ED25519' } & Halves) | ({ alg: 'ES256' } & Halves)

/** A secret or a public key, with its algorithm. `ES256` and `PS512` verify only RFC 9421 messages, never envelopes. */
export type VerificationMaterial =
  | { alg: 'HS256'; secret: KeyInput }
  | { alg: 'ED25519'; publicKey: KeyInput }
  | { alg: 'ES256' | 'PS512'; publicKey: KeyInput }

/**
 * Any algorithm that a key may have, including the two that only RFC 9421 uses.
 *
 * @useDeclaredType
 */
export type KeyAlgorithm = VerificationMaterial['alg']

export const isHttpOnly = (alg: unknown): alg is 'ES256' | 'PS512' => alg === 'ES256' || alg === 'PS512'

/**
 * Makes a random Ed25519 key pair. The halves are SPKI and PKCS#8 as base64url, as in 7h3.
 *
 * @example
 * ```ts
 * import { createSender, generateKeyPair } from 'sealwire'
 *
 * const { publicKey, privateKey } = await generateKeyPair()
 * const sender = createSender({ id: 'planner', key: { alg: 'ED25519', keyId: 'k1', privateKey } })
 * console.log('Give this to each receiver:', publicKey)
 * ```
 */
export async function generateKeyPair(): Promise<{ publicKey: string; privateKey: string }> {
  const { publicKey, privateKey } = await generateRawKeyPair('Ed25519')
  return {
    publicKey: encodeBase64Url(toSpki('Ed25519', publicKey)),
    privateKey: encodeBase64Url(toPkcs8('Ed25519', privateKey)),
  }
}

/** Makes an HMAC secret: 32 random bytes, as base64url. */
export function generateSecret(): string {
  return encodeBase64Url(randomBytes(32))
}

const KEYS_CACHED = 1024
const JWK_MEMBERS = ['kty', 'crv', 'k', 'x', 'y', 'n', 'e', 'd'] as const

/** Imports keys once. Entries are found by the key itself, never by a label, so none outlives a revocation. */
export class ImportCache<T> {
  readonly #import: (key: unknown) => T
  readonly #byText = new BoundedMap<unknown, T>(KEYS_CACHED)
  readonly #byContent = new BoundedMap<unknown, T>(KEYS_CACHED)

  constructor(importKey: (key: unknown) => T) {
    this.#import = importKey
  }

  get(key: unknown): T {
    const known = this.#byText.get(key)
    if (known) return known
    // Bytes and JWKs can change in place, so their identity says nothing.
    const bytes = viewBytes(key)
    const [cache, id] =
      typeof key === 'string' || isCryptoKey(key)
        ? [this.#byText, key]
        : [
            this.#byContent,
            bytes
              ? encodeBase64Url(bytes)
              : JWK_MEMBERS.map((name) => (key as Jwk | undefined)?.[name]).join(),
          ]
    const imported = cache.get(id) ?? this.#import(key)
    cache.set(id, imported)
    return imported
  }
}

export function unknownAlgorithm(): never {
  refuse("A key needs an alg of 'HS256' or 'ED25519'. RFC 9421 adds 'ES256', and 'PS512' to verify")
}

/** The public half, if it was given. A private JWK holds it too. */
export const publicHalfOf = ({ privateKey, publicKey }: Halves): KeyInput | undefined =>
  publicKey ?? ((privateKey as Jwk).x && { ...(privateKey as Jwk), d: undefined })

/** Turns users' keys into signers and verifiers. Throws `invalid_key`, at once, for any that is unfit. */
export class KeyImporter {
  readonly #secrets: ImportCache<Signer & Verifier>
  readonly #privateKeys: ImportCache<Signer>
  readonly #publicKeys: ImportCache<Verifier>
  /** Halves that were found to match. */
  readonly #pairs = new WeakMap<Signer, Verifier>()

  constructor(provider: CryptoProvider, { lenientSecrets = false } = {}) {
    this.#secrets = new ImportCache((key) => provider.hmac(readSecret(key, lenientSecrets)))
    this.#privateKeys = new ImportCache((key) => provider.ed25519Signer(readEd25519Key(key, 'private')))
    this.#publicKeys = new ImportCache((key) =>
      createEd25519Verifier(provider, readEd25519Key(key, 'public')),
    )
  }

  signer(key: SigningMaterial): Signer {
    if (key?.alg === 'ED25519') return this.paired(key, this.#privateKeys, this.#publicKeys)
    return key?.alg === 'HS256' ? this.hmac(key.secret) : unknownAlgorithm()
  }

  hmac(secret: KeyInput): Signer & Verifier {
    if (isCryptoKey(secret)) requireUsage(secret, 'sign')
    return this.#secrets.get(secret)
  }

  verifier(key: VerificationMaterial): Verifier {
    if (key?.alg === 'ED25519') return this.#publicKeys.get(key.publicKey)
    return key?.alg === 'HS256' ? this.#secrets.get(key.secret) : unknownAlgorithm()
  }

  /** Verifies the first signature before giving it out. Unlike deriving the public key, this works for a CryptoKey. */
  protected paired(key: Halves, signers: ImportCache<Signer>, verifiers: ImportCache<Verifier>): Signer {
    const signer = signers.get(key.privateKey)
    const publicKey = publicHalfOf(key)
    if (!publicKey) return signer
    const verifier = verifiers.get(publicKey)
    const signAndVerify = async (data: Uint8Array): Promise<Bytes> => {
      const signature = await signer.sign(data)
      if (!(await verifier.verify(data, signature))) refuse('publicKey and privateKey are not one pair')
      this.#pairs.set(signer, verifier)
      return signature
    }
    return {
      sign: (data) =>
        this.#pairs.get(signer) === verifier ? signer.sign(data) : signAndVerify(copyBytes(data)),
    }
  }
}

/** Rejects with `invalid_key` if the key has two halves that do not match. */
export async function requireMatchingHalves(key: SigningMaterial, importer: KeyImporter): Promise<void> {
  if (key.alg !== 'HS256') await importer.signer(key).sign(NO_BYTES)
}
