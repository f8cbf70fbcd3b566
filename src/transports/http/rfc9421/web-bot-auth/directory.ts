// An agent's key directory, which is a JWK Set.
import { type CryptoProvider, type ImportedJwk, importPublicJwk } from '../../../../binding/index.js'
import { parseJson } from '../../../../internal/json.js'
import { isRecord } from '../../../../internal/options.js'

export const DIRECTORY_TYPE = 'application/http-message-signatures-directory+json'
export const MAX_DIRECTORY_BYTES = 65_536
export const MAX_DIRECTORY_KEYS = 32

export interface DirectoryKey extends ImportedJwk {
  notBeforeMs: number
  notAfterMs: number
}

async function readKey(jwk: unknown, crypto: CryptoProvider): Promise<DirectoryKey | undefined> {
  if (!isRecord(jwk)) return undefined
  const { use = 'sig', nbf = 0, exp = Infinity } = jwk
  if (use !== 'sig' || typeof nbf !== 'number' || typeof exp !== 'number') return undefined
  const key = await importPublicJwk(jwk, crypto)
  return key && { ...key, notBeforeMs: nbf * 1000, notAfterMs: exp * 1000 }
}

/**
 * Gives `undefined` for anything but a JWK Set within the limit, and skips the keys that it cannot use. It ignores
 * `kid`, which is often not the thumbprint that signatures name.
 */
export async function readDirectory(
  json: Uint8Array,
  crypto: CryptoProvider,
): Promise<DirectoryKey[] | undefined> {
  const document = parseJson(json)
  if (!isRecord(document) || !Array.isArray(document.keys) || document.keys.length > MAX_DIRECTORY_KEYS)
    return undefined
  const keys = await Promise.all(document.keys.map((jwk) => readKey(jwk, crypto)))
  return keys.filter((key) => key !== undefined)
}
