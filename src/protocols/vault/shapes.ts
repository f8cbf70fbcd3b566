// AVP 0.4's messages (sections 3, 4 and 6), with the sizes of its one scheme.
import * as z from 'zod/mini'
import { isSoundPublicKey } from '../../crypto/ed25519.js'
import { decodeBase64 } from '../../internal/base64.js'

/** The name of the only encryption scheme that AVP 0.4 has. */
export const SCHEME_ID = 'X25519-HKDF-SHA256-AESGCM-v1'
export const KEY_BYTES = 32
export const IV_BYTES = 12
export const TAG_BYTES = 16
export const MAX_MEMBERS = 1024
/** The largest plaintext that a repository can hold. A server may allow less. */
export const MAX_PAYLOAD_BYTES = 16 * 1024 * 1024

const MAX_REPO_ID_LENGTH = 255
const MAX_OPAQUE_BYTES = 1024
const MAX_MEMBER_JSON_BYTES = 2048

/** The JSON of a message with a payload and a roster of these sizes fits in this. */
export function messageBytes(payloadBytes: number, members: number): number {
  return Math.ceil((payloadBytes * 4) / 3) + (members + 4) * MAX_MEMBER_JSON_BYTES
}

function base64Where(accepts: (bytes: Uint8Array) => boolean): z.ZodMiniType<string> {
  return z.custom<string>((text) => {
    const bytes = typeof text === 'string' && decodeBase64(text)
    return bytes && accepts(bytes)
  })
}

export function base64(minBytes: number, maxBytes = minBytes): z.ZodMiniType<string> {
  return base64Where(({ length }) => length >= minBytes && length <= maxBytes)
}

/** Whether this can be a repository's id. `.` and `..` cannot, because URL parsers remove them from a path. */
export function isRepoId(id: unknown): id is string {
  return typeof id === 'string' && id.length <= MAX_REPO_ID_LENGTH && !/^\.{0,2}$|[\p{Cc}\p{Cs}]/u.test(id)
}

export const repoId = z.custom<string>(isRepoId)
export const counter = z.int().check(z.gte(0))
export const memberId = base64Where(isSoundPublicKey)
export const keyBindingSig = z.nullish(base64(0, MAX_OPAQUE_BYTES))
export const memberKeys = z.object({ ed25519PublicKey: memberId, x25519PublicKey: base64(KEY_BYTES) })

/**
 * A list of at most `MAX_MEMBERS`. The length is checked first, or zod would collect an error for every entry of a
 * huge list.
 */
export function roster<T>(entry: z.ZodMiniType<T>): z.ZodMiniType<T[]> {
  const short = z.custom<unknown>((list) => Array.isArray(list) && list.length <= MAX_MEMBERS)
  return z.pipe(short, z.array(entry))
}

const wrappedKey = z.strictObject({
  schemeId: z.literal(SCHEME_ID),
  ephemeralPublicKey: base64(KEY_BYTES),
  iv: base64(IV_BYTES),
  ciphertext: base64(KEY_BYTES + TAG_BYTES),
})

export const memberEntry = z.strictObject({
  ...memberKeys.shape,
  wrappedDataKey: wrappedKey,
  keyEpoch: counter,
  keyBindingSig,
})

const envelope = z.strictObject({
  repoId,
  payloadVersion: counter,
  keyEpoch: counter,
  iv: base64(IV_BYTES),
  ciphertext: base64(TAG_BYTES, Infinity),
})

const manifest = z.strictObject({
  repoId,
  schemeId: z.literal(SCHEME_ID),
  keyEpoch: counter,
  payloadVersion: counter,
  members: roster(memberEntry),
  shareRefreshTokens: z.optional(z.boolean()),
})

const nonce = base64(32, MAX_OPAQUE_BYTES)

export const challengeRequest = z.strictObject({ ed25519PublicKey: memberId })
// Any text passes as the signature here, so that a malformed one still uses up the nonce.
export const tokenRequest = z.strictObject({ ed25519PublicKey: memberId, nonce, signature: z.string() })
export const createRequest = z.strictObject({ manifest, initialEnvelope: envelope })
export const pullRequest = z.strictObject({ repoId, knownPayloadVersion: counter })
export const pushRequest = z.strictObject({
  repoId,
  envelope,
  expectedPayloadVersion: counter,
  rotatedMembers: z.nullish(roster(memberEntry)),
})
export const addRequest = z.strictObject({ repoId, member: memberEntry })
export const removeRequest = z.strictObject({
  repoId,
  removedMemberId: base64(KEY_BYTES),
  rotatedEnvelope: envelope,
  rewrappedMembers: roster(memberEntry),
  newKeyEpoch: counter,
})

export const challengeResponse = z.object({ nonce })
export const tokenResponse = z.object({
  token: z.string().check(z.regex(/^[!-~]{1,8192}$/)),
  expiresAt: counter,
})
/** Section 5.1: anything but `true` means off. */
export const manifestResponse = z.object({
  ...manifest.shape,
  shareRefreshTokens: z.catch(z.optional(z.boolean()), false),
})
/** Checks only the length. A ciphertext may be large, so its base64 is checked once, when it is decrypted. */
const undecodedCiphertext = z.string().check(z.minLength(Math.ceil(TAG_BYTES / 3) * 4))
export const pullResponse = z.object({
  manifest: manifestResponse,
  envelope: z.nullish(z.extend(envelope, { ciphertext: undecodedCiphertext })),
  unchanged: z.boolean(),
})
export const pushResponse = z.object({
  accepted: z.boolean(),
  conflict: z.boolean(),
  payloadVersion: counter,
  keyEpoch: counter,
})

/**
 * A member's two public keys, as base64. The Ed25519 key is also the member's id.
 *
 * @interface
 */
export type MemberKeys = z.infer<typeof memberKeys>
/**
 * A repository's data key, encrypted for one member.
 *
 * @interface
 */
export type WrappedKey = z.infer<typeof wrappedKey>
/**
 * One member in a manifest, with the data key wrapped for them.
 *
 * @interface
 */
export type MemberEntry = z.infer<typeof memberEntry>
/**
 * One version of a repository's payload, encrypted.
 *
 * @interface
 */
export type EncryptedEnvelope = z.infer<typeof envelope>
/**
 * What a host knows of a repository: its members, its version and its key's epoch.
 *
 * @interface
 */
export type VaultManifest = z.infer<typeof manifest>
export type CreateRequest = z.infer<typeof createRequest>
export type PullRequest = z.infer<typeof pullRequest>
export type PullResponse = z.infer<typeof pullResponse>
export type PushRequest = z.infer<typeof pushRequest>
export type PushResponse = z.infer<typeof pushResponse>
export type AddRequest = z.infer<typeof addRequest>
export type RemoveRequest = z.infer<typeof removeRequest>

/** What a payload's ciphertext is bound to. */
export type EnvelopeHeader = Pick<EncryptedEnvelope, 'repoId' | 'payloadVersion' | 'keyEpoch'>

export function sameHeader(left: EnvelopeHeader, right: EnvelopeHeader): boolean {
  return (
    left.repoId === right.repoId &&
    left.payloadVersion === right.payloadVersion &&
    left.keyEpoch === right.keyEpoch
  )
}

export function findMember<T extends MemberKeys>(members: readonly T[], id: string): T | undefined {
  return members.find(({ ed25519PublicKey }) => ed25519PublicKey === id)
}

export function keysOf({ ed25519PublicKey, x25519PublicKey }: MemberKeys): MemberKeys {
  return { ed25519PublicKey, x25519PublicKey }
}
