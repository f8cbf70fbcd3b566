// ES256 and PS512, which only RFC 9421 uses. They run on WebCrypto under every provider.
import { p256Jwk, readP256Key, readRsaPublicKey, rsaJwk } from './http-key-formats.js'
import { refuse } from './key-formats.js'
import { ImportCache, KeyImporter, type SigningMaterial, type VerificationMaterial } from './keys.js'
import type { KeyMaterial, Signer, Verifier } from './provider.js'
import { type KeyedOperation, LazyKey, asBytes } from './web-crypto.js'

// Each has the members for importing a key and for using it.
export const ES256 = { name: 'ECDSA', namedCurve: 'P-256', hash: 'SHA-256' }
const PS512 = { name: 'RSA-PSS', hash: 'SHA-512', saltLength: 64 }

function createVerifier(
  algorithm: typeof ES256 | typeof PS512,
  publicKey: KeyMaterial,
  toJwk: (raw: Uint8Array) => JsonWebKey,
): Verifier {
  const key = new LazyKey(publicKey, (raw) =>
    crypto.subtle.importKey('jwk', toJwk(raw), algorithm, false, ['verify']),
  )
  const verify: KeyedOperation<boolean> = (imported, data, signature) =>
    crypto.subtle.verify(algorithm, imported, signature, data)
  // A point that is off the curve fails only on import, and some runtimes throw on a signature of the wrong length.
  return { verify: (data, signature) => key.run(verify, data, signature).catch(() => false) }
}

function createP256Signer(privateKey: KeyMaterial): Signer {
  const key = new LazyKey(privateKey, (pkcs8) =>
    crypto.subtle
      .importKey('pkcs8', pkcs8, ES256, false, ['sign'])
      .catch(() => refuse('privateKey is not a valid P-256 key: copy it again')),
  )
  return {
    sign: (data) =>
      key.run((imported, bytes) => crypto.subtle.sign(ES256, imported, bytes).then(asBytes), data),
  }
}

/** Also imports the keys that are only for RFC 9421. Never sign or verify an envelope with it. */
export class HttpKeyImporter extends KeyImporter {
  readonly #p256Signers = new ImportCache((key) => createP256Signer(readP256Key(key, 'private')))
  readonly #p256Verifiers = new ImportCache((key) =>
    createVerifier(ES256, readP256Key(key, 'public'), p256Jwk),
  )
  readonly #rsaVerifiers = new ImportCache((key) => createVerifier(PS512, readRsaPublicKey(key), rsaJwk))

  override signer(key: SigningMaterial): Signer {
    if (key?.alg === 'ES256') return this.paired(key, this.#p256Signers, this.#p256Verifiers)
    if ((key?.alg as string) === 'PS512') refuse('A PS512 key can only verify: leave out its privateKey')
    return super.signer(key)
  }

  override verifier(key: VerificationMaterial): Verifier {
    if (key?.alg === 'ES256') return this.#p256Verifiers.get(key.publicKey)
    return key?.alg === 'PS512' ? this.#rsaVerifiers.get(key.publicKey) : super.verifier(key)
  }
}
