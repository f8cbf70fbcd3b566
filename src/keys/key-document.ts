// 7h3's /.well-known/7h3-keys.
import { isSoundPublicKey } from '../crypto/ed25519.js'
import { readEd25519Key } from '../crypto/key-formats.js'
import { PROTOCOL_VERSION } from '../envelope/create.js'
import { SealwireError } from '../errors.js'
import { encodeBase64Url } from '../internal/base64.js'
import { parseJson } from '../internal/json.js'
import { invalidArgument, isRecord } from '../internal/options.js'
import { encodeUtf8 } from '../internal/utf8.js'
import { spellPublicKey } from './fingerprint.js'
import { type KeyRecord, hasEnded, isRetired, isSigner, signsFrom } from './key-record.js'
import type { Keyring } from './keyring.js'

/** The path at which a host publishes its key document. */
export const WELL_KNOWN_KEYS_PATH = '/.well-known/7h3-keys'
export const MAX_DOCUMENT_BYTES = 262_144

/** One public key in a key document. Times are Unix milliseconds. */
export interface PublishedKey {
  /** The sender. */
  id: string
  /** Sealwire's addition, which lets two keys of one sender be live at once. */
  keyId?: string
  algorithm: string
  publicKey: string
  created: number
  expires?: number
  revoked?: boolean
  revokedAt?: number
  /** Sealwire's addition. 7h3 marks every ended key as `revoked`; this says that it only reached `expires`. */
  retired?: boolean
}

/** The list of public keys that a host publishes at `WELL_KNOWN_KEYS_PATH`. */
export interface KeyDocument {
  version: typeof PROTOCOL_VERSION
  updated: number
  keys: PublishedKey[]
}

export function invalidDocument(reason: string): SealwireError {
  return new SealwireError('invalid_key_document', `The key document ${reason}`)
}

const isOptional = (value: unknown, type: string): boolean => value === undefined || typeof value === type

const isPublishedKey = (key: unknown): key is PublishedKey =>
  isRecord(key) &&
  [key.id, key.algorithm, key.publicKey].every((text) => typeof text === 'string') &&
  typeof key.created === 'number' &&
  isOptional(key.keyId, 'string') &&
  isOptional(key.expires, 'number') &&
  isOptional(key.revoked, 'boolean') &&
  isOptional(key.revokedAt, 'number') &&
  isOptional(key.retired, 'boolean')

/** The same text for one Ed25519 key in any spelling, or `undefined` for anything else. */
export function identityOf(publicKey: unknown): string | undefined {
  try {
    const point = readEd25519Key(publicKey, 'public') as Uint8Array
    return isSoundPublicKey(point) ? encodeBase64Url(point) : undefined
  } catch {
    return undefined
  }
}

/** A sender and the part before its `@` can name the same party. */
const isSameParty = (one: string, other: string): boolean =>
  one === other || one.startsWith(`${other}@`) || other.startsWith(`${one}@`)

/**
 * Marks the keys that an entry we cannot use may have been meant to revoke. It names them by its key, or else by its
 * `keyId`, or else by its sender.
 */
function applyRevocations(keys: PublishedKey[], entries: unknown[]): PublishedKey[] {
  const publicKeys = new Set<unknown>()
  const labels: { id: unknown; keyId: unknown }[] = []
  for (const entry of entries) {
    if (!isRecord(entry) || !(entry.revoked || entry.revokedAt)) continue
    const { id, keyId, publicKey, algorithm } = entry
    const identity = identityOf(publicKey)
    const isOtherAlgorithm = typeof algorithm === 'string' && !/^(ed25519|eddsa)$/i.test(algorithm)
    if (identity && isPublishedKey(entry)) continue
    if (!isPublishedKey(entry) || entry.revoked) publicKeys.add(identity ?? publicKey)
    if (!identity && !isOtherAlgorithm && (keyId != null || publicKey == null)) labels.push({ id, keyId })
  }
  if (publicKeys.size === 0) return keys
  const isNamed = (key: PublishedKey): boolean =>
    publicKeys.has(identityOf(key.publicKey) ?? '') ||
    labels.some(({ id, keyId }) => {
      const isOwner = typeof id === 'string' && isSameParty(id, key.id)
      if (keyId == null) return isOwner
      return (
        (typeof keyId === 'number' ? String(keyId) : keyId) === key.keyId &&
        (isOwner || typeof id !== 'string')
      )
    })
  return keys.map((key) => (isNamed(key) ? { ...key, revoked: true, retired: false } : key))
}

/**
 * Reads the text of a key document, or throws `invalid_key_document`. It skips an entry that it cannot read. If that
 * entry looks like a revocation, the keys it names are marked revoked.
 */
