// Decides which keys may get the data key. The host can edit the roster, so a key also needs an invitation or an
// issuer's binding.
import { SealwireError } from '../../errors.js'
import { wrapDataKey } from './encryption.js'
import { type BoundKeys, fetchIssuerKeys, verifyKeyBinding } from './key-binding.js'
import type { Replica } from './replica.js'
import { type MemberEntry, type MemberKeys, keysOf } from './shapes.js'
import type { Snapshot } from './snapshot.js'

export async function entryFor(keys: BoundKeys, dataKey: Uint8Array, keyEpoch: number): Promise<MemberEntry> {
  const wrappedDataKey = await wrapDataKey(dataKey, keys.x25519PublicKey)
  return { ...keysOf(keys), wrappedDataKey, keyEpoch, keyBindingSig: keys.keyBindingSig ?? null }
}

/** The keys that members have invited. If the payload format cannot list them, only those that this client invited. */
export async function invitedKeys<T>(replica: Replica<T>, { attestation }: Snapshot): Promise<MemberKeys[]> {
  return (
    attestation?.members ?? [await replica.context.member.publicKeys(), ...(await replica.record()).pinned]
  )
}

const bothKeys = (keys: MemberKeys): string => keys.ed25519PublicKey + keys.x25519PublicKey

export function isAmong(list: MemberKeys[]): (keys: MemberKeys) => boolean {
  const known = new Set(list.map(bothKeys))
  return (keys) => known.has(bothKeys(keys))
}

function refuse(members: MemberKeys[], fault: string): void {
  if (members.length === 0) return
  const ids = members.map(({ ed25519PublicKey }) => ed25519PublicKey).join(', ')
  throw new SealwireError('untrusted_key', `No key was wrapped for ${ids}: ${fault}`)
}

/** With an issuer, every other member's keys need its signature. */
export async function requireBindings<T>({ context }: Replica<T>, members: BoundKeys[]): Promise<void> {
  if (!context.issuerJwksUrl) return
  const issuerKeys = await fetchIssuerKeys(context.transport, context.issuerJwksUrl)
  const isOwn = isAmong([await context.member.publicKeys()])
  const unbound: MemberKeys[] = []
  for (const member of members) {
    const verdicts = await Promise.all(issuerKeys.map((key) => verifyKeyBinding(key, member)))
    if (!isOwn(member) && !verdicts.includes(true)) unbound.push(member)
  }
  refuse(unbound, "the issuer's key binding is missing or does not verify")
}

export async function requireTrusted<T>(
  replica: Replica<T>,
  base: Snapshot,
  members: MemberEntry[],
): Promise<void> {
  await requireBindings(replica, members)
  // A binding proves who owns a key, not that they were invited. So it is enough only if the payload cannot list
  // invited keys.
  if (replica.context.issuerJwksUrl && !base.attestation) return
  const isInvited = isAmong(await invitedKeys(replica, base))
  refuse(
    members.filter((member) => !isInvited(member)),
    'the host lists keys that no known invite request holds. Invite their owners again, or remove them all in one call',
  )
}
