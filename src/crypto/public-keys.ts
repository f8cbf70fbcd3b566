// Public keys of every algorithm, each in one spelling.
import { encodeBase64Url } from '../internal/base64.js'
import type { Bytes } from '../internal/bytes.js'
import { encodeUtf8 } from '../internal/utf8.js'
import { toPkcs8 } from './der.js'
import { p256Jwk, readP256Key, readRsaPublicKey, rsaJwk } from './http-key-formats.js'
import { ES256 } from './http-keys.js'
import { type Jwk, isCryptoKey, readEd25519Key, refuse } from './key-formats.js'
import { type SigningMaterial, type VerificationMaterial, publicHalfOf } from './keys.js'
import type { KeyMaterial } from './provider.js'
import { webCrypto } from './web-crypto.js'

export type PublicKey = Exclude<VerificationMaterial, { alg: 'HS256' }>
type PrivateKey = Exclude<SigningMaterial, { alg: 'HS256' }>

/** Only the members that RFC 7638 hashes, in its order. */
export type PublicJwk = Record<string, string>

const FORMATS = {
  ED25519: {
    read: (key: unknown) => readEd25519Key(key, 'public'),
    toJwk: (point: Uint8Array) => ({ crv: 'Ed25519', kty: 'OKP', x: encodeBase64Url(point) }),
  },
  ES256: { read: (key: unknown) => readP256Key(key, 'public'), toJwk: p256Jwk },
  PS512: { read: readRsaPublicKey, toJwk: rsaJwk },
}

/** The same bytes for one key in any spelling, unless it is a CryptoKey. */
export const readPublicKey = ({ alg, publicKey }: PublicKey): KeyMaterial => FORMATS[alg].read(publicKey)

export async function publicJwkOf(key: PublicKey): Promise<PublicJwk> {
  const material = readPublicKey(key)
  if (!isCryptoKey(material)) return FORMATS[key.alg].toJwk(material)
  if (!material.extractable) refuse('The public CryptoKey must be imported as extractable')
  return publicJwkOf({ alg: key.alg, publicKey: await crypto.subtle.exportKey('jwk', material as CryptoKey) })
}

async function exportPrivateJwk({ alg, privateKey }: PrivateKey): Promise<Jwk> {
  const material =
    alg === 'ES256' ? readP256Key(privateKey, 'private') : readEd25519Key(privateKey, 'private')
  if (isCryptoKey(material)) {
    if (!material.extractable) refuse('A private CryptoKey hides its public half: pass publicKey with it')
    return crypto.subtle.exportKey('jwk', material as CryptoKey)
  }
  const [pkcs8, algorithm] =
    alg === 'ES256' ? [material as Bytes, ES256] : [toPkcs8('Ed25519', material), 'Ed25519']
  return crypto.subtle.exportKey(
    'jwk',
    await crypto.subtle.importKey('pkcs8', pkcs8, algorithm, true, ['sign']),
  )
}

/** The public half of a signing key, whether or not it was given. */
export async function derivePublicJwk(key: PrivateKey): Promise<PublicJwk> {
  const publicKey = publicHalfOf(key) ?? { ...(await exportPrivateJwk(key)), d: undefined }
  return publicJwkOf({ alg: key.alg, publicKey })
}

/** RFC 7638, with SHA-256. */
export const thumbprintOf = async (jwk: PublicJwk): Promise<string> =>
  encodeBase64Url(await webCrypto.sha256(encodeUtf8(JSON.stringify(jwk))))
