// An RFC 9421 signature names a key but no sender, so the sender has to be found from the keyId.
import type { KeyResolver } from './types.js'

/** The senders that have a key with this id, whatever its algorithm or status. */
export type OwnersOf = (keyId: string) => ReadonlySet<string> | undefined

// Registered, so that a keyring from another installed copy of Sealwire works.
const OWNERS: unique symbol = Symbol.for('sealwire.key-owners/1')

export function indexOwners(keys: readonly { sender: string; keyId: string }[]): OwnersOf {
  const owners = new Map<string, Set<string>>()
  for (const { sender, keyId } of keys)
    owners.set(keyId, (owners.get(keyId) ?? new Set<string>()).add(sender))
  return (keyId) => owners.get(keyId)
}

export const withOwners = (resolve: KeyResolver, ownersOf: OwnersOf | undefined): KeyResolver =>
  Object.assign(resolve, { [OWNERS]: ownersOf })

/** `undefined` for a user's own resolver. */
export const ownersIn = (resolve: KeyResolver): OwnersOf | undefined =>
  (resolve as { [OWNERS]?: OwnersOf })[OWNERS]
