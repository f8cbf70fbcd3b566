import { SealwireError } from '../errors.js'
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
  requireUsage,
} from './key-formats.js'
import type { CryptoProvider, KeyMaterial, Signer, Verifier } from './provider.js'

export type SigningMaterial =
  | { alg: 'HS256'; secret: KeyInput }
  | {
      alg: 'ED25519'
      privateKey: KeyInput
      /** If it is given, nothing is signed unless it is the other half of `privateKey`. */
      publicKey?: KeyInput
    }
export type VerificationMaterial =
  { alg: 'HS256'; secret: KeyInput } | { alg: 'ED25519'; publicKey: KeyInput }

/** An Ed25519 pair in 7h3's spelling: SPKI and PKCS#8, as base64url. */
export async function generateKeyPair(): Promise<{ publicKey: string; privateKey: string }> {
  const { publicKey, privateKey } = await generateRawKeyPair('Ed25519')
  return {
    publicKey: encodeBase64Url(toSpki('Ed25519', publicKey)),
    privateKey: encodeBase64Url(toPkcs8('Ed25519', privateKey)),
  }
}

/** An HMAC secret: 32 random bytes, as base64url. */
export function generateSecret(): string {
  return encodeBase64Url(randomBytes(32))
}

const KEYS_CACHED = 1024

/** Imports keys once. Entries are found by the key itself, never by a label, so none outlives a revocation. */
class ImportCache<T> {
  readonly #read: (key: unknown) => KeyMaterial
  readonly #import: (material: KeyMaterial) => T
  readonly #byText = new BoundedMap<unknown, T>(KEYS_CACHED)
  readonly #byContent = new BoundedMap<unknown, T>(KEYS_CACHED)

  constructor(read: (key: unknown) => KeyMaterial, importKey: (material: KeyMaterial) => T) {
    this.#read = read
    this.#import = importKey
  }

  get(key: unknown): T {
    const known = this.#byText.get(key)
    if (known) return known
    // Bytes and JWKs can change in place, so their identity says nothing.
    const bytes = viewBytes(key)
    const { kty, crv, k, x, d } = Object(key) as Jwk
    const [cache, id] =
      typeof key === 'string' || isCryptoKey(key)
        ? [this.#byText, key]
        : [this.#byContent, bytes ? encodeBase64Url(bytes) : [kty, crv, k, x, d].join()]
    const imported = cache.get(id) ?? this.#import(this.#read(key))
    cache.set(id, imported)
    return imported
  }
}

function unknownAlgorithm(): never {
  throw new SealwireError('invalid_key', "A key needs an alg of 'HS256' or 'ED25519'")
}

/** Turns users' keys into signers and verifiers. Throws `invalid_key`, at once, for any that is unfit. */
export class KeyImporter {
  readonly #secrets: ImportCache<Signer & Verifier>
  readonly #privateKeys: ImportCache<Signer>
  readonly #publicKeys: ImportCache<Verifier>
  /** Halves that were found to match. */
  readonly #pairs = new WeakMap<Signer, Verifier>()

  constructor(provider: CryptoProvider, { lenientSecrets = false } = {}) {
    this.#secrets = new ImportCache(
      (key) => readSecret(key, lenientSecrets),
      (secret) => provider.hmac(secret),
    )
    this.#privateKeys = new ImportCache(
      (key) => readEd25519Key(key, 'private'),
      (privateKey) => provider.ed25519Signer(privateKey),
    )
    this.#publicKeys = new ImportCache(
      (key) => readEd25519Key(key, 'public'),
      (publicKey) => createEd25519Verifier(provider, publicKey),
    )
  }

  signer(key: SigningMaterial): Signer {
    if (key?.alg === 'ED25519') {
      const signer = this.#privateKeys.get(key.privateKey)
      // A private JWK has the public half in `x`.
      const jwk = key.privateKey as Jwk
      const publicKey = key.publicKey ?? (jwk.x && { ...jwk, d: undefined })
      return publicKey ? this.#paired(signer, this.#publicKeys.get(publicKey)) : signer
    }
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
  #paired(signer: Signer, verifier: Verifier): Signer {
    const signAndVerify = async (data: Uint8Array): Promise<Bytes> => {
      const signature = await signer.sign(data)
      if (!(await verifier.verify(data, signature)))
        throw new SealwireError('invalid_key', 'publicKey and privateKey are not one pair')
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
  if (key.alg === 'ED25519') await importer.signer(key).sign(NO_BYTES)
}
