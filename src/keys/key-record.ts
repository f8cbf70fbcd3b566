import { type KeyInput, isCryptoKey, readSecret } from '../crypto/key-formats.js'
import type { KeyImporter, SigningMaterial } from '../crypto/keys.js'
import type { KeyMaterial } from '../crypto/provider.js'
import { readPublicKey } from '../crypto/public-keys.js'
import { equalBytes } from '../internal/bytes.js'
import { MAX_JOB_AGE_MS } from '../internal/limits.js'
import { optionChecker } from '../internal/option-names.js'
import { invalidArgument, isRecord, requireInteger } from '../internal/options.js'
import { requireKeyName } from './key-index.js'

/** Whether a key signs and verifies, only verifies, or does neither. */
export type KeyStatus = 'active' | 'verify-only' | 'revoked'

/** A secret or a public key for a keyring, with its algorithm. A key with its private half can also sign. */
export type KeyringMaterial =
  | { alg: 'HS256'; secret: KeyInput }
  | { alg: 'ED25519'; publicKey: KeyInput; privateKey?: KeyInput }
  | { alg: 'ES256'; publicKey: KeyInput; privateKey?: KeyInput }
  | { alg: 'PS512'; publicKey: KeyInput; privateKey?: undefined }

/** One key in a keyring: whose it is, and when it is valid. Times are Unix milliseconds. */
export type KeyRecord = KeyringMaterial & {
  sender: string
  keyId: string
  /** Default `'active'`. */
  status?: KeyStatus
  /** The first instant at which the key is valid. */
  notBeforeMs?: number
  /** The first instant at which it no longer is. */
  notAfterMs?: number
  /** When it starts to sign, which can be later than it starts to verify. Default: `notBeforeMs`. */
  signFromMs?: number
}

// A misspelt `notAfterMs` would leave the key valid for ever.
const checkRecordNames = /* @__PURE__ */ optionChecker<KeyRecord>({
  sender: [],
  keyId: ['kid'],
  alg: ['algorithm'],
  status: ['revoked'],
  notBeforeMs: ['nbf', 'validFrom', 'validFromMs'],
  notAfterMs: ['exp', 'expires', 'expiresAt', 'expiresAtMs', 'validUntil', 'validUntilMs'],
  signFromMs: [],
})

const STATUSES: readonly unknown[] = ['active', 'verify-only', 'revoked', undefined]

export const signsFrom = (record: KeyRecord): number => record.signFromMs ?? record.notBeforeMs ?? 0

export const hasEnded = ({ notAfterMs = Infinity }: KeyRecord, nowMs: number): boolean => nowMs >= notAfterMs

export const verifiesAt = (record: KeyRecord, nowMs: number): boolean =>
  record.status !== 'revoked' && nowMs >= (record.notBeforeMs ?? 0) && !hasEnded(record, nowMs)

/** Whether a waiting job could have been signed then. A time in the future must not bring a key forward. */
export const isJobDate = (signedAtMs: number | undefined, nowMs: number): signedAtMs is number =>
  signedAtMs !== undefined && signedAtMs <= nowMs && nowMs - signedAtMs <= MAX_JOB_AGE_MS

/** Whether it has ended without being revoked, and a delayed job that it signed may still be waiting. */
export const isRetired = (record: KeyRecord, nowMs: number): boolean =>
  record.status !== 'revoked' && hasEnded(record, nowMs) && !hasEnded(record, nowMs - MAX_JOB_AGE_MS)

export const canSign = <Key extends KeyringMaterial>(key: Key): key is Key & SigningMaterial =>
  key.alg === 'HS256' || key.privateKey !== undefined

/** Whether it signs now or will later. */
export const isSigner = (record: KeyRecord, nowMs: number): boolean =>
  (record.status ?? 'active') === 'active' && !hasEnded(record, nowMs) && canSign(record)

const materials = new WeakMap<KeyRecord, KeyMaterial>()

/** A record's key, parsed. It is cached, because each new key is compared with all the others. */
function materialOf(record: KeyRecord): KeyMaterial {
  if (!materials.has(record))
    materials.set(record, record.alg === 'HS256' ? readSecret(record.secret) : readPublicKey(record))
  return materials.get(record)!
}

/** A CryptoKey hides its bytes, so it equals only itself. */
export function isSameKey(left: KeyRecord, right: KeyRecord): boolean {
  const [one, other] = [materialOf(left), materialOf(right)]
  return isCryptoKey(one) || isCryptoKey(other) ? one === other : equalBytes(one, other)
}

/** Gives a frozen copy, or throws. */
export function checkedRecord(record: KeyRecord, importer: KeyImporter): KeyRecord {
  if (!isRecord(record)) throw invalidArgument('A key must be an object with a sender, a keyId and an alg')
  checkRecordNames(record)
  requireKeyName(record.sender, record.keyId)
  importer.verifier(record)
  if (record.alg !== 'HS256' && record.privateKey !== undefined)
    importer.signer({ alg: record.alg, privateKey: record.privateKey } as SigningMaterial)
  if (!STATUSES.includes(record.status))
    throw invalidArgument("status must be 'active', 'verify-only' or 'revoked'")
  for (const name of ['notBeforeMs', 'notAfterMs', 'signFromMs'] as const)
    if (record[name] !== undefined) requireInteger(name, record[name], { min: 0, unit: 'milliseconds' })
  if (hasEnded(record, record.notBeforeMs ?? 0))
    throw invalidArgument('notAfterMs must be later than notBeforeMs')
  return Object.freeze({ ...record })
}
