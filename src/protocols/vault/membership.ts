import { SealwireError } from '../../errors.js'
import { invalidArgument } from '../../internal/options.js'
import { randomBytes } from '../../internal/random.js'
import type { BoundKeys } from './key-binding.js'
import { keyProof } from './lineage.js'
import { type NamedKeys, noRoomForNames, renamed, withKnownName } from './names.js'
import type { Replica } from './replica.js'
import { KEY_BYTES, MAX_MEMBERS, type MemberKeys, findMember, keysOf } from './shapes.js'
import type { Snapshot } from './snapshot.js'
import { entryFor, invitedKeys, isAmong, requireBindings, requireTrusted } from './trust.js'
import { draftAfter, pushDraft, pushMember, pushRemoval } from './writes.js'

function pushInvited<T>(
  replica: Replica<T>,
  base: Snapshot,
  members: NamedKeys[],
): Promise<Snapshot | undefined> {
  return pushDraft(replica, { ...draftAfter(replica, base), attestation: { ...base.attestation!, members } })
}

export function recordName<T>(
  replica: Replica<T>,
  base: Snapshot,
  id: string,
  name: string,
): Promise<Snapshot | undefined> {
  if (!base.attestation) throw noRoomForNames()
  return pushInvited(replica, base, renamed(base.attestation.members, id, name))
}

/** Records the joiner's keys where the host cannot change them. */
async function recordInvitedKeys<T>(
  replica: Replica<T>,
  base: Snapshot,
  joiner: MemberKeys,
  name: string | undefined,
): Promise<Snapshot | undefined> {
  if (isAmong(await invitedKeys(replica, base))(joiner))
    return name === undefined ? base : recordName(replica, base, joiner.ed25519PublicKey, name)
  const withJoiner = (list: MemberKeys[]): MemberKeys[] => {
    if (list.length >= MAX_MEMBERS)
      throw new SealwireError('quota_exceeded', `A repository has at most ${MAX_MEMBERS} members`)
    return [...list.filter((keys) => keys.ed25519PublicKey !== joiner.ed25519PublicKey), keysOf(joiner)]
  }
  if (!base.attestation) {
    if (name !== undefined) throw noRoomForNames()
    await replica.changePins(withJoiner)
    return base
  }
  const members = withJoiner(base.attestation.members)
  return pushInvited(
    replica,
    base,
    name === undefined ? members : renamed(members, joiner.ed25519PublicKey, name),
  )
}

export function addMember<T>(replica: Replica<T>, joiner: BoundKeys, name?: string): Promise<Snapshot> {
  return replica.transact(async (base) => {
    const { members, keyEpoch } = base.manifest
    const listed = findMember(members, joiner.ed25519PublicKey)
    if (listed && listed.x25519PublicKey !== joiner.x25519PublicKey)
      throw new SealwireError(
        'untrusted_key',
        'The host lists that member with another X25519 key: remove them first',
      )
    if (listed && listed.keyEpoch !== keyEpoch)
      throw new SealwireError(
        'conflict',
        "The host lists that member with an old epoch's key: rotate the key first",
      )
    await requireBindings(replica, [
      { ...joiner, keyBindingSig: joiner.keyBindingSig ?? listed?.keyBindingSig },
    ])
    const entry = await entryFor(joiner, base.dataKey, keyEpoch)
    const vouched = await recordInvitedKeys(replica, base, joiner, name)
    return vouched && (listed || (await pushMember(replica, entry))) ? vouched : undefined
  })
}

/**
 * Starts a new epoch, with a key that none of the `leavers` gets. AVP removes one member per request, so the other
 * leavers stay on the roster for now, with only their old key.
 */
async function rotate<T>(
  replica: Replica<T>,
  base: Snapshot,
  leavers: Set<string>,
): Promise<Snapshot | undefined> {
  const isLeaving = ({ ed25519PublicKey }: MemberKeys): boolean => leavers.has(ed25519PublicKey)
  const staying = base.manifest.members.filter((member) => !isLeaving(member))
  const [removed, ...waiting] = base.manifest.members.filter(isLeaving)
  await requireTrusted(replica, base, staying)

  const dataKey = randomBytes(KEY_BYTES)
  const keyEpoch = base.manifest.keyEpoch + 1
  const members = [
    ...(await Promise.all(staying.map((member) => entryFor(member, dataKey, keyEpoch)))),
    ...waiting.map((member) => ({ ...member, keyEpoch })),
  ]
  const attestation = base.attestation && {
    members: staying.map((keys) => withKnownName(base.attestation!.members, keys)),
    lineage: [...base.attestation.lineage, await keyProof(base.dataKey, replica.repoId)],
  }
  const unrotated = draftAfter(replica, base)
  const draft = { ...unrotated, manifest: { ...unrotated.manifest, keyEpoch, members }, dataKey, attestation }
  return removed ? pushRemoval(replica, draft, removed.ed25519PublicKey) : pushDraft(replica, draft, members)
}

export function rotateKey<T>(replica: Replica<T>): Promise<Snapshot> {
  return replica.transact((base) => rotate(replica, base, new Set()))
}

export async function removeMembers<T>(replica: Replica<T>, ids: string[]): Promise<Snapshot> {
  if (ids.includes(await replica.context.member.id()))
    throw invalidArgument('A member who removed themselves would know the new key: ask another member')
  const first = await replica.pull()
  // Invited keys count too: a member whom the host hides from the roster still holds the data key.
  const holders = [...first.manifest.members, ...(await invitedKeys(replica, first))]
  const stranger = ids.find((id) => !findMember(holders, id))
  if (stranger) throw new SealwireError('not_found', `${stranger} is not a member`)

  const leavers = new Set(ids)
  for (let round = 0; round < leavers.size; round++) {
    const next = await replica.transact((base) => rotate(replica, base, leavers))
    if (!ids.some((id) => findMember(next.manifest.members, id))) return next
  }
  throw new SealwireError(
    'conflict',
    'The removed members have no key, but keep being added to the roster again',
  )
}
