import { SealwireError } from '../errors.js'
import { requireTimeout, withDeadline } from '../internal/deadline.js'
import { optionChecker } from '../internal/option-names.js'
import { type Clock, checkedClock, invalidArgument, optionalFunction } from '../internal/options.js'
import { ReadCache } from '../internal/read-cache.js'
import { readAtMost } from '../internal/read-stream.js'
import { decodeUtf8 } from '../internal/utf8.js'
import {
  type KeyDocument,
  MAX_DOCUMENT_BYTES,
  type PublishedKey,
  WELL_KNOWN_KEYS_PATH,
  identityOf,
  invalidDocument,
  parseWellKnownKeys,
} from './key-document.js'
import { KeyIndex } from './key-index.js'
import { isJobDate } from './key-record.js'
import type { KeyResolver } from './types.js'

/** How a host's key document is fetched. */
export interface FetchKeysOptions {
  /** How long the whole exchange may take, body included. Default 5 seconds. */
  timeoutMs?: number
  /** Sends the request. Default: the global `fetch`. */
  fetch?: (url: string, init: RequestInit) => Promise<Response>
}

/** What `createWellKnownResolver` takes. */
export interface WellKnownResolverOptions extends FetchKeysOptions {
  /**
   * The only hosts that are ever asked, such as `example.com`. Each is trusted for the keys of every sender in its
   * domain.
   */
  hosts: readonly string[]
  /** How long a document is reused. Default one minute. */
  cacheMs?: number
  /** The clock, in Unix milliseconds. Default `Date.now`. */
  now?: Clock
}

const checkFetchOptions = /* @__PURE__ */ optionChecker<FetchKeysOptions>({
  timeoutMs: [],
  fetch: ['fetchImpl'],
})

const checkResolverOptions = /* @__PURE__ */ optionChecker<WellKnownResolverOptions>({
  hosts: ['domains', 'allowedHosts', 'trustedHosts'],
  cacheMs: ['cacheTtlMs', 'ttlMs', 'maxAgeMs'],
  timeoutMs: [],
  fetch: ['fetchImpl'],
  now: ['clock'],
})

const DEFAULT_TIMEOUT_MS = 5000
/** An unknown key or a failure causes a new fetch at most this often. */
const REFETCH_MS = 5000

function requireHost(host: string): void {
  if (
    typeof host === 'string' &&
    URL.canParse(`https://${host}`) &&
    new URL(`https://${host}`).host === host &&
    !host.includes('*')
  )
    return
  throw invalidArgument(
    "A host must be a bare name in lower case, such as 'example.com': no scheme, path or wildcard",
  )
}

async function download(
  host: string,
  send: NonNullable<FetchKeysOptions['fetch']>,
  signal: AbortSignal,
): Promise<string> {
  const response = await send(`https://${host}${WELL_KNOWN_KEYS_PATH}`, { redirect: 'manual', signal })
  if (response.status !== 200)
    throw invalidDocument(
      `of ${host} came with status ${response.status}: only 200 is taken, and no redirect is followed`,
    )
  const bytes = await readAtMost(response.body, MAX_DOCUMENT_BYTES)
  if (!bytes) throw invalidDocument(`of ${host} is over ${MAX_DOCUMENT_BYTES} bytes`)
  const text = decodeUtf8(bytes)
  if (text === undefined) throw invalidDocument(`of ${host} is not UTF-8`)
  return text
}

/** Fetches a host's key document over HTTPS. Never pass it a host that a peer chose. */
export async function fetchWellKnownKeys(host: string, options: FetchKeysOptions = {}): Promise<KeyDocument> {
  checkFetchOptions(options)
  requireHost(host)
  const timeoutMs = requireTimeout(options.timeoutMs ?? DEFAULT_TIMEOUT_MS)
  const exchange = new AbortController()
  try {
    const text = download(host, options.fetch ?? fetch, exchange.signal)
    return parseWellKnownKeys(await withDeadline(text, timeoutMs, `Fetching the keys of ${host}`))
  } catch (cause) {
    if (cause instanceof SealwireError) throw cause
    throw new SealwireError('key_lookup_failed', `The keys of ${host} could not be fetched`, { cause })
  } finally {
    exchange.abort()
  }
}

