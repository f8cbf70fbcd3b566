// What each write does to a manifest. AVP leaves races between them open; here the loser gets a 409.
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
import { Refusal } from './refusal.js'

export function demand(condition: boolean, message: string): void {
  if (!condition) throw new Refusal('bad_request', message)
}

function demandFresh(condition: boolean, message: string): void {
  if (!condition) throw new Refusal(409, `${message}: pull, and build the request again`)
}

export function checkCreation(caller: string, { manifest, initialEnvelope }: CreateRequest): void {
  const [creator, ...others] = manifest.members
  if (creator?.ed25519PublicKey !== caller || others.length > 0)
    throw new Refusal('forbidden', 'A new repository must list its creator and nobody else')
  demand(
    sameHeader(manifest, initialEnvelope),
    'The manifest and the envelope differ in id, version or epoch',
  )
  demand(creator.keyEpoch === manifest.keyEpoch, "The creator's entry is for another epoch")
}

/** `staying` is the stored roster, without the leaver if there is one. */
function checkRewrapped(staying: MemberEntry[], rewrapped: MemberEntry[], keyEpoch: number): void {
  const ids = new Set(rewrapped.map((entry) => entry.ed25519PublicKey))
  const storedKeys = new Map(staying.map((entry) => [entry.ed25519PublicKey, entry.x25519PublicKey]))
  demand(ids.size > 0, 'The new roster is empty')
  demand(ids.size === rewrapped.length, 'The new roster lists a member twice')
  for (const { ed25519PublicKey, x25519PublicKey, keyEpoch: entryEpoch } of rewrapped) {
    demand(entryEpoch === keyEpoch, 'An entry of the new roster is for another epoch')
    demand(
      (storedKeys.get(ed25519PublicKey) ?? x25519PublicKey) === x25519PublicKey,
      "A member's X25519 key is altered",
    )
  }
  demandFresh(
    ids.size === storedKeys.size && [...ids].every((id) => storedKeys.has(id)),
    'The roster has changed',
  )
}

function advanced(stored: VaultManifest, envelope: EncryptedEnvelope, members: MemberEntry[]): VaultManifest {
  return { ...stored, payloadVersion: envelope.payloadVersion, keyEpoch: envelope.keyEpoch, members }
}

/** For a push whose expected version is the stored one. */
export function afterPush(stored: VaultManifest, { envelope, rotatedMembers }: PushRequest): VaultManifest {
  demand(
    envelope.payloadVersion === stored.payloadVersion + 1,
    "The envelope's version must be the stored one plus 1",
  )
  demand(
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
    demand(listed.x25519PublicKey === member.x25519PublicKey, 'That member has another X25519 key')
    return undefined
  }
  if (stored.members.length >= maxMembers)
    throw new Refusal('quota_exceeded', `A repository has at most ${maxMembers} members`)
  demand(member.keyEpoch <= stored.keyEpoch, 'The entry is for an epoch that has not begun')
  demandFresh(member.keyEpoch === stored.keyEpoch, 'The key has been rotated')
  return { ...stored, members: [...stored.members, member] }
}

export function afterRemoval(stored: VaultManifest, request: RemoveRequest): VaultManifest {
  const { removedMemberId, rotatedEnvelope, rewrappedMembers, newKeyEpoch } = request
  const staying = stored.members.filter((entry) => entry.ed25519PublicKey !== removedMemberId)
  if (staying.length === stored.members.length) throw new Refusal('not_found', 'No such member')
  demand(!findMember(rewrappedMembers, removedMemberId), 'The new roster still lists the removed member')
  demand(rotatedEnvelope.keyEpoch === newKeyEpoch, 'The envelope is for another epoch than newKeyEpoch')
  checkRewrapped(staying, rewrappedMembers, newKeyEpoch)
  demandFresh(newKeyEpoch === stored.keyEpoch + 1, 'newKeyEpoch must be the stored epoch plus 1')
  demandFresh(rotatedEnvelope.payloadVersion === stored.payloadVersion + 1, 'The payload has changed')
  return advanced(stored, rotatedEnvelope, rewrappedMembers)
}
