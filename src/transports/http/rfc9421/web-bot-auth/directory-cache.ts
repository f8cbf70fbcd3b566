// `ReadCache` does not fit here: each directory sets its own life, and outlives it while its host is down.
import { SealwireError } from '../../../../errors.js'
import { BoundedMap } from '../../../../internal/bounded-map.js'
import { withDeadline } from '../../../../internal/deadline.js'
import { Fault } from '../../../../internal/fault.js'
import type { Clock, ErrorHook } from '../../../../internal/options.js'
import { type RateLimiter, createRateLimiter } from '../../../../internal/rate-limiter.js'
import { isWithin } from '../../../../internal/read-cache.js'
import type { DirectoryKey } from './directory.js'
import { type FetchSettings, type FetchedDirectory, fetchDirectory } from './fetch-directory.js'

export interface DirectoryCacheOptions extends FetchSettings {
  /** Whether strangers choose the URLs, so that first fetches must be rationed. */
  isOpen: boolean
  now: Clock
  onError: ErrorHook | undefined
}

interface Attempt {
  startedAtMs: number

  done: Promise<void>
  isDone: boolean
}

export const MAX_AGENTS = 1000
/** No directory is fetched more often, whether it failed, lacked a key or forbade caching. */
const REFETCH_MS = 30_000
/** How long after its last fetch a directory serves while its host is down. */
const MAX_STALE_MS = 86_400_000
const NEW_PER_MINUTE = 60
const NEW_PER_HOST_PER_MINUTE = 6

export class DirectoryCache {
  readonly #options: DirectoryCacheOptions
  readonly #directories = new BoundedMap<string, FetchedDirectory & { fetchedAtMs: number }>(MAX_AGENTS)
  /** Kept apart, so that failures cannot push a directory out. */
  readonly #attempts = new BoundedMap<string, Attempt>(2 * MAX_AGENTS)
  readonly #perHost: RateLimiter
  readonly #overall: RateLimiter

  constructor(options: DirectoryCacheOptions) {
    const perMinute = { windowMs: 60_000, now: options.now }
    this.#options = options
    this.#perHost = createRateLimiter({ ...perMinute, limit: NEW_PER_HOST_PER_MINUTE })
    this.#overall = createRateLimiter({ ...perMinute, limit: NEW_PER_MINUTE })
  }

  /** The key with this thumbprint in the directory at `url`, if it is valid now. */
  async find(url: string, thumbprint: string): Promise<DirectoryKey | Fault> {
    const nowMs = this.#options.now()
    const isWanted = (key: DirectoryKey): boolean =>
      key.thumbprint === thumbprint && key.notBeforeMs <= nowMs && nowMs < key.notAfterMs
    const cached = this.#directories.get(url)
    const fresh = cached && isWithin(nowMs - cached.fetchedAtMs, cached.freshMs) && cached.keys.find(isWanted)
    if (fresh) return fresh

    const attempt = await this.#refresh(url, nowMs)
    const directory = this.#directories.get(url)
    const key = directory && nowMs - directory.fetchedAtMs < MAX_STALE_MS && directory.keys.find(isWanted)
    if (key) return key
    // The cause goes only to `onError`: it would tell a stranger about our network.
    return attempt && directory?.fetchedAtMs === attempt.startedAtMs
      ? new Fault('unknown_key', "The agent's directory has no valid key with that thumbprint")
      : new Fault('key_lookup_failed', "The agent's directory could not be fetched: try again")
  }

  /** Waits for a recent attempt, which it starts if there is none and the rate allows. */
  async #refresh(url: string, nowMs: number): Promise<Attempt | undefined> {
    const { timeoutMs } = this.#options
    let attempt = this.#attempts.get(url)
    if (!attempt || !isWithin(nowMs - attempt.startedAtMs, REFETCH_MS)) {
      if (!this.#mayFetch(url)) return undefined
      attempt = this.#start(url, nowMs)
    }
    // On Workers, a fetch never settles if the request that began it is cancelled.
    if (!attempt.isDone && nowMs - attempt.startedAtMs < timeoutMs)
      await withDeadline(attempt.done, timeoutMs, 'Waiting').catch(() => {})
    return attempt
  }

  /** A known directory is always refreshed. Otherwise a flood could keep a removed key in use. */
  #mayFetch(url: string): boolean {
    if (!this.#options.isOpen || this.#directories.has(url)) return true
    return this.#perHost.consume(new URL(url).host).allowed && this.#overall.consume('').allowed
  }

  #start(url: string, startedAtMs: number): Attempt {
    const done = fetchDirectory(url, this.#options)
      .then(
        (directory) => {
          // Deleting first makes it the newest entry, so that directories in use are the last to go.
          this.#directories.delete(url)
          this.#directories.set(url, { ...directory, fetchedAtMs: startedAtMs })
        },
        (cause: unknown) =>
          this.#options.onError?.(
            new SealwireError('key_lookup_failed', `The directory at ${url} could not be fetched`, { cause }),
          ),
      )
      .finally(() => (attempt.isDone = true))
    const attempt: Attempt = { startedAtMs, done, isDone: false }
    this.#attempts.delete(url)
    this.#attempts.set(url, attempt)
    return attempt
  }
}
