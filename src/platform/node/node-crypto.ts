import * as native from 'node:crypto'
import { toPkcs8, toSpki } from '../../crypto/der.js'
import type { ChaChaSuite, CryptoKeyLike, CryptoProvider, Signer, Verifier } from '../../crypto/provider.js'
import { type Bytes, concatBytes, copyBytes, isBytes } from '../../internal/bytes.js'
import { verifyEd25519 } from './ed25519-pool.js'

const BLOCK_BYTES = 64
const DIGEST_BYTES = 32
const TAG_BYTES = 16
/** Past this, copying the message behind the pad costs more than `createHmac` does. */
const MAX_ONE_SHOT_BYTES = 16_384

const innerBuffer = new ArrayBuffer(BLOCK_BYTES + MAX_ONE_SHOT_BYTES)
const innerInput = new Uint8Array(innerBuffer)
const outerInput = new Uint8Array(BLOCK_BYTES + DIGEST_BYTES)
/** The inner pad of the key whose pads these two start with. */
let loadedPad: Uint8Array | undefined

export const toKeyObject = (key: CryptoKeyLike): native.KeyObject => native.KeyObject.from(key as CryptoKey)

// Digests travel as Latin-1 strings: a new Buffer costs twice as much as hashing a short message.
const digestText = (data: Uint8Array): string => native.hash('sha256', data, 'binary')

function writeDigest(digest: string, target: Bytes, offset: number): Bytes {
  for (let index = 0; index < DIGEST_BYTES; index++) target[offset + index] = digest.charCodeAt(index)
  return target
}

/** RFC 2104 as two one-shot hashes over prepared pads, which takes half the time of `createHmac`. */
function createHmac(secret: Uint8Array): Signer & Verifier {
  const key = secret.length > BLOCK_BYTES ? native.hash('sha256', secret, 'buffer') : secret
  const innerPad = new Uint8Array(BLOCK_BYTES)
  const outerPad = new Uint8Array(BLOCK_BYTES)
  for (let index = 0; index < BLOCK_BYTES; index++) {
    const byte = index < key.length ? key[index]! : 0
    innerPad[index] = byte ^ 0x36
    outerPad[index] = byte ^ 0x5c
  }

  function mac(data: Uint8Array): string {
    if (data.length > MAX_ONE_SHOT_BYTES)
      return native.createHmac('sha256', key).update(data).digest('binary')
    if (loadedPad !== innerPad) {
      innerInput.set((loadedPad = innerPad))
      outerInput.set(outerPad)
    }
    innerInput.set(data, BLOCK_BYTES)
    const inner = digestText(new Uint8Array(innerBuffer, 0, BLOCK_BYTES + data.length))
    return digestText(writeDigest(inner, outerInput, BLOCK_BYTES))
  }

  return {
    sign: (data) => writeDigest(mac(data), new Uint8Array(DIGEST_BYTES), 0),
    verify(data, signature) {
      if (signature.length !== DIGEST_BYTES) return false
      const expected = mac(data)
      let difference = 0
      for (let index = 0; index < DIGEST_BYTES; index++)
        difference |= expected.charCodeAt(index) ^ signature[index]!
      return difference === 0
    },
  }
}

// Without this, Node accepts tags as short as four bytes.
const FULL_TAG = { authTagLength: TAG_BYTES }

/** Node's types tell the two apart, but their calls are the same. */
function authenticatedCipher(name: 'aes-256-gcm' | 'chacha20-poly1305'): Omit<ChaChaSuite, 'deriveKey'> {
  const algorithm = name as native.CipherGCMTypes
  return {
    seal(key, iv, plaintext, aad) {
      const cipher = native.createCipheriv(algorithm, key, iv, FULL_TAG)
      if (aad.length > 0) cipher.setAAD(aad)
      return Buffer.concat([cipher.update(plaintext), cipher.final(), cipher.getAuthTag()])
    },
    open(key, iv, sealed, aad) {
      try {
        const decipher = native.createDecipheriv(algorithm, key, iv, FULL_TAG)
        if (aad.length > 0) decipher.setAAD(aad)
        const plaintext = decipher
          .setAuthTag(sealed.subarray(-TAG_BYTES))
          .update(sealed.subarray(0, -TAG_BYTES))
        decipher.final()
        return plaintext
      } catch {
        return undefined
      }
    },
  }
}

const aesGcm = /* @__PURE__ */ authenticatedCipher('aes-256-gcm')
const FIRST_BLOCK = /* @__PURE__ */ Uint8Array.of(1)

/** RFC 5869 for one block, which takes a third of the time of `hkdfSync`. */
function deriveKey(secret: Uint8Array, salt: Uint8Array, info: Uint8Array): Uint8Array {
  const extracted = createHmac(salt).sign(secret) as Bytes
  return createHmac(extracted).sign(concatBytes(info, FIRST_BLOCK)) as Bytes
}

/**
 * Does the cryptography with `node:crypto`. It gives the same bytes as the default, without WebCrypto's trip through
 * Node's thread pool for each call.
 *
 * @example
 * ```ts
 * import { createSender } from 'sealwire'
 * import { nodeCrypto } from 'sealwire/node'
 *
 * const sender = createSender({ id: 'planner', key, crypto: nodeCrypto })
 * ```
 */
export const nodeCrypto: CryptoProvider = {
  hmac: (secret) => createHmac(isBytes(secret) ? secret : toKeyObject(secret).export()),

  ed25519Signer(seed) {
    const key = isBytes(seed)
      ? native.createPrivateKey({
          key: Buffer.from(toPkcs8('Ed25519', seed)),
          format: 'der',
          type: 'pkcs8',
        })
      : toKeyObject(seed)
    return { sign: (data) => native.sign(null, data, key) }
  },

  ed25519Verifier(point) {
    const key = isBytes(point)
      ? native.createPublicKey({ key: Buffer.from(toSpki('Ed25519', point)), format: 'der', type: 'spki' })
      : toKeyObject(point)
    return { verify: (data, signature) => verifyEd25519(key, data, signature) }
  },

  sha256: (data) => writeDigest(digestText(data), new Uint8Array(DIGEST_BYTES), 0),

  aesGcm(secret) {
    const key = copyBytes(secret)
    return {
      seal: (iv, plaintext, aad) => aesGcm.seal(key, iv, plaintext, aad),
      open: (iv, sealed, aad) => aesGcm.open(key, iv, sealed, aad),
    }
  },

  // Bun lacks this cipher.
  chaCha: native.getCiphers().includes('chacha20-poly1305')
    ? { deriveKey, ...authenticatedCipher('chacha20-poly1305') }
    : undefined,
}