export function parseWellKnownKeys(text: string): KeyDocument {
  if (typeof text !== 'string') throw invalidArgument('parseWellKnownKeys takes the text of the document')
  if (text.length > MAX_DOCUMENT_BYTES) throw invalidDocument(`is over ${MAX_DOCUMENT_BYTES} bytes`)
  const document = parseJson(text.trim())
  if (document === undefined) throw invalidDocument('is not JSON')
  if (!isRecord(document) || document.version !== PROTOCOL_VERSION)
    throw invalidDocument(`is not of version ${PROTOCOL_VERSION}`)
  const { updated, keys } = document
  if (typeof updated !== 'number' || !Array.isArray(keys))
    throw invalidDocument('needs a time in updated and a list of keys')
  const readable = keys.filter(isPublishedKey)
  // With no other entry to spare, an error says more than an empty list.
  if (keys.length > 0 && readable.length === 0)
    throw invalidDocument('has no readable entry: a member is missing or mistyped in keys[0]')
  return { version: PROTOCOL_VERSION, updated, keys: applyRevocations(readable, keys) }
}

async function publish(record: KeyRecord & { alg: 'ED25519' }, nowMs: number): Promise<PublishedKey> {
  const { sender: id, keyId, notAfterMs: expires } = record
  const publicKey = await spellPublicKey(record.publicKey)
  const key: PublishedKey = { id, keyId, algorithm: 'Ed25519', publicKey, created: signsFrom(record) }
  if (expires !== undefined) key.expires = expires
  if (isRetired(record, nowMs)) return { ...key, revoked: true, revokedAt: expires, retired: true }
  if (hasEnded(record, nowMs)) return { ...key, revoked: true, revokedAt: expires }
  return record.status === 'revoked' ? { ...key, revoked: true } : key
}

/** Receivers refuse a document that is too large, so the keys that retired first make way. */
function fitToSize(document: KeyDocument): KeyDocument {
  const sizeOf = (value: unknown): number => encodeUtf8(JSON.stringify(value)).length
  let excess = sizeOf(document) - MAX_DOCUMENT_BYTES
  const dropped = new Set<PublishedKey>()
  for (const key of document.keys.filter(({ retired }) => retired).sort((a, b) => a.expires! - b.expires!)) {
    if (excess <= 0) break
    dropped.add(key)
    excess -= sizeOf(key)
  }
  return { ...document, keys: document.keys.filter((key) => !dropped.has(key)) }
}

function requireSenders(senders: readonly string[]): void {
  if (Array.isArray(senders) && senders.every((sender) => typeof sender === 'string')) return
  throw invalidArgument("senders must list whose keys to publish, such as ['planner@example.com']")
}

/** Makes a key document with the public halves of these senders' Ed25519 keys. Secrets are never published. */
export async function createWellKnownKeys(
  keyring: Keyring,
  senders: readonly string[],
): Promise<KeyDocument> {
  requireSenders(senders)
  const nowMs = keyring.now()
  // 7h3 takes a sender's first live entry, so the key that signs now leads.
  const rank = (record: KeyRecord): number =>
    signsFrom(record) > nowMs ? 2 : isSigner(record, nowMs) ? 0 : 1
  const records = senders
    .flatMap((sender) => keyring.records(sender).reverse())
    .filter((record) => record.alg === 'ED25519')
    .sort((left, right) => rank(left) - rank(right))
  const keys = await Promise.all(records.map((record) => publish(record, nowMs)))
  return fitToSize({ version: PROTOCOL_VERSION, updated: nowMs, keys })
}

/**
 * Makes a fetch handler that publishes these senders' public keys at `WELL_KNOWN_KEYS_PATH`. It reads the keyring for
 * each request, and answers 404 on other paths.
 */
export function serveWellKnownKeys(
  keyring: Keyring,
  senders: readonly string[],
): (request: Request) => Promise<Response> {
  if (typeof keyring?.records !== 'function') throw invalidArgument('keyring must come from createKeyring()')
  requireSenders(senders)
  return async ({ url, method }) => {
    if (new URL(url).pathname !== WELL_KNOWN_KEYS_PATH) return new Response(null, { status: 404 })
    if (method !== 'GET' && method !== 'HEAD')
      return new Response(null, { status: 405, headers: { allow: 'GET, HEAD' } })
    const body = method === 'GET' ? JSON.stringify(await createWellKnownKeys(keyring, senders)) : null
    // No caching, or a revoked key would stay trusted for as long as a proxy kept the old document.
    return new Response(body, {
      headers: { 'content-type': 'application/json', 'cache-control': 'no-cache' },
    })
  }
}
