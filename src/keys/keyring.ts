import { HttpKeyImporter } from '../crypto/http-keys.js'
import { generateKeyPair, requireMatchingHalves } from '../crypto/keys.js'
import { webCrypto } from '../crypto/web-crypto.js'
import { DEFAULT_MAX_CLOCK_SKEW_MS } from '../envelope/validate.js'
import { SealwireError } from '../errors.js'
import { MAX_TTL_MS } from '../internal/limits.js'
import { optionChecker } from '../internal/option-names.js'
import { type Clock, checkedClock, invalidArgument, requireInteger } from '../internal/options.js'
import { randomHex } from '../internal/random.js'
import { KeyIndex } from './key-index.js'
import { type OwnersOf, indexOwners, withOwners } from './key-owners.js'
import {
  type KeyRecord,
  type KeyringMaterial,
  canSign,
  checkedRecord,
  hasEnded,
  isJobDate,
  isRetired,
  isSameKey,
  isSigner,
  signsFrom,
  verifiesAt,
} from './key-record.js'
import type { KeyResolver, SignatureLabel, SigningKey, SigningKeySource } from './types.js'

/** What a keyring's `rotate` takes. */
export interface RotateOptions {
  /** The next key. Default: a new Ed25519 pair. */
  key?: KeyringMaterial & { keyId?: string }
  /** How long receivers get to learn the new key before it signs. Default two minutes. */
  leadMs?: number
  /** How long the old key verifies after it stops signing. Default: the longest that any message lives. */
  overlapMs?: number
  /** Do nothing unless the newest key has signed for this long. */
  maxAgeMs?: number
}

/** A set of keys that can be rotated and revoked while senders and receivers use it. */
export interface Keyring extends SigningKeySource {
  /** For a receiver's `keys`. */
  readonly resolve: KeyResolver
  readonly now: Clock
  /** The active key that most recently began to sign. Throws `no_signing_key` if there is none. */
  signingKey(sender: string, nowMs?: number): SigningKey
  add(record: KeyRecord): void
  /**
   * Swaps every key for these in one step, or throws and changes nothing. A key that is revoked here stays revoked,
   * so that an older list cannot bring it back.
   */
  replace(records: readonly KeyRecord[]): void
  /** Stops a key from signing and verifying, in this keyring. Throws if it holds no such key. */
  revoke(sender: string, keyId: string): void
  /** Adds the sender's next key and sets an end to the present ones. Gives the newest key. */
  rotate(sender: string, options?: RotateOptions): Promise<KeyRecord>
  /** Every key, or one sender's, private halves included. `createKeyring` takes them back. */
  records(sender?: string): KeyRecord[]
}

const DEFAULT_LEAD_MS = 120_000
const DEFAULT_OVERLAP_MS = MAX_TTL_MS + 2 * DEFAULT_MAX_CLOCK_SKEW_MS
const MAX_KEYS_PER_SENDER = 1000
const DURATION = { min: 0, max: 2 ** 45, unit: 'milliseconds' }

const checkKeyringOptions = /* @__PURE__ */ optionChecker<{ now?: Clock }>({ now: ['clock', 'nowFn'] })

const checkRotateOptions = /* @__PURE__ */ optionChecker<RotateOptions>({
  key: ['newKey', 'material', 'secret', 'privateKey'],
  leadMs: ['leadTimeMs', 'delayMs'],
  overlapMs: ['graceMs', 'gracePeriodMs'],
  maxAgeMs: ['intervalMs', 'rotateAfterMs'],
})

const asRevoked = (record: KeyRecord): KeyRecord => Object.freeze({ ...record, status: 'revoked' })

/** An ended key only verifies. Its private half could still sign a backdated job, so it is not kept. */
function withoutPrivateHalf(record: KeyRecord): KeyRecord {
  const copy = { ...record }
  if (copy.alg !== 'HS256') delete copy.privateKey
  return Object.freeze(copy)
}

class MemoryKeyring implements Keyring {
  readonly now: Clock
  readonly #importer = new HttpKeyImporter(webCrypto)
  /** Each list has the latest signer first. */
  #bySender = new KeyIndex<KeyRecord>()
  /** Outlives `replace`, so that a list without the key cannot clear the way for one that has it. */
  readonly #everRevoked = new KeyIndex<KeyRecord>()
  /** Made when it is first needed after a change. */
  #ownersOf: OwnersOf | undefined

