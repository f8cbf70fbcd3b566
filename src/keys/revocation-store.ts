import { holdsAsymmetricKey } from '../crypto/foreign-keys.js'
import type { VerificationMaterial } from '../crypto/keys.js'
import { type MaybePromise, andThen } from '../internal/maybe-promise.js'
import { optionChecker } from '../internal/option-names.js'
import {
  type Clock,
  checkedClock,
  invalidArgument,
  isRecord,
  requireId,
  requireInteger,
} from '../internal/options.js'
import { ReadCache } from '../internal/read-cache.js'
import { encodeUtf8 } from '../internal/utf8.js'
import { fingerprintKey } from './fingerprint.js'
import { requireKeyName } from './key-index.js'

/** The record that one of a sender's keys is revoked. */
export interface Revocation {
  /** Empty if only the key was given. */
  readonly keyId: string
  /** Of the key itself, or empty if only its label was given. */
  readonly fingerprint: string
  /** The first instant at which it no longer holds. */
  readonly untilMs: number
}

/** What a revocation store's `revoke` takes. */
export interface RevokeOptions {
  /** When the revocation ends, in Unix milliseconds. Default: never. A revocation can be lengthened, never shortened. */
  untilMs?: number
  /** The key itself. With it, the revocation no longer depends on what a resolver gives for the `keyId`. */
  key?: VerificationMaterial
}

/** Remembers which keys are revoked. Receivers consult it through `withRevocationCheck`. */
export interface RevocationStore {
  /** Takes a `keyId` or the key itself. A key that is listed without a `keyId` can be revoked only as itself. */
  revoke(sender: string, keyOrId: string | VerificationMaterial, options?: RevokeOptions): Promise<void>
  /** Goes by the label alone. Receivers use `withRevocationCheck`, which goes by the key. */
  isRevoked(sender: string, keyId: string, nowMs?: number): Promise<boolean>
  /** A sender's revocations that hold now. While they are cached it gives the same array, and at once. */
  list(sender: string, nowMs?: number): MaybePromise<readonly Revocation[]>
}

export interface RevocationCacheOptions {
  /** How long a read is reused, and so how long other nodes may go on accepting a revoked key. Default 5 seconds. */
  cacheMs?: number
  /** The clock, in Unix milliseconds. Default `Date.now`. */
  now?: Clock
}

/** Where revocations are kept. */
export interface RevocationBackend<Read = Promise<readonly Revocation[]>> {
  read(sender: string): Read
  /** Of two with the same `keyId` and `fingerprint`, keeps the longer. */
  write(sender: string, revocation: Revocation): MaybePromise<void>
}

const checkRevokeOptions = /* @__PURE__ */ optionChecker<RevokeOptions>({
  untilMs: ['expiresAt', 'expiresAtMs', 'ttlMs'],
  key: ['publicKey', 'secret', 'material'],
})

const checkMemoryStoreOptions = /* @__PURE__ */ optionChecker<{ now?: Clock }>({ now: ['clock'] })

const FOREVER = Number.MAX_SAFE_INTEGER
const NONE: readonly Revocation[] = []

/** A stretch of time in which no revocation lapses. */
interface Period {
  fromMs: number
  untilMs: number
  holding: readonly Revocation[]
}

function periodAt(all: readonly Revocation[], fromMs: number): Period {
  const holding = all.filter(({ untilMs }) => fromMs < untilMs)
  return {
    fromMs,
    untilMs: holding.reduce((soonest, { untilMs }) => Math.min(soonest, untilMs), Infinity),
    holding,
  }
}

function createStore(
  backend: RevocationBackend<MaybePromise<readonly Revocation[]>>,
  now: Clock,
): RevocationStore {
  const periods = new WeakMap<readonly Revocation[], Period>()

  function withoutLapsed(all: readonly Revocation[], nowMs?: number): readonly Revocation[] {
    if (all.length === 0) return all
    const atMs = nowMs ?? now()
    let period = periods.get(all)
    if (!period || atMs < period.fromMs || atMs >= period.untilMs)
      periods.set(all, (period = periodAt(all, atMs)))
    return period.holding
  }

  const list: RevocationStore['list'] = (sender, nowMs) =>
    andThen(backend.read(sender), (all) => withoutLapsed(all, nowMs))

  return {
    list,
    async isRevoked(sender, keyId, nowMs = now()) {
      requireInteger('nowMs', nowMs, { min: 0, unit: 'milliseconds' })
      return (await list(sender, nowMs)).some((revocation) => revocation.keyId === keyId)
    },
    async revoke(sender, keyOrId, options = {}) {
      const [keyId, givenKey] = isRecord(keyOrId) ? ['', keyOrId] : [keyOrId]
      if (givenKey) requireId("A key's sender", sender)
      else requireKeyName(sender, keyId)
      // Passed over, a bare time would revoke for good, and a bare key would revoke only the label.
      if (!isRecord(options as unknown) || options instanceof Date || 'alg' in options)
        throw invalidArgument('The third argument of revoke must be options: { untilMs, key }')
      checkRevokeOptions(options)
      if (givenKey && options.key) throw invalidArgument('revoke takes one key: leave out the option key')
      const { untilMs = FOREVER, key = givenKey } = options
      // As a label it would match nothing, and a private key would be written to the store.
      if (key === undefined && holdsAsymmetricKey(encodeUtf8(keyId)))
        throw invalidArgument('revoke takes text for a keyId: give the key itself as { alg, publicKey }')
      const lateMs = now() - requireInteger('untilMs', untilMs, { unit: 'milliseconds' })
      if (lateMs >= 0)
        throw invalidArgument(
          `untilMs passed ${lateMs} ms ago, so nothing would be revoked: give Unix milliseconds`,
        )
      const fingerprint = key === undefined ? '' : await fingerprintKey(key)
      await backend.write(sender, { keyId, fingerprint, untilMs })
    },
  }
}

/** Puts a cache before a shared backend. A read that fails rejects, whatever was cached before. */
export function createSharedRevocationStore(
  backend: RevocationBackend,
  options: RevocationCacheOptions,
  timeoutMs: number,
): RevocationStore {
  const { cacheMs = 5000 } = options
  const now = checkedClock(options.now)
  const cache = new ReadCache({
    what: 'The revocation store',
    read: backend.read,
    cacheMs,
    failureMs: 0,
    timeoutMs,
    now,
  })
  async function write(sender: string, revocation: Revocation): Promise<void> {
    try {
      await backend.write(sender, revocation)
    } finally {
      cache.forget(sender)
    }
  }
  return createStore({ read: (sender) => cache.get(sender), write }, now)
}

/** Makes a revocation store in memory. It serves one process, and forgets on restart. */
export function createMemoryRevocationStore(options: { now?: Clock } = {}): RevocationStore {
  checkMemoryStoreOptions(options)
  const bySender = new Map<string, readonly Revocation[]>()
  const read = (sender: string): readonly Revocation[] => bySender.get(sender) ?? NONE
  function write(sender: string, added: Revocation): void {
    const same = read(sender).find(
      ({ keyId, fingerprint }) => keyId === added.keyId && fingerprint === added.fingerprint,
    )
    if (same && same.untilMs >= added.untilMs) return
    bySender.set(sender, [...read(sender).filter((revocation) => revocation !== same), added])
  }
  return createStore({ read, write }, checkedClock(options.now))
}
