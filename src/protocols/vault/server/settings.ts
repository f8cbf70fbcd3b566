import type { CryptoProvider } from '../../../crypto/provider.js'
import { requireProvider } from '../../../crypto/web-crypto.js'
import type { MaybePromise } from '../../../internal/maybe-promise.js'
import { optionChecker } from '../../../internal/option-names.js'
import {
  type Clock,
  checkedClock,
  invalidArgument,
  optionalFunction,
  requireInteger,
} from '../../../internal/options.js'
import { parseShape } from '../parse.js'
import { MAX_MEMBERS, MAX_PAYLOAD_BYTES, memberId } from '../shapes.js'
import { type LoginStore, loginStoreOn } from './login-store.js'
import type { VaultStorage } from './storage.js'

const DAY_MS = 86_400_000

/** Each limit's default, and the most that it may be set to. */
const LIMITS = {
  maxPayloadBytes: [4 * 1024 * 1024, MAX_PAYLOAD_BYTES],
  maxMembers: [256, MAX_MEMBERS],
  maxRepos: [20_000],
  maxReposPerCreator: [1000],
  maxNonces: [50_000],
  maxTokens: [200_000],
  maxLoginsPerMinute: [300],
  maxCreationsPerMinute: [60],
  nonceTtlMs: [60_000, 120_000],
  tokenTtlMs: [900_000, DAY_MS],
  bodyTimeoutMs: [30_000, DAY_MS],
} satisfies Record<string, [number, number?]>

/**
 * A vault server's limits on sizes, counts, rates and times. docs/reference/vault.md gives their defaults.
 *
 * @interface
 */
export type VaultLimits = Record<keyof typeof LIMITS, number>

/** What `createVaultServer` takes. */
export interface VaultServerOptions<Env = unknown> extends Partial<VaultLimits> {
  /** `createSqliteVaultStorage(path)` from `sealwire/node`, or your own. */
  storage: VaultStorage
  /** Who may create repositories. By default anyone may, since anyone can make a key. */
  mayCreate?: (memberId: string) => MaybePromise<boolean>
  /** Identifies the caller, for the per-minute limits. Without it, those limits do not apply. */
  clientAddress?: (request: Request, env: Env) => string
  /** Told of each failure that became a 500, and when a login could not be stored. Default `console.error`. */
  onError?: (error: unknown) => void
  /** The provider of the cryptography. Default: WebCrypto. */
  crypto?: CryptoProvider
  /** The clock, in Unix milliseconds. Default `Date.now`. */
  now?: Clock
}

const checkServerOptions = /* @__PURE__ */ optionChecker<VaultServerOptions>({
  storage: ['store', 'database', 'db'],
  mayCreate: ['canCreate', 'allowCreate', 'creators'],
  clientAddress: ['clientIp', 'getClientAddress'],
  onError: ['errorHandler'],
  crypto: ['provider', 'cryptoProvider'],
  now: ['clock'],
  maxPayloadBytes: ['maxBytes', 'maxBodyBytes'],
  maxMembers: [],
  maxRepos: ['maxRepositories'],
  maxReposPerCreator: ['maxReposPerMember', 'maxReposPerUser'],
  maxNonces: ['maxChallenges'],
  maxTokens: [],
  maxLoginsPerMinute: ['maxLogins', 'loginsPerMinute'],
  maxCreationsPerMinute: ['maxCreations', 'creationsPerMinute'],
  nonceTtlMs: ['challengeTtlMs'],
  tokenTtlMs: ['sessionTtlMs'],
  bodyTimeoutMs: ['timeout', 'timeoutMs'],
})

export interface Settings extends VaultLimits {
  storage: VaultStorage
  logins: LoginStore
  onError: (error: unknown) => void
  mayCreate: (memberId: string) => MaybePromise<boolean>
  crypto: CryptoProvider
  now: Clock
}

export function readSettings<Env>(options: VaultServerOptions<Env>): Settings {
  checkServerOptions(options)
  if (typeof options?.storage?.replaceRepo !== 'function')
    throw invalidArgument(
      "storage must be a VaultStorage, such as createSqliteVaultStorage(path) from 'sealwire/node'",
    )
  for (const name of ['mayCreate', 'clientAddress', 'onError'] as const) optionalFunction(name, options[name])
  const limits = Object.entries(LIMITS).map(([name, [fallback, max]]) => {
    const unit = name.endsWith('Ms') ? 'milliseconds' : undefined
    return [name, requireInteger(name, options[name as keyof VaultLimits] ?? fallback, { max, unit })]
  })
  const { storage, onError = console.error } = options
  const now = checkedClock(options.now)
  return {
    ...(Object.fromEntries(limits) as VaultLimits),
    storage,
    logins: loginStoreOn(storage, now, onError),
    onError,
    mayCreate: options.mayCreate ?? (() => true),
    crypto: requireProvider(options.crypto),
    now,
  }
}

/** Checks a member id from a server's own settings, such as a list for `mayCreate`. Its error starts with `name`. */
export function requireMemberId(name: string, id: unknown): string {
  return parseShape(memberId, id, name, 'invalid_argument')
}
