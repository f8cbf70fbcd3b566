// Public keys as JWKs, named by their RFC 7638 thumbprints, for a scheme that publishes keys or fetches them.
import { HttpKeyImporter } from '../crypto/http-keys.js'
import type { KeyAlgorithm } from '../crypto/keys.js'
import type { CryptoProvider, Signer, Verifier } from '../crypto/provider.js'
import {
  type PublicJwk,
  type PublicKey,
  derivePublicJwk,
  publicJwkOf,
  thumbprintOf,
} from '../crypto/public-keys.js'
import { webCrypto } from '../crypto/web-crypto.js'
import { SealwireError } from '../errors.js'
import { canSign, hasEnded } from '../keys/key-record.js'
import type { Keyring } from '../keys/keyring.js'
import type { SigningKey } from '../keys/types.js'
import { type Sender, isKeySource } from '../messaging/sender.js'
import type { SenderKey } from './keys.js'
import { signerOf } from './parties.js'

/** A public key that `importPublicJwk` has read, with its RFC 7638 thumbprint. */
export interface ImportedJwk {
  alg: KeyAlgorithm
  thumbprint: string
  verifier: Verifier
}

/** One of a sender's public keys as a JWK, with its RFC 7638 thumbprint and the times when it is valid. */
export interface PublishedJwk {
  alg: KeyAlgorithm
  thumbprint: string
  jwk: PublicJwk
  /** Absent if the keyring holds only the public half. */
  signer: Signer | undefined
  notBeforeMs: number | undefined
  notAfterMs: number | undefined
}

const ALGORITHMS = /* @__PURE__ */ new Map<unknown, PublicKey['alg']>([
  ['OKP', 'ED25519'],
  ['EC', 'ES256'],
  ['RSA', 'PS512'],
])

/**
 * Turns a public JWK into a verifier. Gives `undefined` for anything but a sound public key, so a peer's JWK is safe
 * to pass.
 */
export async function importPublicJwk(
  jwk: Record<string, unknown>,
  crypto: CryptoProvider,
): Promise<ImportedJwk | undefined> {
  const alg = ALGORITHMS.get(jwk.kty)
  if (!alg) return undefined
  // Only these members, so that JSON cannot pass for a CryptoKey.
  const { kty, crv, x, y, n, e, d } = jwk
  const key = { alg, publicKey: { kty, crv, x, y, n, e, d } } as PublicKey
  try {
    const verifier = new HttpKeyImporter(crypto).verifier(key)
    return { alg, verifier, thumbprint: await thumbprintOf(await publicJwkOf(key)) }
  } catch {
    return undefined
  }
}

/** Lists the sender's public keys that are valid now or will be, as JWKs, newest first. */
export function publishedJwksOf(keyring: Keyring, sender: string): Promise<PublishedJwk[]> {
  const nowMs = keyring.now()
  const importer = new HttpKeyImporter(webCrypto)
  const records = keyring
    .records(sender)
    .filter((record) => record.alg !== 'HS256')
    .filter((record) => record.status !== 'revoked' && !hasEnded(record, nowMs))
  return Promise.all(
    records.reverse().map(async (record) => {
      const { alg, notBeforeMs, notAfterMs } = record
      const signer = canSign(record) ? importer.signer(record) : undefined
      const jwk = await publicJwkOf(record)
      return { alg, thumbprint: await thumbprintOf(jwk), jwk, signer, notBeforeMs, notAfterMs }
    }),
  )
}

const thumbprintKeys = /* @__PURE__ */ new WeakMap<Sender, { from: SigningKey; key: SenderKey }>()

/**
 * Gives the key that the sender signs with at that time, with the thumbprint of its public half as `keyId`. It
 * rejects for an HMAC secret.
 */
export async function thumbprintKeyOf(sender: Sender, nowMs: number): Promise<SenderKey> {
  const { parts } = signerOf(sender)
  const given = parts.key()
  const from = isKeySource(given) ? await given.signingKey(parts.id, nowMs) : given
  const last = thumbprintKeys.get(sender)
  // A keyring's records are frozen. Another source may change one object in place.
  if (last?.from === from && (from === given || Object.isFrozen(from))) return last.key
  if (from?.alg === 'HS256')
    throw new SealwireError(
      'invalid_key',
      "A secret cannot be published: sign with an 'ED25519' or 'ES256' key",
    )
  const signer = new HttpKeyImporter(parts.crypto).signer(from)
  const key = { alg: from.alg, signer, keyId: await thumbprintOf(await derivePublicJwk(from)) }
  thumbprintKeys.set(sender, { from, key })
  return key
}
