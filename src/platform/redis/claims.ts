// One rule keeps outages safe. Every claim has a token of its own, and once a claim has been answered with a
// refusal its token is abandoned for good: it is never accepted, so deleting it is harmless however late that happens.
import type { SealwireError } from '../../errors.js'
import { BoundedMap } from '../../internal/bounded-map.js'
import type { MaybePromise } from '../../internal/maybe-promise.js'
import { randomHex } from '../../internal/random.js'
import type { MemoryReplayStore } from '../../replay/memory-store.js'
import { CLOCK_GRACE_MS } from '../../replay/shared.js'
import type { ClaimStatus, Lease, ReplayEntry } from '../../replay/store.js'
import { Backlog } from './backlog.js'
import type { Connection } from './connection.js'
import { SenderQuota } from './sender-quota.js'
import { COMMITTED, LEASE_PREFIX, type Outcome, type Write, Writer } from './writer.js'

const TOKEN_BYTES = 8
const ABANDONED_KEYS_KEPT = 100_000
/** The first to arrive takes the key, so the earliest matter most. The backlog releases the rest as well. */
const TOKENS_KEPT_PER_KEY = 16

export interface Claim extends Write {
  entry: ReplayEntry
  lease: Lease | undefined
}

export function newClaim(key: string, entry: ReplayEntry, nowMs: number, lease?: Lease): Claim {
  const value = lease ? LEASE_PREFIX + lease.token : randomHex(TOKEN_BYTES)
  const throughMs = lease ? lease.untilMs : entry.expiresAtMs + CLOCK_GRACE_MS
  const holdMs = Math.max(1, Math.ceil(throughMs - nowMs) + 1)
  return { key, value, sender: entry.sender, nowMs, holdMs, isRelease: false, entry, lease }
}

const releaseOf = (write: Write): Write => ({ ...write, isRelease: true })
const commitOf = ({ key, entry, nowMs }: Claim): Write => ({
  ...newClaim(key, entry, nowMs),
  value: COMMITTED,
})

export class Claims {
  readonly backlog: Backlog
  readonly #connection: Connection
  readonly #writer: Writer
  readonly #quota: SenderQuota
  /** With `onOutage: 'local'`: everything that this node has accepted. */
  readonly #local: MemoryReplayStore | undefined
  /** Tokens by key. Kept after their release, since a claim can be held up in the network and overtaken. */
  readonly #abandoned = new BoundedMap<string, string[]>(ABANDONED_KEYS_KEPT)

  constructor(connection: Connection, senderCapacity: number, local: MemoryReplayStore | undefined) {
    this.#writer = new Writer(connection, (write) => {
      if (!write.isRelease && this.#isAbandoned(write.key, write.value)) this.backlog.add(releaseOf(write))
    })
    this.#connection = connection
    this.backlog = new Backlog(this.#writer)
    this.#quota = new SenderQuota(senderCapacity)
    this.#local = local
  }

  claim(claim: Claim): MaybePromise<ClaimStatus> {
    const { key, sender, nowMs } = claim
    if (!this.#quota.hasRoomFor(sender, nowMs)) return 'full'
    if (!this.backlog.hasRoomFor(sender)) return 'unavailable'
    if (this.#local && this.backlog.isStalled && !this.#connection.isEvicting)
      return this.#claimLocally(claim)
    // A retry first deletes what earlier attempts left. Both writes travel in the same script.
    const earlier = this.#abandoned.size > 0 ? this.#abandoned.get(key) : undefined
    for (const value of earlier ?? []) this.#writer.send({ ...releaseOf(claim), value }, () => {})
    return new Promise((resolve) =>
      this.#writer.send(claim, (outcome) => resolve(this.#statusOfOutcome(claim, outcome))),
    )
  }

  commit(claim: Claim): Promise<void> {
    this.#local?.commit(claim.entry, claim.nowMs, claim.lease!)
    this.#count(claim)
    return this.#writeOrQueue(commitOf(claim))
  }

  release(claim: Claim): Promise<void> {
    this.#local?.release(claim.entry, claim.nowMs, claim.lease!)
    return this.#writeOrQueue(releaseOf(claim))
  }

  /** For a claim that may have reached Redis, and whose caller is told no. */
  abandon(claim: Claim): void {
    const tokens = this.#abandoned.get(claim.key) ?? []
    if (tokens.length < TOKENS_KEPT_PER_KEY) this.#abandoned.set(claim.key, [...tokens, claim.value])
    this.backlog.add(releaseOf(claim))
  }

  #statusOfOutcome(claim: Claim, outcome: Outcome): ClaimStatus {
    // A client that lost the reply sends the claim again, and it meets its own token.
    const isOurs = outcome === undefined || outcome === claim.value
    if (!isOurs && typeof outcome === 'string') return this.#statusOfHolder(claim, outcome)
    const failure = isOurs ? undefined : (outcome as SealwireError)
    if (failure?.code === 'store_evicts') return 'unavailable'

    let status: ClaimStatus
    if (!failure) status = this.#local?.claim(claim.entry, claim.nowMs, claim.lease) ?? 'claimed'
    else if (this.#local) status = this.#claimLocally(claim)
    else status = failure.code === 'store_full' ? 'full' : 'unavailable'

    if (status !== 'claimed' && status !== 'replayed') this.abandon(claim)
    else if (!failure && !claim.lease) this.#count(claim)
    return status
  }

  #statusOfHolder(claim: Claim, value: string): ClaimStatus {
    if (!this.#isAbandoned(claim.key, value)) return value.startsWith(LEASE_PREFIX) ? 'leased' : 'replayed'
    this.backlog.add({ ...releaseOf(claim), value })
    return 'unavailable'
  }

  #claimLocally(claim: Claim): ClaimStatus {
    const status = this.#local!.claim(claim.entry, claim.nowMs, claim.lease)
    if (status !== 'claimed' || claim.lease) return status
    this.#count(claim)
    this.backlog.add(commitOf(claim))
    return status
  }

  /** What fails now is sent again later. */
  async #writeOrQueue(write: Write): Promise<void> {
    if (this.#local && this.backlog.isStalled) return this.backlog.add(write)
    const failure = await new Promise<Outcome>((settle) => this.#writer.send(write, settle))
    if (!failure) return
    this.backlog.add(write)
    if (!this.#local) throw failure
  }

  #isAbandoned(key: string, value: string): boolean {
    return this.#abandoned.get(key)?.includes(value) || this.backlog.isReleasing(key, value)
  }

  #count({ sender, entry }: Claim): void {
    this.#quota.add(sender, entry.expiresAtMs + CLOCK_GRACE_MS)
  }
}
