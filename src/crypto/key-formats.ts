// Reads keys as users hold them. A key's type is never guessed, and no error repeats any of it.
import { SealwireError } from '../errors.js'
import { decodeBase64Url } from '../internal/base64.js'
import { type BytesLike, copyBytes, viewBytes } from '../internal/bytes.js'
import { describeValue, isRecord } from '../internal/options.js'
import { decodeUtf8, encodeUtf8 } from '../internal/utf8.js'
import { CURVE_KEY_BYTES, toPkcs8, toSpki, unwrapEd25519 } from './der.js'
import { describeForeignKey, holdsAsymmetricKey } from './foreign-keys.js'
import type { CryptoKeyLike, KeyMaterial } from './provider.js'

export interface Jwk {
  kty?: string
  crv?: string
  k?: string
  x?: string
  y?: string
  n?: string
  e?: string
  d?: string
}

/**
 * A key in any form that Sealwire reads. Half of a key pair may be base64url DER as in 7h3, PEM, the bytes of either
 * or of DER, a JWK or a CryptoKey. An HMAC secret may be text, bytes, a JWK or a CryptoKey.
 */
export type KeyInput = string | BytesLike | Jwk | CryptoKeyLike

const MIN_SECRET_BYTES = 16
const MAX_KEY_LENGTH = 4096

export function refuse(message: string): never {
  throw new SealwireError('invalid_key', message)
}

export function isCryptoKey(key: unknown): key is CryptoKeyLike {
  return isRecord(key) && isRecord(key.algorithm) && Array.isArray(key.usages)
}

/** Forgives what pasting does to a key: line breaks, literal `\n`, outer spaces, either base64 alphabet. */
export function decodePasted(text: string): Uint8Array | undefined {
  if (text.length > MAX_KEY_LENGTH) return undefined
  const digits = text.replace(/-----(?:BEGIN|END) [A-Z ]+-----|\\[nr]|[\s=]/g, '')
  return decodeBase64Url(digits.replaceAll('+', '-').replaceAll('/', '_'))
}

export type KeyType = 'public' | 'private'

function identifyDer(der: Uint8Array | undefined): [KeyType, Uint8Array] | undefined {
  const point = der && unwrapEd25519(der, toSpki)
  const seed = der && unwrapEd25519(der, toPkcs8)
  return point ? ['public', point] : seed && ['private', seed]
}

/** DER, or a key's text as it comes from a file that was read without an encoding. */
const identifyBytes = (bytes: Uint8Array): [KeyType, Uint8Array] | undefined =>
  identifyDer(bytes) ?? identifyDer(decodePasted(decodeUtf8(bytes) ?? ''))

export const bytesOf = (key: unknown): Uint8Array | undefined =>
  typeof key === 'string' ? encodeUtf8(key) : viewBytes(key)

function identifyEd25519(key: unknown): [string, KeyMaterial] | undefined {
  if (isCryptoKey(key)) return key.algorithm.name === 'Ed25519' ? [key.type, key] : undefined
  const bytes = bytesOf(key)
  if (bytes || !isRecord(key)) return bytes && identifyBytes(copyBytes(bytes))
  const member = key.d ?? key.x
  const raw =
    key.kty === 'OKP' && key.crv === 'Ed25519' && typeof member === 'string' && decodeBase64Url(member)
  return raw && raw.length === CURVE_KEY_BYTES ? [key.d === undefined ? 'public' : 'private', raw] : undefined
}

function refuseUnreadable(key: unknown, wanted: KeyType): never {
  const bytes = bytesOf(key)
  const found = bytes && describeForeignKey(bytes)
  const detail = found
    ? `, but is ${found}`
    : ` as base64url DER, PEM, a JWK or a CryptoKey, got ${describeValue(key)}`
  refuse(`${wanted}Key must be an Ed25519 key${detail}`)
}

export function readEd25519Key(key: unknown, wanted: KeyType): KeyMaterial {
  return requireHalf(identifyEd25519(key) ?? refuseUnreadable(key, wanted), wanted)
}

export function requireHalf<Material>([type, material]: [string, Material], wanted: KeyType): Material {
  if (type !== wanted) refuse(`${wanted}Key is a ${type} key: pass the ${wanted} half of the pair`)
  if (isCryptoKey(material)) requireUsage(material, wanted === 'public' ? 'verify' : 'sign')
  return material
}

export function requireUsage(key: CryptoKeyLike, usage: 'sign' | 'verify'): void {
  if (!key.usages.includes(usage)) refuse(`The CryptoKey must be imported with the usage '${usage}'`)
}

function secretBytes(secret: unknown): Uint8Array {
  if (typeof secret === 'string' && secret.isWellFormed()) return encodeUtf8(secret)
  const isJwk = isRecord(secret) && secret.kty === 'oct' && typeof secret.k === 'string'
  const bytes = isJwk ? decodeBase64Url(secret.k as string) : viewBytes(secret)
  return bytes
    ? copyBytes(bytes)
    : refuse(`secret must be text, bytes, an oct JWK or an HMAC CryptoKey, got ${typeof secret}`)
}

/** Text is keyed as its UTF-8 bytes, as in 7h3. `lenient` allows the short secrets that 7h3's functions take. */
export function readSecret(secret: unknown, lenient = false): KeyMaterial {
  const minBytes = lenient ? 1 : MIN_SECRET_BYTES
  const tooShort = `secret must have at least ${minBytes} bytes: make one with generateSecret()`
  if (isCryptoKey(secret)) {
    const {
      name,
      hash,
      length = 0,
    } = secret.algorithm as { name: string; hash?: { name: string }; length?: number }
    if (name !== 'HMAC' || hash?.name !== 'SHA-256')
      refuse('A CryptoKey used as a secret must be for HMAC with SHA-256')
    return length >= minBytes * 8 ? secret : refuse(tooShort)
  }
  const bytes = secretBytes(secret)
  if (bytes.length < minBytes) refuse(tooShort)
  if (bytes.length > MAX_KEY_LENGTH) refuse(`secret must have at most ${MAX_KEY_LENGTH} bytes`)
  // Anyone could sign with a public key that was taken for a secret.
  if (holdsAsymmetricKey(bytes)) {
    refuse(
      "secret is an asymmetric key, not an HMAC secret: use alg 'ED25519', or make one with generateSecret()",
    )
  }
  if (!lenient && typeof secret === 'string' && secret !== secret.trim()) {
    refuse('secret starts or ends with whitespace, which would be part of the key: trim it')
  }
  return bytes
}
