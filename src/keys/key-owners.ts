// An RFC 9421 signature names a key but no sender, so the sender has to be found from the keyId.
import type { KeyAlgorithm } from '../crypto/keys.js'
import type { KeyResolver, TrustedKey } from './types.js'

/** The senders that have a key with this id, whatever its status. `alg` may narrow them down. */
export type OwnersOf = (keyId: string, alg?: KeyAlgorithm) => ReadonlySet<string> | undefined

// Registered, so that a keyring from another installed copy of Sealwire works.
const OWNERS: unique symbol = Symbol.for('sealwire.key-owners/1')

export function indexOwners(keys: readonly TrustedKey[]): OwnersOf {
  const owners = new Map<string, Set<string>>()
  for (const { sender, keyId, alg } of keys)
    for (const name of keyId === undefined ? [] : [` ${keyId}`, `${alg} ${keyId}`])
      owners.set(name, (owners.get(name) ?? new Set<string>()).add(sender))
  return (keyId, alg) => owners.get(`${alg ?? ''} ${keyId}`)
}

export const withOwners = (resolve: KeyResolver, ownersOf: OwnersOf | undefined): KeyResolver =>
  Object.assign(resolve, { [OWNERS]: ownersOf })

/** `undefined` for a user's own resolver. */
export const ownersIn = (resolve: KeyResolver): OwnersOf | undefined =>
  (resolve as { [OWNERS]?: OwnersOf })[OWNERS]
