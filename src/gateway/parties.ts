import { readSecret } from '../crypto/key-formats.js'
import { encodeBase64Url } from '../internal/base64.js'
import { invalidArgument } from '../internal/options.js'
import type { SigningKey, TrustedKey } from '../keys/types.js'
import { loadSigningKey, loadVerificationKey } from '../platform/node/key-files.js'
import type { AllowedTools, GatewayConfig } from './config.js'

/** The gateway's own id and key, and its callers' keys and tools. */
export interface Parties {
  id: string
  key: SigningKey
  callerKeys: TrustedKey[]
  toolsOf: Map<string, AllowedTools>
}

/** Only a file from `sealwire keygen` names its owner. */
function ownerOf(key: { sender: string | undefined }, given: string | undefined, setting: string): string {
  const id = given ?? key.sender
  if (id !== undefined) return id
  throw invalidArgument(`${setting} is needed, because the key does not name its owner`)
}

/** Whoever can check an HMAC can also make one, so a secret may be known to one caller only. */
function checkSecrets({ key, callerKeys, toolsOf }: Parties): void {
  if (key.alg === 'HS256' && toolsOf.size > 1)
    throw invalidArgument(
      "With several callers the gateway's key must be Ed25519, or each could answer in its name",
    )
  const owners = new Map<string, string>()
  for (const callerKey of callerKeys) {
    if (callerKey.alg !== 'HS256') continue
    const secret = encodeBase64Url(readSecret(callerKey.secret) as Uint8Array)
    const owner = owners.get(secret) ?? callerKey.sender
    if (owner !== callerKey.sender)
      throw invalidArgument(`Callers ${owner} and ${callerKey.sender} share a secret: give each its own`)
    owners.set(secret, owner)
  }
}

export async function loadParties(config: GatewayConfig): Promise<Parties> {
  const key = await loadSigningKey(config.key)
  const parties: Parties = { id: ownerOf(key, config.id, 'id'), key, callerKeys: [], toolsOf: new Map() }
  for (const [index, caller] of config.callers.entries()) {
    const callerKey = await loadVerificationKey(caller.key)
    const sender = ownerOf(callerKey, caller.id, `callers[${index}].id`)
    const tools = caller.allowedTools ?? config.allowedTools
    if (sender === parties.id)
      throw invalidArgument(`callers[${index}] has the gateway's own id: set id for one of them`)
    // A caller is listed twice while its key is rotated.
    if (JSON.stringify(parties.toolsOf.get(sender) ?? tools) !== JSON.stringify(tools))
      throw invalidArgument(`Caller ${sender} is listed twice with different allowedTools`)
    parties.callerKeys.push({ ...callerKey, sender })
    parties.toolsOf.set(sender, tools)
  }
  checkSecrets(parties)
  return parties
}
