import { generateRawKeyPair } from '../../crypto/curves.js'
import { CURVE_KEY_BYTES } from '../../crypto/der.js'
import { refuse } from '../../crypto/key-formats.js'
import { explainX25519Failure } from '../../crypto/x25519-support.js'
import { decodeBase64Url, encodeBase64Url } from '../../internal/base64.js'
import { type Bytes, type BytesLike, copyBytes, viewBytes } from '../../internal/bytes.js'

/** An X25519 key: 32 bytes, or their 43 characters of base64url. */
export type EncryptionKey = string | BytesLike

/** Makes a random X25519 pair, as base64url. The recipient keeps `privateKey`, and gives `publicKey` to its senders. */
export async function generateEncryptionKeyPair(): Promise<{ publicKey: string; privateKey: string }> {
  const { publicKey, privateKey } = await generateRawKeyPair('X25519').catch(explainX25519Failure)
  return { publicKey: encodeBase64Url(publicKey), privateKey: encodeBase64Url(privateKey) }
}

export function readKey(name: string, key: unknown): Bytes {
  const bytes = typeof key === 'string' ? decodeBase64Url(key.trim()) : viewBytes(key)
  if (bytes?.length === CURVE_KEY_BYTES) return copyBytes(bytes)
  const isSigningKey = typeof key === 'string' && /^\s*(MC4CAQAwBQYDK2Vw|MCowBQYDK2Vw)/.test(key)
  refuse(
    `${name} must be an X25519 key of 43 base64url characters${isSigningKey ? ', and not a signing key' : ''}: ` +
      'make a pair with generateEncryptionKeyPair()',
  )
}

const PRIME = 2n ** 255n - 19n
/** Whoever sees one of these knows the shared secret. */
const LOW_ORDER_POINTS = [
  0n,
  1n,
  PRIME - 1n,
  0x00b8495f16056286fdb1329ceb8d09da6ac49ff1fae35616aeb8413b7c7aebe0n,
  0x57119fd0dd4e22d8868e1c58c45c44045bef839c55b1d0b1248c50a3bc959c5fn,
]

/** The agreement would refuse a low-order point too, but only at the first message. */
export function readPublicKey(name: string, key: unknown): Bytes {
  const bytes = readKey(name, key)
  const point = BigInt.asUintN(
    255,
    bytes.reduceRight((sum, byte) => (sum << 8n) | BigInt(byte), 0n),
  )
  return LOW_ORDER_POINTS.includes(point % PRIME) ? refuse(`${name} is a point of low order`) : bytes
}
