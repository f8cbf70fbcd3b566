// The claims behind one chunk of input, from when they are made until it is known which messages were delivered.
import { type MaybePromise, andThen } from '../../../internal/maybe-promise.js'
import type { Clock } from '../../../internal/options.js'
import { randomHex } from '../../../internal/random.js'
import type { EnvelopeHeader } from '../../../kernel/envelope-model.js'
import { replayKey } from '../../../replay/shared.js'
import type { ClaimStatus, Lease, ReplayEntry, ReplayStore } from '../../../replay/store.js'
import { FileStore } from '../sqlite-replay-store.js'

type Identity = Pick<ReplayEntry, 'sender' | 'messageId' | 'nonce'>

const isSame = (one: Identity, other: Identity): boolean =>
  one.nonce === other.nonce && one.messageId === other.messageId && one.sender === other.sender

const keyOf = (identity: Identity): string => replayKey({ ...identity, expiresAtMs: 0 })

/** A signed batch is one entry. Its messages have its sender and nonce, and ids that start with the nonce. */
const batchKeyOf = ({ sender, nonce }: Identity): string => keyOf({ sender, messageId: '', nonce })

/** Gives the test of whether an entry stands for one of these messages. */
function coversAny(headers: readonly EnvelopeHeader[]): (entry: ReplayEntry) => boolean {
  const keys = new Set(headers.map(keyOf))
  const batches = new Set(
    headers.filter(({ messageId, nonce }) => messageId.startsWith(`${nonce}-`)).map(batchKeyOf),
  )
  return (entry) => keys.has(keyOf(entry)) || batches.has(batchKeyOf(entry))
}

/**
 * Stands in front of a store, and makes each claim so that it can be undone. A lease here lasts as long as its
 * message, so a process that dies in between can lose a message, but never deliver one twice.
 */
export class PendingClaims implements ReplayStore {
  readonly #store: ReplayStore
  readonly #now: Clock
  readonly #token = randomHex(4)
  #entries: ReplayEntry[] = []
  #isStopped = false

  constructor(store: ReplayStore, now: Clock) {
    this.#store = store
    this.#now = now
  }

  claim(entry: ReplayEntry, nowMs: number): MaybePromise<ClaimStatus> {
    if (this.#isStopped) return 'unavailable'
    const store = this.#store
    // A lease and a commit would write each row of a file twice.
    const answer =
      store instanceof FileStore
        ? store.claimWithToken(entry, nowMs, this.#token)
        : store.claim(entry, nowMs, this.#leaseOf(entry))
    return andThen(answer, (status): MaybePromise<ClaimStatus> => {
      if (status === 'claimed_uncertain') return this.#release(entry).then(() => 'uncertain')
      if (status === 'leased' && this.#entries.some((own) => isSame(own, entry))) return 'replayed'
      if (status !== 'claimed') return status
      if (this.#isStopped) return this.#release(entry).then(() => 'unavailable')
      this.#entries.push(entry)
      return status
    })
  }

  commit(entry: ReplayEntry, nowMs: number, lease: Lease): MaybePromise<void> {
    return this.#store.commit(entry, nowMs, lease)
  }

  release(entry: ReplayEntry, nowMs: number, lease: Lease): MaybePromise<void> {
    return this.#store.release(entry, nowMs, lease)
  }

  /** Uses up every message so far. A commit that fails leaves its lease, which refuses the message too. */
  async keepAll(): Promise<void> {
    const [entries, store] = [this.#entries, this.#store]
    this.#entries = []
    if (store instanceof FileStore) return
    const nowMs = this.#now()
    await Promise.allSettled(entries.map(async (entry) => store.commit(entry, nowMs, this.#leaseOf(entry))))
  }

  /** Uses up these messages and frees the others. Gives the test of whether a message was freed. */
  async stop(delivered: readonly EnvelopeHeader[]): Promise<(header: EnvelopeHeader) => boolean> {
    this.#isStopped = true
    const isDelivered = coversAny(delivered)
    const unused = this.#entries.filter((entry) => !isDelivered(entry))
    this.#entries = this.#entries.filter(isDelivered)
    const [outcomes] = await Promise.all([
      Promise.all(unused.map((entry) => this.#release(entry))),
      this.keepAll(),
    ])
    const freed = unused.filter((_, index) => outcomes[index])
    const [keys, batches] = [new Set(freed.map(keyOf)), new Set(freed.map(batchKeyOf))]
    return (header) => keys.has(keyOf(header)) || batches.has(batchKeyOf(header))
  }

  #leaseOf({ expiresAtMs }: ReplayEntry): Lease {
    return { token: this.#token, untilMs: expiresAtMs }
  }

  async #release(entry: ReplayEntry): Promise<boolean> {
    try {
      await this.#store.release(entry, this.#now(), this.#leaseOf(entry))
      return true
    } catch {
      return false
    }
  }
}