type DiscoveredKey = PublishedKey & { alg: 'ED25519' }

/** Leaves out unreadable and revoked keys. A key that is revoked under one label or spelling is revoked under all. */
function indexKeys(
  keys: PublishedKey[],
  isRevoked: (key: PublishedKey) => boolean | undefined,
): KeyIndex<DiscoveredKey> {
  const revoked = new Set(keys.filter(isRevoked).map((key) => identityOf(key.publicKey)))
  const index = new KeyIndex<DiscoveredKey>()
  for (const key of keys) {
    const identity = key.algorithm === 'Ed25519' && identityOf(key.publicKey)
    if (identity && !revoked.has(identity)) index.add(key.id, { ...key, alg: 'ED25519' })
  }
  return index
}

interface DocumentIndex {
  current: KeyIndex<DiscoveredKey>
  /** For delayed jobs. */
  withRetired: KeyIndex<DiscoveredKey>
}

const isOnlyRetired = ({ retired, expires, revokedAt }: PublishedKey): boolean =>
  retired === true && expires !== undefined && revokedAt === expires

const indexDocument = ({ keys }: KeyDocument): DocumentIndex => ({
  current: indexKeys(keys, (key) => key.revoked),
  withRetired: indexKeys(keys, (key) => key.revoked && !isOnlyRetired(key)),
})

/**
 * Makes a receiver's `keys` that fetches each sender's Ed25519 keys from its host. As in 7h3, the host is what
 * follows `@` in the sender, or else its last two labels. A sender of any host that is not listed is unknown, and
 * causes no request.
 *
 * @example
 * ```ts
 * import { createReceiver } from 'sealwire'
 * import { createWellKnownResolver } from 'sealwire/keys'
 *
 * const keys = createWellKnownResolver({ hosts: ['example.com'] })
 * const receiver = createReceiver({ id: 'worker', keys, replayCache })
 * ```
 */
export function createWellKnownResolver(options: WellKnownResolverOptions): KeyResolver {
  checkResolverOptions(options)
  if (!Array.isArray(options?.hosts) || options.hosts.length === 0)
    throw invalidArgument("hosts must list the hosts to trust, such as ['example.com']")
  const hosts = new Set<string>(options.hosts)
  hosts.forEach(requireHost)
  optionalFunction('fetch', options.fetch)
  const now = checkedClock(options.now)
  const documents = new ReadCache({
    what: 'Fetching keys',
    read: async (host) => indexDocument(await fetchWellKnownKeys(host, options)),
    cacheMs: options.cacheMs ?? 60_000,
    failureMs: REFETCH_MS,
    timeoutMs: requireTimeout(options.timeoutMs ?? DEFAULT_TIMEOUT_MS),
    now,
  })

  return async (signature, sender, signedAtMs) => {
    const at = sender.lastIndexOf('@')
    const host = at >= 0 ? sender.slice(at + 1) : sender.split('.').slice(-2).join('.')
    if (signature.alg !== 'ED25519' || !hosts.has(host)) return undefined

    function findIn(
      index: KeyIndex<DiscoveredKey>,
      isUsable: (key: DiscoveredKey) => boolean,
    ): DiscoveredKey | undefined {
      // A document may list `planner@example.com` as just `planner`.
      const id = at >= 0 && !index.has(sender) ? sender.slice(0, at) : sender
      return index.serving(id, signature).find(isUsable)
    }
    function find({
      current,
      withRetired,
    }: DocumentIndex): { alg: 'ED25519'; publicKey: string } | undefined {
      const nowMs = now()
      const earlier = isJobDate(signedAtMs, nowMs)
        ? findIn(
            withRetired,
            // Entries without a keyId are told apart by their dates alone.
            ({ keyId, created, expires = Infinity }) =>
              signedAtMs < expires && (keyId !== undefined || created <= signedAtMs),
          )
        : undefined
      const key = earlier ?? findIn(current, ({ expires = Infinity }) => nowMs < expires)
      return key && { alg: key.alg, publicKey: key.publicKey }
    }
    // An unknown key may be newer than the cached document, so look again in a recent one.
    return find(await documents.get(host)) ?? find(await documents.get(host, REFETCH_MS))
  }
}
