// The gateway's own keys. While one replaces another, each client gets answers under a key that it trusts.
import type { VerificationMaterial } from '../../crypto/keys.js'
import { derivePublicJwk } from '../../crypto/public-keys.js'
import { fingerprintKey } from '../../keys/fingerprint.js'
import type { SigningKey } from '../../keys/types.js'
import { type Sender, createSender } from '../../messaging/sender.js'
import { nodeCrypto } from '../../platform/node/node-crypto.js'

/** What stands for a key in the header `sealwire-trusted-keys`. */
export const keyMark = async (key: VerificationMaterial): Promise<string> =>
  (await fingerprintKey(key)).slice(-16)

const markOf = async (key: SigningKey): Promise<string> =>
  keyMark(key.alg === 'HS256' ? key : { alg: 'ED25519', publicKey: await derivePublicJwk(key) })

/** `keys` has the newest first. A client that names none of them is taken to have the oldest. */
export async function signerChooser(
  id: string,
  keys: SigningKey[],
): Promise<(trustedKeys: string | undefined) => { sender: Sender; isPrevious: boolean }> {
  const signers = await Promise.all(
    keys.map(async (key, age) => ({
      mark: await markOf(key),
      sender: createSender({ id, key, crypto: nodeCrypto }),
      isPrevious: age > 0,
    })),
  )
  return (trustedKeys) => signers.find(({ mark }) => trustedKeys?.includes(mark)) ?? signers.at(-1)!
}