  constructor(now: Clock) {
    this.now = now
  }

  readonly resolve: KeyResolver = withOwners(
    (signature, sender, signedAtMs) => this.#find(signature, sender, signedAtMs),
    (keyId) => (this.#ownersOf ??= indexOwners(this.records()))(keyId),
  )

  #find(signature: SignatureLabel, sender: string, signedAtMs: number | undefined): KeyRecord | undefined {
    const record = this.#bySender.find(sender, signature)
    if (!record) return undefined
    const nowMs = this.now()
    const verifies =
      verifiesAt(record, nowMs) || (isJobDate(signedAtMs, nowMs) && verifiesAt(record, signedAtMs))
    return verifies ? record : undefined
  }

  signingKey(sender: string, nowMs = this.now()): SigningKey {
    const record = this.#bySender
      .get(sender)
      ?.find((known) => isSigner(known, nowMs) && verifiesAt(known, nowMs) && signsFrom(known) <= nowMs)
    if (record) return record as SigningKey
    throw new SealwireError(
      'no_signing_key',
      `The keyring has no active, private key for this sender that is valid at ${nowMs} (Unix milliseconds): add one, or call rotate()`,
    )
  }

  add(record: KeyRecord): void {
    const added = checkedRecord(record, this.#importer)
    this.#insert(added, this.records(added.sender))
  }

  replace(records: readonly KeyRecord[]): void {
    if (!Array.isArray(records)) throw invalidArgument('replace takes a list of keys')
    const next = new MemoryKeyring(this.now)
    for (const record of [...this.#bySender.values()].flat())
      if (record.status === 'revoked' && !this.#wasRevoked(record))
        this.#everRevoked.add(record.sender, record)
    for (const record of records as readonly KeyRecord[]) {
      const added = checkedRecord(record, this.#importer)
      next.#insert(this.#wasRevoked(added) ? asRevoked(added) : added, next.records(added.sender))
    }
    this.#bySender = next.#bySender
    this.#ownersOf = undefined
  }

  #wasRevoked(record: KeyRecord): boolean {
    return !!this.#everRevoked
      .get(record.sender)
      ?.some((known) => known.alg === record.alg && isSameKey(known, record))
  }

  /** The sender's records that never sign, because their halves do not match. */
  async #mismatched(sender: string): Promise<KeyRecord[]> {
    const found: KeyRecord[] = []
    for (const record of this.records(sender)) {
      if (canSign(record)) await requireMatchingHalves(record, this.#importer).catch(() => found.push(record))
    }
    return found
  }

  revoke(sender: string, keyId: string): void {
    const records = this.records(sender)
    if (!records.some((record) => record.keyId === keyId))
      throw invalidArgument('The keyring has no key with that sender and keyId')
    this.#bySender.set(
      sender,
      records.map((record) => (record.keyId === keyId ? asRevoked(record) : record)),
    )
  }

  async rotate(sender: string, options: RotateOptions = {}): Promise<KeyRecord> {
    checkRotateOptions(options)
    const leadMs = requireInteger('leadMs', options.leadMs ?? DEFAULT_LEAD_MS, DURATION)
    const overlapMs = requireInteger('overlapMs', options.overlapMs ?? DEFAULT_OVERLAP_MS, DURATION)
    const { maxAgeMs } = options
    if (maxAgeMs !== undefined) requireInteger('maxAgeMs', maxAgeMs, { ...DURATION, min: 1 })
    // Await before reading the keyring. Otherwise two calls at once could both decide that a rotation is due.
    const key = options.key ?? { alg: 'ED25519', ...(await generateKeyPair()) }
    if (canSign(key)) await requireMatchingHalves(key, this.#importer)
    const mismatched = await this.#mismatched(sender)

    const nowMs = this.now()
    const kept = this.records(sender).filter(
      (record) => record.status === 'revoked' || !hasEnded(record, nowMs),
    )
    const signers = kept.filter((record) => isSigner(record, nowMs))
    const working = signers.filter((record) => !mismatched.includes(record))
    const newest = working.at(-1)
    if (newest && maxAgeMs !== undefined && nowMs - signsFrom(newest) < maxAgeMs) return newest
    if (newest?.alg === 'HS256' && !options.key)
      throw invalidArgument(
        'Receivers cannot fetch a secret: share the next one with them, and pass it as key',
      )
    // Peers that verify only P-256 would refuse the default, a new Ed25519 pair.
    if (newest?.alg === 'ES256' && !options.key)
      throw invalidArgument('After an ES256 key, make the next one yourself and pass it as key')

    // No gap: if the present keys end within the lead, or there are none, the new one starts that much sooner.
    const coveredUntilMs = Math.max(
      nowMs,
      ...working
        .filter((record) => signsFrom(record) <= nowMs)
        .map(({ notAfterMs }) => notAfterMs ?? Infinity),
    )
    const signFromMs = Math.min(nowMs + leadMs, coveredUntilMs)
    const keyId = options.key?.keyId ?? `key-${nowMs}-${randomHex(4)}`
    const added = checkedRecord({ ...key, sender, keyId, signFromMs }, this.#importer)
    if (!isSigner(added, nowMs)) throw invalidArgument('key must be able to sign: give its privateKey too')
    // Sets an end to the keys that the new one replaces. A key that starts to sign after the new one is left alone.
    const retire = (record: KeyRecord): KeyRecord =>
      signers.includes(record) && signsFrom(record) <= signFromMs
        ? Object.freeze({
            ...record,
            notAfterMs: Math.min(record.notAfterMs ?? Infinity, signFromMs + overlapMs),
          })
        : record
    // Ended keys stay for delayed jobs, but never block a rotation: not by their number, their keyId or their key.
    const retired = this.records(sender).filter(
      (record) =>
        isRetired(record, nowMs) &&
        (record.alg !== added.alg || (record.keyId !== keyId && !isSameKey(record, added))),
    )
    const excess = Math.max(0, retired.length + kept.length + 1 - MAX_KEYS_PER_SENDER)
    this.#insert(added, [...retired.slice(excess).map(withoutPrivateHalf), ...kept.map(retire)])
    return added
  }

  records(sender?: string): KeyRecord[] {
    const lists = sender === undefined ? [...this.#bySender.values()] : [this.#bySender.get(sender) ?? []]
    return lists.flatMap((list) => list.toReversed())
  }

  #insert(added: KeyRecord, others: KeyRecord[]): void {
    if (others.length >= MAX_KEYS_PER_SENDER)
      throw invalidArgument(`A sender may have at most ${MAX_KEYS_PER_SENDER} keys`)
    for (const other of others) {
      if (other.alg !== added.alg) continue
      if (other.keyId === added.keyId)
        throw invalidArgument('The keyring already has that sender, keyId and alg')
      // The keyId on the wire is not signed. If one key had two, a peer could use the second after the first was
      // revoked or had ended.
      if (isSameKey(other, added))
        throw invalidArgument('The keyring already has that key under another keyId')
    }
    const oldestFirst = [...others, added].sort((left, right) => signsFrom(left) - signsFrom(right))
    this.#bySender.set(added.sender, oldestFirst.reverse())
    this.#ownersOf = undefined
  }
}

/**
 * Makes a keyring, which holds keys with the times when they are valid. Pass it as a sender's `key`, and its
 * `resolve` as a receiver's `keys`.
 *
 * @example
 * ```ts
 * import { createSender } from 'sealwire'
 * import { createKeyring } from 'sealwire/keys'
 *
 * const keyring = createKeyring()
 * await keyring.rotate('planner') // makes the first key; call it again for the next
 * const sender = createSender({ id: 'planner', key: keyring })
 * ```
 */
export function createKeyring(records: readonly KeyRecord[] = [], options: { now?: Clock } = {}): Keyring {
  if (!Array.isArray(records)) throw invalidArgument('createKeyring takes a list of keys')
  checkKeyringOptions(options)
  const keyring = new MemoryKeyring(checkedClock(options.now))
  for (const record of records as readonly KeyRecord[]) keyring.add(record)
  return keyring
}
