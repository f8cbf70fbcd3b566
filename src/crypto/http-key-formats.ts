// Reads P-256 and RSA keys, which only RFC 9421 uses. The root entry does not import this.
import { decodeBase64Url, encodeBase64Url } from '../internal/base64.js'
import { concatBytes, copyBytes, equalBytes } from '../internal/bytes.js'
import { encodeHex } from '../internal/hex.js'
import { isRecord } from '../internal/options.js'
import { decodeUtf8 } from '../internal/utf8.js'
import { readElements } from './der.js'
import { type KeyType, bytesOf, decodePasted, isCryptoKey, refuse, requireHalf } from './key-formats.js'
import type { KeyMaterial } from './provider.js'

/** Which half a key is, and the key. */
type Identified = [string, KeyMaterial] | undefined

const [INTEGER, BITS, OCTETS, SEQUENCE, CURVE, POINT] = [0x02, 0x03, 0x04, 0x30, 0xa0, 0xa1]

// The contents of an AlgorithmIdentifier: RFC 5480 for P-256, RFC 4055 for RSA and RSA-PSS.
const P256_ID = /* @__PURE__ */ decodeBase64Url('BgcqhkjOPQIBBggqhkjOPQMBBw')!
const P256_CURVE = '06082a8648ce3d030107'
const RSA_ID = /^06092a864886f70d0101(01|0a)/

const COORDINATE_BYTES = 32
const POINT_BYTES = 65

/** Writes one element of less than 64 KiB. */
function element(tag: number, ...parts: Uint8Array[]): Uint8Array {
  const content = concatBytes(...parts)
  const { length } = content
  const head = length < 0x80 ? [length] : length < 0x100 ? [0x81, length] : [0x82, length >> 8, length]
  return concatBytes(Uint8Array.of(tag, ...head), content)
}

const memberOf = (jwk: Record<string, unknown>, name: string): Uint8Array | undefined =>
  typeof jwk[name] === 'string' ? decodeBase64Url(jwk[name]) : undefined

/** Calls `identify` with the contents of the key's outer sequence, whether it is DER or text. */
function identifyEncoded(bytes: Uint8Array, identify: (fields: Uint8Array) => Identified): Identified {
  const [fields] = [
    ...readElements(copyBytes(bytes), SEQUENCE),
    // `openssl ecparam -genkey` writes the curve's name in a block of its own.
    ...readElements(
      decodePasted(decodeUtf8(bytes)?.split('-----END EC PARAMETERS-----').at(-1) ?? ''),
      SEQUENCE,
    ),
  ]
  return fields && identify(fields)
}

const toP256Pkcs8 = (...fields: Uint8Array[]): Uint8Array =>
  element(
    SEQUENCE,
    Uint8Array.of(INTEGER, 1, 0),
    element(SEQUENCE, P256_ID),
    element(OCTETS, element(SEQUENCE, ...fields)),
  )

function identifyP256Der(fields: Uint8Array): Identified {
  const isP256 = (id: Uint8Array | undefined): boolean => !!id && equalBytes(id, P256_ID)
  const [publicId, bits] = readElements(fields, SEQUENCE, BITS)
  if (isP256(publicId) && bits!.length === 1 + POINT_BYTES && bits![1] === 4)
    return ['public', bits!.subarray(1)]
  if (isP256(readElements(fields, INTEGER, SEQUENCE, OCTETS)[1]))
    return ['private', element(SEQUENCE, fields)]
  // SEC 1, which WebCrypto cannot import as it is.
  const [, , curve] = readElements(fields, INTEGER, OCTETS, CURVE, POINT)
  return curve && encodeHex(curve) === P256_CURVE ? ['private', toP256Pkcs8(fields)] : undefined
}

function identifyP256(key: unknown): Identified {
  if (isCryptoKey(key)) {
    const { name, namedCurve } = key.algorithm as EcKeyAlgorithm
    return name === 'ECDSA' && namedCurve === 'P-256' ? [key.type, key] : undefined
  }
  const bytes = bytesOf(key)
  if (bytes) return identifyEncoded(bytes, identifyP256Der)
  if (!isRecord(key) || key.kty !== 'EC' || key.crv !== 'P-256') return undefined
  const [x, y, d] = ['x', 'y', 'd'].map((name) => memberOf(key, name))
  if (x?.length !== COORDINATE_BYTES || y?.length !== COORDINATE_BYTES) return undefined
  const point = concatBytes(Uint8Array.of(4), x, y)
  if (key.d === undefined) return ['public', point]
  if (d?.length !== COORDINATE_BYTES) return undefined
  const publicHalf = element(POINT, element(BITS, Uint8Array.of(0), point))
  return ['private', toP256Pkcs8(Uint8Array.of(INTEGER, 1, 1), element(OCTETS, d), publicHalf)]
}

