import { toSpki } from '../crypto/der.js'
import { type KeyInput, isCryptoKey, readSecret, requireUsage } from '../crypto/key-formats.js'
import { type VerificationMaterial, isHttpOnly, unknownAlgorithm } from '../crypto/keys.js'
import { publicJwkOf, thumbprintOf } from '../crypto/public-keys.js'
import { webCrypto } from '../crypto/web-crypto.js'
import { decodeBase64Url, encodeBase64Url } from '../internal/base64.js'
import { encodeUtf8 } from '../internal/utf8.js'

/**
 * A secret's fingerprint is the MAC of this text. No supported protocol signs it, so a fingerprint cannot be used
 * as a signature.
 */
const LABEL = 'sealwire key fingerprint v1'

/** A public key in 7h3's spelling. */
export async function spellPublicKey(publicKey: KeyInput): Promise<string> {
  const { x } = await publicJwkOf({ alg: 'ED25519', publicKey })
  return encodeBase64Url(toSpki('Ed25519', decodeBase64Url(x!)!))
}

/** The same text for one key in any spelling. It does not reveal a secret. */
export async function fingerprintKey(key: VerificationMaterial): Promise<string> {
  if (key?.alg === 'ED25519') return spellPublicKey(key.publicKey)
  if (key?.alg !== 'HS256')
    return isHttpOnly(key?.alg) ? thumbprintOf(await publicJwkOf(key)) : unknownAlgorithm()
  const secret = readSecret(key.secret, true)
  if (isCryptoKey(secret)) requireUsage(secret, 'sign')
  return encodeBase64Url(await webCrypto.hmac(secret).sign(encodeUtf8(LABEL)))
}
