// Runtimes disagree about weak Ed25519 keys and signatures, so these checks run before any of them is asked.
import { decodeBase64Url } from '../internal/base64.js'
import { copyBytes, isBytes } from '../internal/bytes.js'
import type { MaybePromise } from '../internal/maybe-promise.js'
import { CURVE_KEY_BYTES } from './der.js'
import { refuse } from './key-formats.js'
import type { CryptoProvider, KeyMaterial, Verifier } from './provider.js'

export const ED25519_SIGNATURE_BYTES = 64

// Little-endian, as on the wire.
const GROUP_ORDER = /* @__PURE__ */ decodeBase64Url('7dP1XBpjEljWnPei3vneFAAAAAAAAAAAAAAAAAAAABA')!
const PRIME_MINUS_ONE = /* @__PURE__ */ decodeBase64Url('7P_______________________________________38')!
/** With p - 1, the y coordinates of all eight points of small order. */
const SMALL_ORDER_YS = /* @__PURE__ */ [
  'AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA',
  'AQAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA',
  'JuiVj8KyJ7BFw_SJ8u-Y8NXfrAXTxjM5sTgCiG1T_AU',
  'xxdqcD1N2E-6PAt2DRBnDyogU_osOczGTsf9d5KsA3o',
].map((y) => decodeBase64Url(y)!)

/** Compares the 32-byte number at `offset` with `limit`, after masking its top byte. */
function compare(bytes: Uint8Array, offset: number, topMask: number, limit: Uint8Array): number {
  let difference = (bytes[offset + 31]! & topMask) - limit[31]!
  for (let index = 30; difference === 0 && index >= 0; index--)
    difference = bytes[offset + index]! - limit[index]!
  return difference
}

/** True for a point of small order, or a y that is not reduced. The top bit is the sign of x. */
function startsWithWeakPoint(bytes: Uint8Array): boolean {
  return (
    compare(bytes, 0, 0x7f, PRIME_MINUS_ONE) >= 0 ||
    SMALL_ORDER_YS.some((y) => compare(bytes, 0, 0x7f, y) === 0)
  )
}

/** False for a key of the wrong length, or one under which anybody could sign. */
export function isSoundPublicKey(publicKey: Uint8Array): boolean {
  return publicKey.length === CURVE_KEY_BYTES && !startsWithWeakPoint(publicKey)
}

/** RFC 8032, section 5.1.7, and no small-order R. */
function isCanonicalSignature(signature: Uint8Array): boolean {
  return (
    signature.length === ED25519_SIGNATURE_BYTES &&
    !startsWithWeakPoint(signature) &&
    compare(signature, 32, 0xff, GROUP_ORDER) < 0
  )
}

/**
 * A CryptoKey may hide its bytes, so it is shown a forgery instead: R is the base point and S is 1. The
 * message makes the challenge a multiple of the key's order for every encoding of every small-order point.
 */
function acceptsForgery(verifier: Verifier): MaybePromise<boolean> {
  const forgery = new Uint8Array(ED25519_SIGNATURE_BYTES).fill(0x66, 0, 32)
  forgery[0] = 0x58
  forgery[32] = 1
  return verifier.verify(Uint8Array.of(0x00, 0x03, 0x8a, 0xa9), forgery)
}

/** Throws `invalid_key` for a weak raw key. A weak `CryptoKey` verifies nothing. */
export function createEd25519Verifier(provider: CryptoProvider, publicKey: KeyMaterial): Verifier {
  let isSound = isBytes(publicKey)
  if (isBytes(publicKey) && !isSoundPublicKey(publicKey))
    refuse('The Ed25519 public key is of small order, not canonical or not 32 bytes')
  const bare = provider.ed25519Verifier(publicKey)

  async function probeAndVerify(data: Uint8Array, signature: Uint8Array): Promise<boolean> {
    isSound = !(await acceptsForgery(bare))
    return isSound && bare.verify(data, signature)
  }

  return {
    verify(data, signature) {
      if (!isCanonicalSignature(signature)) return false
      // Copied, because the arguments may be scratch memory that is reused during the probe.
      return isSound ? bare.verify(data, signature) : probeAndVerify(copyBytes(data), copyBytes(signature))
    },
  }
}