/** Gives an uncompressed point or PKCS #8, unless the key is a CryptoKey. */
export function readP256Key(key: unknown, wanted: KeyType): KeyMaterial {
  const unfit = `${wanted}Key must be an ECDSA key on P-256 for ES256, as base64url DER, PEM, a JWK or a CryptoKey, and not encrypted or compressed`
  return requireHalf(identifyP256(key) ?? refuse(unfit), wanted)
}

export function p256Jwk(point: Uint8Array): Record<string, string> {
  const x = encodeBase64Url(point.subarray(1, 1 + COORDINATE_BYTES))
  return { crv: 'P-256', kty: 'EC', x, y: encodeBase64Url(point.subarray(1 + COORDINATE_BYTES)) }
}

const withoutLeadingZeros = (number: Uint8Array): Uint8Array => number.subarray(number.findIndex(Boolean))

function requireSoundRsa(bits: number, exponent: Uint8Array): void {
  if (bits < 2048 || bits > 8192) refuse(`An RSA key must have 2048 to 8192 bits, got ${bits}`)
  // With an exponent of 1 anybody could sign, and a huge one makes verifying slow.
  const value = exponent.reduce((sum, byte) => sum * 256 + byte, 0)
  if (value < 3 || value >= 2 ** 32 || value % 2 === 0)
    refuse("An RSA key's exponent must be odd, at least 3 and below 2^32")
}

function rsaPublicKey(modulus: Uint8Array | undefined, exponent: Uint8Array | undefined): Identified {
  if (!modulus || !exponent) return undefined
  const n = withoutLeadingZeros(modulus)
  requireSoundRsa(n.length * 8 + 24 - Math.clz32(n[0]!), exponent)
  return ['public', concatBytes(element(INTEGER, n), element(INTEGER, withoutLeadingZeros(exponent)))]
}

function identifyRsaDer(fields: Uint8Array): Identified {
  // PKCS #8 and PKCS #1 start a private key with its version.
  if (encodeHex(fields.subarray(0, 3)) === '020100') return ['private', fields]
  const [id, bits] = readElements(fields, SEQUENCE, BITS)
  // A public key in PKCS #1 is the two numbers alone.
  const numbers = id && RSA_ID.test(encodeHex(id)) ? readElements(bits!.subarray(1), SEQUENCE)[0] : fields
  const [modulus, exponent] = readElements(numbers, INTEGER, INTEGER)
  return rsaPublicKey(modulus, exponent)
}

function identifyRsa(key: unknown): Identified {
  if (isCryptoKey(key)) {
    const { name, hash, modulusLength, publicExponent } = key.algorithm as RsaHashedKeyAlgorithm
    if (name !== 'RSA-PSS' || hash.name !== 'SHA-512') return undefined
    requireSoundRsa(modulusLength, new Uint8Array(publicExponent))
    return [key.type, key]
  }
  const bytes = bytesOf(key)
  if (bytes) return identifyEncoded(bytes, identifyRsaDer)
  if (!isRecord(key) || key.kty !== 'RSA') return undefined
  const [, material] = rsaPublicKey(memberOf(key, 'n'), memberOf(key, 'e')) ?? []
  return material && [key.d === undefined ? 'public' : 'private', material]
}

/** Gives the modulus and the exponent in one spelling, for `rsaJwk`, unless the key is a CryptoKey. */
export function readRsaPublicKey(key: unknown): KeyMaterial {
  const unfit =
    'publicKey must be an RSA key for PS512, as base64url DER, PEM, a JWK or a CryptoKey for RSA-PSS with SHA-512'
  return requireHalf(identifyRsa(key) ?? refuse(unfit), 'public')
}

export function rsaJwk(numbers: Uint8Array): Record<string, string> {
  const [n, e] = readElements(numbers, INTEGER, INTEGER).map(encodeBase64Url)
  return { e: e!, kty: 'RSA', n: n! }
}
