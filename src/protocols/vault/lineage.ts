// Detects rollbacks, and data keys that no member made. Anyone can wrap a key, so a host could wrap its own for
// every member, call it a rotation, and read the next write. To stop that, each payload proves that its writer knew
// the earlier keys.
import { hkdfSha256 } from '../../crypto/curves.js'
import { webCrypto } from '../../crypto/web-crypto.js'
import { SealwireError } from '../../errors.js'
import { decodeBase64, encodeBase64 } from '../../internal/base64.js'
import { encodeUtf8 } from '../../internal/utf8.js'
import type { Checkpoint } from './checkpoint.js'
import { KEY_BYTES } from './shapes.js'

const LABEL = /* @__PURE__ */ encodeUtf8('sealwire/vault-lineage/v1')

/** A value that only a holder of the data key can compute. It does not reveal the key to members who join later. */
export async function keyProof(dataKey: Uint8Array, repoId: string): Promise<string> {
  return encodeBase64(await hkdfSha256(dataKey, encodeUtf8(repoId), LABEL, KEY_BYTES))
}

export async function fingerprintOf(proof: string): Promise<string> {
  return encodeBase64(await webCrypto.sha256(decodeBase64(proof)!))
}

/** Throws unless `served` is the known state or a later one. */
export function refuseRollback(
  known: Checkpoint,
  served: Pick<Checkpoint, 'payloadVersion' | 'keyEpoch' | 'iv'>,
): void {
  const { payloadVersion, keyEpoch } = served
  if (payloadVersion < known.payloadVersion || keyEpoch < known.keyEpoch) {
    throw new SealwireError(
      'rollback',
      `The host serves version ${payloadVersion} of epoch ${keyEpoch}, but version ${known.payloadVersion} of epoch ${known.keyEpoch} was seen before`,
    )
  }
  if (payloadVersion === known.payloadVersion && served.iv !== known.iv)
    throw new SealwireError(
      'rollback',
      `The host serves another version ${payloadVersion} than was seen before`,
    )
}

/** Throws unless the served data key is the known one, or was made by someone who held the known one. */
export async function refuseForeignKey(
  known: Checkpoint,
  served: Checkpoint,
  lineage: string[],
): Promise<void> {
  const proof = lineage[known.keyEpoch]
  const fingerprint =
    served.keyEpoch === known.keyEpoch ? served.fingerprint : proof && (await fingerprintOf(proof))
  if (fingerprint === known.fingerprint) return
  throw new SealwireError(
    'untrusted_key',
    `Nothing shows that a member made the data key of epoch ${served.keyEpoch}: if one did, join again with a new invitation from them`,
  )
}
