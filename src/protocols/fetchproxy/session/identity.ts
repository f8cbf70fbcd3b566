import { derivePublicKey } from '../../../crypto/curves.js'
import { ED25519_SIGNATURE_BYTES, createEd25519Verifier } from '../../../crypto/ed25519.js'
import type { CryptoProvider, Signer, Verifier } from '../../../crypto/provider.js'
import { SealwireError } from '../../../errors.js'
import { decodeBase64, encodeBase64 } from '../../../internal/base64.js'
import type { Bytes } from '../../../internal/bytes.js'
import { encodeHex } from '../../../internal/hex.js'
import { describeValue, isRecord } from '../../../internal/options.js'
import { KEY_BYTES, generateEd25519, generateX25519, sha256 } from '../crypto.js'
import type { HelloFrame, HelloFrameFromServer, ReadyFrame } from '../frames.js'
import { readBytes } from './messages.js'

const IDENTITY_VERSION = 1
const FINGERPRINT_BYTES = 16

/** A party's long-term keys, 32 bytes each as base64. It is plain JSON: store it, and keep it secret. */
export interface Identity {
  version: typeof IDENTITY_VERSION
  /** Only identifies the party. The protocol never uses the private half, so it is not kept. */
  x25519PublicKey: string
  ed25519PrivateKey: string
}

/** Makes new long-term keys for a server or an extension. Store them: with new keys, a party must pair again. */
export async function generateIdentity(): Promise<Identity> {
  const [label, signing] = await Promise.all([generateX25519(), generateEd25519()])
  return {
    version: IDENTITY_VERSION,
    x25519PublicKey: encodeBase64(label.publicKey),
    ed25519PrivateKey: encodeBase64(signing.privateKey),
  }
}

export interface OwnKeys {
  label: Bytes
  seed: Bytes
  signer: Signer
}

export function readIdentity(identity: Identity, provider: CryptoProvider): OwnKeys {
  if (!isRecord(identity) || identity.version === undefined)
    throw new SealwireError(
      'invalid_key',
      `identity must be what 'await generateIdentity()' gives, got ${describeValue(identity)}`,
    )
  if (identity.version !== IDENTITY_VERSION)
    throw new SealwireError(
      'unsupported_version',
      `identity is not of version ${IDENTITY_VERSION}: upgrade Sealwire`,
    )
  const [label, seed] = (['x25519PublicKey', 'ed25519PrivateKey'] as const).map((field) => {
    const key = decodeBase64(String(identity[field]).trim())
    if (key?.length === KEY_BYTES) return key
    throw new SealwireError('invalid_key', `identity.${field} must be ${KEY_BYTES} bytes as base64`)
  }) as [Bytes, Bytes]
  return { label, seed, signer: provider.ed25519Signer(seed) }
}

export type PublicIdentity = Pick<HelloFrame, 'identityX25519Pub' | 'identityEd25519Pub'>

export async function publicIdentity({ label, seed }: OwnKeys): Promise<PublicIdentity> {
  return {
    identityX25519Pub: encodeBase64(label),
    identityEd25519Pub: encodeBase64(await derivePublicKey('Ed25519', seed)),
  }
}

/** The keys in a peer's hello. Do not trust them until `verifier` has accepted a signature. */
export interface PeerKeys {
  label: Bytes
  nonce: Bytes
  verifier: Verifier
}

export function readPeerKeys(hello: HelloFrame, provider: CryptoProvider): PeerKeys {
  return {
    label: readBytes(hello, 'identityX25519Pub'),
    nonce: readBytes(hello, 'sessionNonce'),
    verifier: createEd25519Verifier(provider, readBytes(hello, 'identityEd25519Pub')),
  }
}

export async function requireSignature(
  verifier: Verifier,
  frame: HelloFrameFromServer | ReadyFrame,
  payload: Bytes,
): Promise<void> {
  if (await verifier.verify(payload, readBytes(frame, 'sessionSig', ED25519_SIGNATURE_BYTES))) return
  throw new SealwireError('bad_signature', `The signature of the ${frame.type} frame does not hold`)
}

/** The first 128 bits of the SHA-256 of the Ed25519 key, in groups of four hex digits. */
export async function fingerprintOf({ identityEd25519Pub }: PublicIdentity): Promise<string> {
  const digest = await sha256(decodeBase64(identityEd25519Pub)!)
  return encodeHex(digest.subarray(0, FINGERPRINT_BYTES)).match(/.{4}/g)!.join(' ')
}
