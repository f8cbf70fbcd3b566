// Whose grants a gateway or a proxy takes, and who may show one.
import { isDeepStrictEqual } from 'node:util'
import type { Grant } from '../internal/grant.js'
import { invalidArgument } from '../internal/options.js'
import type { TrustedKey } from '../keys/types.js'
import { loadVerificationKey } from '../platform/node/key-files.js'
import { nodeCrypto } from '../platform/node/node-crypto.js'
import { type AcceptedGrants, acceptGrants } from '../protocols/delegation/index.js'
import { type Parties, type PartySettings, loadParties, ownerOf } from './parties.js'

export type GrantSettings = Record<'roots' | 'delegates', PartySettings['callers']>

export interface ServiceParties extends Parties {
  /** Those of the callers and of the delegates. Only these sign requests. */
  senderKeys: TrustedKey[]
  /** Set if the file has `grants`. */
  grants?: { roots: string[]; delegates: string[]; issuerKeys: TrustedKey[] }
}

export const ownersOf = (keys: TrustedKey[]): string[] => [...new Set(keys.map(({ sender }) => sender))]

async function loadKeys(setting: string, entries: PartySettings['callers']): Promise<TrustedKey[]> {
  const keys: TrustedKey[] = []
  for (const [index, { id, key, revoked }] of entries.entries()) {
    if (revoked) continue
    const loaded = await loadVerificationKey({ ...key, alg: 'ED25519' })
    keys.push({ ...loaded, sender: ownerOf(loaded, id, `grants.${setting}[${index}].id`) })
  }
  return keys
}

export async function loadServiceParties(
  config: PartySettings & { grants?: GrantSettings },
): Promise<ServiceParties> {
  const parties = await loadParties(config)
  const { id, key, callerKeys } = parties
  if (!config.grants) return { ...parties, senderKeys: callerKeys }
  if (key.alg === 'HS256')
    throw invalidArgument(
      "With grants this server's key must be Ed25519, or a delegate could answer in its name",
    )
  const rootKeys = await loadKeys('roots', config.grants.roots)
  const delegateKeys = await loadKeys('delegates', config.grants.delegates)
  const [roots, delegates] = [ownersOf(rootKeys), ownersOf(delegateKeys)]
  // The delegate's key would then be admitted without a grant.
  const twice = [id, ...ownersOf(callerKeys)].find((name) => delegates.includes(name))
  if (twice)
    throw invalidArgument(`${twice} is a caller or this server, so it cannot be in grants.delegates too`)
  const senderKeys = [...callerKeys, ...delegateKeys]
  // A root's other keys, such as the one for its own requests, issue nothing.
  const delegating = senderKeys.filter(({ sender, alg }) => alg === 'ED25519' && !roots.includes(sender))
  // 7h3's tokens name a key id of their own.
  const issuerKeys = [...rootKeys, ...delegating].map((issuer) => ({ ...issuer, keyId: undefined }))
  return { ...parties, senderKeys, grants: { roots, delegates, issuerKeys } }
}

export const grantsOf = ({ grants, callerKeys }: ServiceParties): AcceptedGrants | undefined =>
  grants &&
  acceptGrants({
    roots: grants.roots,
    keys: grants.issuerKeys,
    directSenders: ownersOf(callerKeys),
    crypto: nodeCrypto,
  })

export interface Admission {
  sender: string
  keyId: string
  grant: Grant | undefined
}

/** All that a request's admission rested on. */
function basisOf({ sender, keyId, grant }: Admission, parties: ServiceParties): unknown[] {
  const { callerKeys, senderKeys, grants } = parties
  const own = (grant ? senderKeys : callerKeys).filter((key) => key.sender === sender && key.keyId === keyId)
  if (!grant) return own
  const issuers = grant.tokens.map(({ issuer }) => issuer)
  return [
    ...own,
    grants?.roots.includes(grant.root),
    ...(grants?.issuerKeys.filter((key) => issuers.includes(key.sender)) ?? []),
  ]
}

/** Whether a request that was admitted before a reload would be admitted after it. */
export function stillHolds(admission: Admission, before: ServiceParties, after: ServiceParties): boolean {
  const basis = basisOf(admission, after)
  return basisOf(admission, before).every((part) => basis.some((kept) => isDeepStrictEqual(part, kept)))
}
