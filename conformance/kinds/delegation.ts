import type { KeyResolver } from 'sealwire'
import { type Grant, acceptGrants, verifyGrant } from 'sealwire/delegation'
import { verifyRequest } from 'sealwire/http'
import { type Kinds, type Setup, receiverOf } from '../setup.js'

interface Trust {
  roots: string[]
  /** Each issuer's Ed25519 key, for any `keyId`. */
  publicKeys: Record<string, string>
}

type GrantCase = Trust & { grant: string; subject: string; method: string; path: string }
type RequestCase = Trust & { method: string; target: string; headers: Record<string, string> }

const trustOf = ({ roots, publicKeys }: Trust): { roots: string[]; keys: KeyResolver } => ({
  roots,
  keys: (_label, issuer) =>
    Object.hasOwn(publicKeys, issuer) ? { alg: 'ED25519', publicKey: publicKeys[issuer]! } : undefined,
})

const actorsOf = ({ root, subjects }: Grant): unknown => ({ root, subjects })

export const delegationKinds: Kinds = {
  async grant(given: GrantCase, { nowMs }: Setup) {
    const { grant, subject, method, path } = given
    const result = await verifyGrant(grant, { ...trustOf(given), subject, method, path, nowMs })
    return result.ok ? actorsOf(result.grant) : { error: result.code }
  },

  async 'http-grant'(given: RequestCase, setup: Setup) {
    const { method, target, headers } = given
    const request = { method, url: `https://worker.example${target}`, headers }
    const result = await verifyRequest(receiverOf(setup, 'worker'), request, {
      grants: acceptGrants(trustOf(given)),
    })
    return result.ok ? actorsOf(result.grant!) : { error: result.code }
  },
}
