// AVP section 4.
import { generateRawKeyPair, hkdfSha256, x25519 } from '../../crypto/curves.js'
import { webCrypto } from '../../crypto/web-crypto.js'
import { explainX25519Failure } from '../../crypto/x25519-support.js'
import { SealwireError } from '../../errors.js'
import { decodeBase64, encodeBase64 } from '../../internal/base64.js'
import { type Bytes, concatBytes } from '../../internal/bytes.js'
import { randomBytes } from '../../internal/random.js'
import { encodeUtf8 } from '../../internal/utf8.js'
import {
  type EncryptedEnvelope,
  type EnvelopeHeader,
  IV_BYTES,
  KEY_BYTES,
  SCHEME_ID,
  type WrappedKey,
} from './shapes.js'

const WRAP_LABEL = /* @__PURE__ */ encodeUtf8('avp/rdk-wrap/v1')
const UNIT_SEPARATOR = 0x1f

interface Sealed {
  iv: string
  ciphertext: string
}

/** Requires 32 bytes. Given 16, WebCrypto would silently use AES-128. */
function requireDataKey(dataKey: Uint8Array): Uint8Array {
  if (dataKey?.length === KEY_BYTES) return dataKey
  throw new SealwireError('invalid_key', `A data key has ${KEY_BYTES} bytes`)
}

async function seal(key: Uint8Array, plaintext: Uint8Array, aad: Uint8Array): Promise<Sealed> {
  const iv = randomBytes(IV_BYTES)
  const ciphertext = await webCrypto.aesGcm(key).seal(iv, plaintext, aad)
  return { iv: encodeBase64(iv), ciphertext: encodeBase64(ciphertext) }
}

async function open(key: Uint8Array, sealed: Sealed, aad: Uint8Array, what: string): Promise<Bytes> {
  const iv = decodeBase64(sealed.iv)
  const ciphertext = decodeBase64(sealed.ciphertext)
  const plaintext =
    iv?.length === IV_BYTES && ciphertext && (await webCrypto.aesGcm(key).open(iv, ciphertext, aad))
  if (plaintext) return plaintext
  throw new SealwireError('decrypt_failed', `${what} was altered, or was sealed under another key`)
}

/** Gives the bytes that tie a payload's ciphertext to its repository, version and epoch. */
export function payloadAad({ repoId, payloadVersion, keyEpoch }: EnvelopeHeader): Bytes {
  const tail = new DataView(new ArrayBuffer(17))
  tail.setUint8(0, UNIT_SEPARATOR)
  tail.setBigInt64(1, BigInt(payloadVersion))
  tail.setBigInt64(9, BigInt(keyEpoch))
  return concatBytes(encodeUtf8(repoId), new Uint8Array(tail.buffer))
}

/** Encrypts a payload under a 32-byte data key, and ties it to this repository, version and epoch. */
export async function encryptPayload(
  dataKey: Uint8Array,
  { repoId, payloadVersion, keyEpoch }: EnvelopeHeader,
  plaintext: Uint8Array,
): Promise<EncryptedEnvelope> {
  const header = { repoId, payloadVersion, keyEpoch }
  return { ...header, ...(await seal(requireDataKey(dataKey), plaintext, payloadAad(header))) }
}

/**
 * Decrypts a payload under the envelope's own header. The caller must check that the header names the repository
 * and version that it asked for.
 */
export async function decryptPayload(dataKey: Uint8Array, envelope: EncryptedEnvelope): Promise<Bytes> {
  return open(requireDataKey(dataKey), envelope, payloadAad(envelope), 'The payload')
}

async function wrappingKey(privateKey: Uint8Array, peer: string, ephemeral: string): Promise<Bytes> {
  const shared = await x25519(privateKey, decodeBase64(peer) ?? new Uint8Array()).catch(explainX25519Failure)
  return hkdfSha256(shared, decodeBase64(ephemeral)!, WRAP_LABEL, KEY_BYTES)
}

/**
 * Encrypts the data key for one member. Check first whose `x25519PublicKey` it is: its owner can then read the
 * repository.
 */
export async function wrapDataKey(dataKey: Uint8Array, x25519PublicKey: string): Promise<WrappedKey> {
  const ephemeral = await generateRawKeyPair('X25519').catch(explainX25519Failure)
  const ephemeralPublicKey = encodeBase64(ephemeral.publicKey)
  const key = await wrappingKey(ephemeral.privateKey, x25519PublicKey, ephemeralPublicKey)
  return {
    schemeId: SCHEME_ID,
    ephemeralPublicKey,
    ...(await seal(key, requireDataKey(dataKey), WRAP_LABEL)),
  }
}

/** Decrypts a wrapped data key. Success does not prove that a member wrapped it: anyone can, the host included. */
export async function unwrapDataKey(wrapped: WrappedKey, x25519PrivateKey: Uint8Array): Promise<Bytes> {
  if (wrapped.schemeId !== SCHEME_ID)
    throw new SealwireError('unsupported_version', `The only known scheme is ${SCHEME_ID}`)
  const key = await wrappingKey(x25519PrivateKey, wrapped.ephemeralPublicKey, wrapped.ephemeralPublicKey)
  return open(key, wrapped, WRAP_LABEL, 'The wrapped data key')
}
