import { toSpki } from '../crypto/der.js'
import {
  type KeyInput,
  isCryptoKey,
  readEd25519Key,
  readSecret,
  requireUsage,
} from '../crypto/key-formats.js'
import type { VerificationMaterial } from '../crypto/keys.js'
import { webCrypto } from '../crypto/web-crypto.js'
import { SealwireError } from '../errors.js'
import { encodeBase64Url } from '../internal/base64.js'
import { encodeUtf8 } from '../internal/utf8.js'

/**
 * A secret's fingerprint is the MAC of this text. No supported protocol signs it, so a fingerprint cannot be used
 * as a signature.
 */
const LABEL = 'sealwire key fingerprint v1'

/** A public key in 7h3's spelling. */
export async function spellPublicKey(publicKey: KeyInput): Promise<string> {
  const key = readEd25519Key(publicKey, 'public')
  if (!isCryptoKey(key)) return encodeBase64Url(toSpki('Ed25519', key))
  if (!key.extractable)
    throw new SealwireError('invalid_key', 'The public CryptoKey must be imported as extractable')
  return encodeBase64Url(new Uint8Array(await crypto.subtle.exportKey('spki', key as CryptoKey)))
}

/** The same text for one key in any spelling. It does not reveal a secret. */
export async function fingerprintKey(key: VerificationMaterial): Promise<string> {
  if (key?.alg === 'ED25519') return spellPublicKey(key.publicKey)
  if (key?.alg !== 'HS256') throw new SealwireError('invalid_key', "key needs an alg of 'HS256' or 'ED25519'")
  const secret = readSecret(key.secret, true)
  if (isCryptoKey(secret)) requireUsage(secret, 'sign')
  return encodeBase64Url(await webCrypto.hmac(secret).sign(encodeUtf8(LABEL)))
}
