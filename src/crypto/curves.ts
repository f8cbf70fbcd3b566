import { SealwireError } from '../errors.js'
import { decodeBase64Url } from '../internal/base64.js'
import type { Bytes } from '../internal/bytes.js'
import type { MaybePromise } from '../internal/maybe-promise.js'
import { type Curve, toPkcs8 } from './der.js'

/** An Ed25519 or X25519 pair, as 32 raw bytes each. An Ed25519 private key is the seed. */
export interface RawKeyPair {
  privateKey: Bytes
  publicKey: Bytes
}

const privateUsage = (curve: Curve): KeyUsage => (curve === 'Ed25519' ? 'sign' : 'deriveBits')

async function exportPair(privateKey: CryptoKey): Promise<RawKeyPair> {
  const { d, x } = await crypto.subtle.exportKey('jwk', privateKey)
  return { privateKey: decodeBase64Url(d!)!, publicKey: decodeBase64Url(x!)! }
}

function importPrivateKey(curve: Curve, privateKey: Uint8Array): Promise<CryptoKey> {
  return crypto.subtle.importKey('pkcs8', toPkcs8(curve, privateKey), curve, true, [privateUsage(curve)])
}

export async function generateRawKeyPair(curve: Curve): Promise<RawKeyPair> {
  const pair = (await crypto.subtle.generateKey(curve, true, [privateUsage(curve)])) as CryptoKeyPair
  return exportPair(pair.privateKey)
}

export async function derivePublicKey(curve: Curve, privateKey: Uint8Array): Promise<Bytes> {
  return (await exportPair(await importPrivateKey(curve, privateKey))).publicKey
}

async function agree(privateKey: MaybePromise<CryptoKey>, publicKey: Uint8Array): Promise<Bytes> {
  try {
    const [own, peer] = await Promise.all([
      privateKey,
      crypto.subtle.importKey('raw', publicKey as Bytes, 'X25519', false, []),
    ])
    const shared = new Uint8Array(await crypto.subtle.deriveBits({ name: 'X25519', public: peer }, own, 256))
    if (shared.reduce((bits, byte) => bits | byte) === 0)
      throw new RangeError('The shared secret is all zeros')
    return shared
  } catch (cause) {
    throw new SealwireError('invalid_key', 'X25519 needs two 32-byte keys, and no small-order point', {
      cause,
    })
  }
}

/** Throws `invalid_key` for a malformed key, or a small-order one, whose shared secret anyone could know. */
export const x25519 = async (privateKey: Uint8Array, publicKey: Uint8Array): Promise<Bytes> =>
  agree(importPrivateKey('X25519', privateKey), publicKey)

/** `x25519` for a private key that meets many peers. It is imported once, on first use. */
export function x25519With(privateKey: Uint8Array): (publicKey: Uint8Array) => Promise<Bytes> {
  let imported: Promise<CryptoKey> | undefined
  return (publicKey) => agree((imported ??= importPrivateKey('X25519', privateKey)), publicKey)
}

/** `x25519` with a new pair, whose private half is never seen. */
export async function agreeWithNewKey(peer: Uint8Array): Promise<{ publicKey: Bytes; secret: Bytes }> {
  const pair = (await crypto.subtle.generateKey('X25519', false, ['deriveBits'])) as CryptoKeyPair
  const publicKey = new Uint8Array(await crypto.subtle.exportKey('raw', pair.publicKey))
  return { publicKey, secret: await agree(pair.privateKey, peer) }
}

/** Derives `length` bytes from the secret `ikm`, with HKDF-SHA-256 (RFC 5869). */
export async function hkdfSha256(
  ikm: Uint8Array,
  salt: Uint8Array,
  info: Uint8Array,
  length: number,
): Promise<Bytes> {
  const key = await crypto.subtle.importKey('raw', ikm as Bytes, 'HKDF', false, ['deriveBits'])
  const algorithm = { name: 'HKDF', hash: 'SHA-256', salt: salt as Bytes, info: info as Bytes }
  return new Uint8Array(await crypto.subtle.deriveBits(algorithm, key, length * 8))
}
