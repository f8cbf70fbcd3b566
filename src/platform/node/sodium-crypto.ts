import { CURVE_KEY_BYTES } from '../../crypto/der.js'
import { ED25519_SIGNATURE_BYTES } from '../../crypto/ed25519.js'
import type { CryptoProvider, KeyMaterial } from '../../crypto/provider.js'
import { copyBytes, isBytes } from '../../internal/bytes.js'
import { invalidArgument } from '../../internal/options.js'
import { nodeCrypto, toKeyObject } from './node-crypto.js'

/** The part of `sodium-native` that is used. */
export interface Sodium {
  crypto_sign_seed_keypair(publicKey: Uint8Array, secretKey: Uint8Array, seed: Uint8Array): unknown
  crypto_sign_detached(signature: Uint8Array, message: Uint8Array, secretKey: Uint8Array): unknown
  crypto_sign_verify_detached(signature: Uint8Array, message: Uint8Array, publicKey: Uint8Array): boolean
}

const rawKey = (key: KeyMaterial, member: 'd' | 'x'): Uint8Array =>
  isBytes(key)
    ? copyBytes(key)
    : Buffer.from(toKeyObject(key).export({ format: 'jwk' })[member]!, 'base64url')

/** RFC 8032 allows two equations. This signature of no bytes fits only the one that Node and WebCrypto do not use. */
function checksOtherEquation(sodium: Sodium): boolean {
  const key = Buffer.from('WGZmZmZmZmZmZmZmZmZmZmZmZmZmZmZmZmZmZmZmZmY', 'base64url')
  const signature = 'mFGerfNbmVIztRtc0j6cxaKLY5taSvDskDy5YNgbeBn9E81SrX8tBmXPmRBZzXpde0jFy1eU-aw_vkf3z2KQAQ'
  return sodium.crypto_sign_verify_detached(Buffer.from(signature, 'base64url'), Buffer.alloc(0), key)
}

/**
 * Makes a provider that is `nodeCrypto` with libsodium's Ed25519, which is faster for one message at a time.
 *
 * @example
 * ```ts
 * import { createReceiver } from 'sealwire'
 * import { sodiumCrypto } from 'sealwire/node'
 * import sodium from 'sodium-native'
 *
 * const receiver = createReceiver({ id: 'worker', keys, replayCache, crypto: sodiumCrypto(sodium) })
 * ```
 */
export function sodiumCrypto(sodium: Sodium): CryptoProvider {
  // libsodium-wrappers has functions of the same names, with other arguments.
  if (typeof sodium?.crypto_sign_verify_detached !== 'function' || 'ready' in sodium)
    throw invalidArgument("sodiumCrypto takes the module from: import sodium from 'sodium-native'")
  if (checksOtherEquation(sodium))
    throw invalidArgument(
      'This libsodium accepts signatures that Node refuses: use sodium-native 5.2, or nodeCrypto',
    )
  return {
    ...nodeCrypto,
    ed25519Signer(privateKey) {
      const secretKey = new Uint8Array(2 * CURVE_KEY_BYTES)
      sodium.crypto_sign_seed_keypair(new Uint8Array(CURVE_KEY_BYTES), secretKey, rawKey(privateKey, 'd'))
      return {
        sign(data) {
          const signature = new Uint8Array(ED25519_SIGNATURE_BYTES)
          sodium.crypto_sign_detached(signature, data, secretKey)
          return signature
        },
      }
    },
    ed25519Verifier(publicKey) {
      const point = rawKey(publicKey, 'x')
      return {
        // libsodium would read only the start of a longer signature.
        verify: (data, signature) =>
          signature.length === ED25519_SIGNATURE_BYTES &&
          sodium.crypto_sign_verify_detached(signature, data, point),
      }
    },
  }
}
