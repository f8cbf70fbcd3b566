import { type Jwk, readSecret } from '../crypto/key-formats.js'
import { type VerificationMaterial, isHttpOnly } from '../crypto/keys.js'
import { encodeBase64Url } from '../internal/base64.js'
import { parseJsonFileText, readTextFile } from '../internal/node-files.js'
import { invalidArgument } from '../internal/options.js'
import type { SigningKey, TrustedKey } from '../keys/types.js'
import {
  type KeySource,
  type LoadedKey,
  loadSigningKey,
  loadVerificationKey,
} from '../platform/node/key-files.js'

/** Bounds how long a caller's message stays in the replay store. */
export const MAX_TTL_MS = 300_000

/** A public key in PEM or as a JWK, for an algorithm that only RFC 9421 has. */
interface Rfc9421KeySource {
  file: string
  alg: 'ES256' | 'PS512'
  keyId: string
}

export interface PartySettings {
  id?: string
  key: KeySource
  callers: { id?: string; key: KeySource | Rfc9421KeySource; revoked?: boolean }[]
}

/** A server's own id and key, and its callers' keys. */
export interface Parties {
  id: string
  key: SigningKey
  callerKeys: TrustedKey[]
}

/** Only a file from `sealwire keygen` names its owner. */
export function ownerOf(
  key: { sender: string | undefined },
  given: string | undefined,
  setting: string,
): string {
  const id = given ?? key.sender
  if (id !== undefined) return id
  throw invalidArgument(`${setting} is needed, because the key does not name its owner`)
}

/** Whoever can check an HMAC can also make one, so a secret may be known to one caller only. */
export function checkSecrets({ key, callerKeys }: Parties): void {
  if (key.alg === 'HS256' && new Set(callerKeys.map(({ sender }) => sender)).size > 1)
    throw invalidArgument(
      "With several callers this server's key must be Ed25519, or each could answer in its name",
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

/** `keygen` calls both a private key and a shared secret NAME.key. Only the secret belongs on this side. */
export const privateKeyWarnings = ({ callers }: PartySettings, { callerKeys }: Parties): string[] =>
  callers
    .filter(({ revoked }) => !revoked)
    .filter(({ key }, index) => key.file?.endsWith('.key') && callerKeys[index]!.alg === 'ED25519')
    .map(({ key }) => `${key.file} looks like a private key: list the caller's .pub file in its place`)

async function loadCallerKey(source: KeySource | Rfc9421KeySource): Promise<LoadedKey<VerificationMaterial>> {
  if (!isHttpOnly(source.alg)) return loadVerificationKey(source as KeySource)
  const { file, alg, keyId } = source as Rfc9421KeySource
  const label = `the key file for ${keyId}`
  const text = (await readTextFile(file, { label })).trim()
  const publicKey = text.startsWith('{') ? (parseJsonFileText(text, label) as Jwk) : text
  return { alg, keyId, publicKey, sender: undefined }
}

/** Reads the keys that a file names. `callerKeys` leaves out the revoked ones, and keeps the order of the rest. */
export async function loadParties(config: PartySettings): Promise<Parties> {
  const key = await loadSigningKey(config.key)
  const parties: Parties = { id: ownerOf(key, config.id, 'id'), key, callerKeys: [] }
  for (const [index, caller] of config.callers.entries()) {
    if (caller.revoked) continue
    const callerKey = await loadCallerKey(caller.key)
    const sender = ownerOf(callerKey, caller.id, `callers[${index}].id`)
    if (sender === parties.id)
      throw invalidArgument(`callers[${index}] has this server's own id: set id for one of them`)
    parties.callerKeys.push({ ...callerKey, sender })
  }
  checkSecrets(parties)
  return parties
}
