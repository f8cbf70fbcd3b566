// How a resolver gives keys without a keyId. Several may fit one message, and only its signature tells which.
import type { KeyImporter, VerificationMaterial } from '../crypto/keys.js'
import type { Verifier } from '../crypto/provider.js'
import { either } from './either.js'
import type { TrustedKey } from './types.js'

/** It passes for its first member. */
export type KeyGroup = VerificationMaterial & {
  members: readonly TrustedKey[]
  verifierFrom(importer: KeyImporter): Verifier
}

const pairs = new WeakMap<Verifier, WeakMap<Verifier, Verifier>>()

/** Gives the same object for the same two keys, because callers cache by it. */
function pairOf(first: Verifier, second: Verifier): Verifier {
  if (!pairs.has(first)) pairs.set(first, new WeakMap())
  const bySecond = pairs.get(first)!
  if (!bySecond.has(second)) bySecond.set(second, either(first, second))
  return bySecond.get(second)!
}

export const isGroup = (key: VerificationMaterial): key is KeyGroup => !!(key as KeyGroup).verifierFrom

/** A lone key with a keyId needs no group. */
export function groupOf(members: readonly TrustedKey[]): TrustedKey | KeyGroup | undefined {
  if (members.every(({ keyId }) => keyId !== undefined)) return members[0]
  return {
    ...members[0]!,
    members,
    verifierFrom: (importer) => members.map((key) => importer.verifier(key)).reduce(pairOf),
  }
}

/** Of what a resolver gave for a keyId, the key that has that id. */
export const namedIn = (key: VerificationMaterial): VerificationMaterial | undefined =>
  isGroup(key) ? key.members.find(({ keyId }) => keyId !== undefined) : key
