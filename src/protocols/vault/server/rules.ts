// What each write does to a manifest. AVP does not say what happens when two writes race; here the loser gets a 409.
import {
  type CreateRequest,
  type EncryptedEnvelope,
  type MemberEntry,
  type PushRequest,
  type RemoveRequest,
  type VaultManifest,
  findMember,
  sameHeader,
} from '../shapes.js'
import { VaultHttpError } from './responses.js'

export function requireValid(condition: boolean, message: string): void {
  if (!condition) throw new VaultHttpError('bad_request', message)
}

function requireFresh(condition: boolean, message: string): void {
  if (!condition) throw new VaultHttpError(409, `${message}: pull, and build the request again`)
}

export function checkCreation(caller: string, { manifest, initialEnvelope }: CreateRequest): void {
  const [creator, ...others] = manifest.members
  if (creator?.ed25519PublicKey !== caller || others.length > 0)
    throw new VaultHttpError('forbidden', 'A new repository must list its creator and nobody else')
  requireValid(
    sameHeader(manifest, initialEnvelope),
    'The manifest and the envelope differ in id, version or epoch',
  )
  requireValid(creator.keyEpoch === manifest.keyEpoch, "The creator's entry is for another epoch")
}

/** `staying` is the stored roster, without the leaver if there is one. */
function checkRewrapped(staying: MemberEntry[], rewrapped: MemberEntry[], keyEpoch: number): void {
  const ids = new Set(rewrapped.map((entry) => entry.ed25519PublicKey))
  const storedKeys = new Map(staying.map((entry) => [entry.ed25519PublicKey, entry.x25519PublicKey]))
  requireValid(ids.size > 0, 'The new roster is empty')
  requireValid(ids.size === rewrapped.length, 'The new roster lists a member twice')
  for (const { ed25519PublicKey, x25519PublicKey, keyEpoch: entryEpoch } of rewrapped) {
    requireValid(entryEpoch === keyEpoch, 'An entry of the new roster is for another epoch')
    requireValid(
      (storedKeys.get(ed25519PublicKey) ?? x25519PublicKey) === x25519PublicKey,
      "A member's X25519 key is altered",
    )
  }
  requireFresh(
    ids.size === storedKeys.size && [...ids].every((id) => storedKeys.has(id)),
    'The roster has changed',
  )
}

function advanced(stored: VaultManifest, envelope: EncryptedEnvelope, members: MemberEntry[]): VaultManifest {
  return { ...stored, payloadVersion: envelope.payloadVersion, keyEpoch: envelope.keyEpoch, members }
}

/** For a push whose expected version is the stored one. */
export function afterPush(stored: VaultManifest, { envelope, rotatedMembers }: PushRequest): VaultManifest {
  requireValid(
    envelope.payloadVersion === stored.payloadVersion + 1,
    "The envelope's version must be the stored one plus 1",
  )
  requireValid(
    envelope.keyEpoch === stored.keyEpoch + (rotatedMembers ? 1 : 0),
    'The epoch rises by 1 with rotatedMembers, and stays as it is without',
  )
  if (rotatedMembers) checkRewrapped(stored.members, rotatedMembers, envelope.keyEpoch)
  return advanced(stored, envelope, rotatedMembers ?? stored.members)
}

/** Gives `undefined` for someone who is a member already. */
export function afterAddition(
  stored: VaultManifest,
  member: MemberEntry,
  maxMembers: number,
): VaultManifest | undefined {
  const listed = findMember(stored.members, member.ed25519PublicKey)
  if (listed) {
    requireValid(listed.x25519PublicKey === member.x25519PublicKey, 'That member has another X25519 key')
    return undefined
  }
  if (stored.members.length >= maxMembers)
    throw new VaultHttpError('quota_exceeded', `A repository has at most ${maxMembers} members`)
  requireValid(member.keyEpoch <= stored.keyEpoch, 'The entry is for an epoch that has not begun')
  requireFresh(member.keyEpoch === stored.keyEpoch, 'The key has been rotated')
  return { ...stored, members: [...stored.members, member] }
}

export function afterRemoval(stored: VaultManifest, request: RemoveRequest): VaultManifest {
  const { removedMemberId, rotatedEnvelope, rewrappedMembers, newKeyEpoch } = request
  const staying = stored.members.filter((entry) => entry.ed25519PublicKey !== removedMemberId)
  if (staying.length === stored.members.length) throw new VaultHttpError('not_found', 'No such member')
  requireValid(
    !findMember(rewrappedMembers, removedMemberId),
    'The new roster still lists the removed member',
  )
  requireValid(rotatedEnvelope.keyEpoch === newKeyEpoch, 'The envelope is for another epoch than newKeyEpoch')
  checkRewrapped(staying, rewrappedMembers, newKeyEpoch)
  requireFresh(newKeyEpoch === stored.keyEpoch + 1, 'newKeyEpoch must be the stored epoch plus 1')
  requireFresh(rotatedEnvelope.payloadVersion === stored.payloadVersion + 1, 'The payload has changed')
  return advanced(stored, rotatedEnvelope, rewrappedMembers)
}
