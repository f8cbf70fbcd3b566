// One rule keeps outages safe. Once a claim has been answered with a refusal, its token is abandoned for that key: it
// is never accepted, so deleting it is harmless however late that happens.
import type { SealwireError } from '../../errors.js'
import { BoundedMap } from '../../internal/bounded-map.js'
import type { MaybePromise } from '../../internal/maybe-promise.js'
import { randomHex } from '../../internal/random.js'
import { CLOCK_GRACE_MS, dateOf, isClaimed } from '../../replay/shared.js'
import type { MemoryReplayStore } from '../../replay/memory-store.js'
import type { ClaimStatus, Lease, ReplayEntry, ReplayStore } from '../../replay/store.js'
import { Backlog } from './backlog.js'
import type { Connection } from './connection.js'
import type { Fence } from './fence.js'
import type { Monitor } from './monitor.js'
import { Receipts } from './receipts.js'
import { SenderQuota } from './sender-quota.js'
import { COMMITTED, LEASE_PREFIX, type Write } from './write-script.js'
import { type Outcome, TOKEN_PREFIX, Writer } from './writer.js'

const ABANDONED_KEYS_KEPT = 100_000
/** The first to arrive takes the key, so the earliest matter most. The backlog releases the rest as well. */
const TOKENS_KEPT_PER_KEY = 16

export interface Claim extends Write {
  entry: ReplayEntry
  lease: Lease | undefined
}

export function newClaim(key: string, entry: ReplayEntry, nowMs: number, lease?: Lease): Claim {
  const value = lease ? LEASE_PREFIX + lease.token : ''
  const throughMs = lease ? lease.untilMs : entry.expiresAtMs + CLOCK_GRACE_MS
  const holdMs = Math.max(1, Math.ceil(throughMs - nowMs) + 1)
  return { action: 'claim', key, value, sender: entry.sender, nowMs, holdMs, entry, lease }
}

const releaseOf = (write: Write): Write => ({ ...write, action: 'release' })
const readOf = (write: Write): Write => ({ ...write, action: 'get' })
const commitOf = ({ key, entry, nowMs }: Claim): Write => ({
  ...newClaim(key, entry, nowMs),
  action: 'set',
  value: COMMITTED,
})

export interface ClaimsParts {
  connection: Connection
  monitor: Monitor
  fence: Fence
  senderCapacity: number
  /** With `onOutage: 'local'`: everything that this node has accepted. */
  local: MemoryReplayStore | undefined
}

export class Claims {
  readonly backlog: Backlog
  readonly #monitor: Monitor
  readonly #fence: Fence
  readonly #writer: Writer
  readonly #receipts: Receipts
  readonly #quota: SenderQuota
  readonly #local: MemoryReplayStore | undefined
  /** Tokens by key. Kept after their release, since a claim can be held up in the network and overtaken. */
  readonly #abandoned = new BoundedMap<string, string[]>(ABANDONED_KEYS_KEPT)

  constructor({ connection, monitor, fence, senderCapacity, local }: ClaimsParts) {
    this.#writer = new Writer(connection, monitor, {
      onLateReply: (write) => {
        if (write.action === 'claim' && this.#isAbandoned(write.key, write.value))
          this.backlog.add(releaseOf(write))
      },
      onSettled: (token) => {
        const receipt = this.#receipts.issue(token)
        if (receipt) this.#writer.send(receipt, (failure) => failure && this.backlog.add(receipt))
      },
    })
    this.#monitor = monitor
    this.#fence = fence
    this.backlog = new Backlog(this.#writer)
    this.#receipts = new Receipts(this.#writer, connection.timeoutMs)
    this.#quota = new SenderQuota(senderCapacity)
    this.#local = local
  }

  claim(claim: Claim): MaybePromise<ClaimStatus> {
    const { key, sender, nowMs } = claim
    if (!this.#quota.hasRoomFor(sender, nowMs)) return 'full'
    if (!this.backlog.hasRoomFor(sender)) return 'unavailable'
    if (this.#local && this.backlog.isStalled && !this.#monitor.hasSetupFault)
      return this.#claimLocally(claim)
    if (!claim.lease && this.#isFenced(claim)) return this.#lookUp(claim)
    // Noted before it is sent, so that a loss at any later moment puts it behind the fence.
    this.#fence.noteClaim(sender, dateOf(claim.entry), nowMs)
    // A retry first deletes what earlier attempts left. Both writes travel in the same script.
    if (this.#abandoned.size > 0)
      for (const value of this.#abandoned.get(key) ?? [])
        if (value !== claim.value) this.#writer.send({ ...releaseOf(claim), value }, () => {})
    return new Promise((resolve) =>
      this.#writer.send(claim, (outcome, isPaused) => resolve(this.#statusOf(claim, outcome, isPaused))),
    )
  }

  commit(claim: Claim): Promise<void> {
    this.#local?.commit(claim.entry, claim.nowMs, claim.lease!)
    this.#count(claim)
    return this.#writeOrQueue(commitOf(claim))
  }

  async renew(claim: Claim): Promise<boolean> {
    const local: ReplayStore | undefined = this.#local
    const holdsLocally = await local?.renew?.(claim.entry, claim.nowMs, claim.lease!)
    if (holdsLocally !== undefined && this.backlog.isStalled) return holdsLocally
    const outcome = await this.#writer.run({ ...claim, action: 'renew' })
    if (outcome === undefined) return true
    // A lease that was taken during an outage is not in Redis.
    if (typeof outcome === 'string') return outcome === '' && holdsLocally === true
    if (holdsLocally === undefined) throw outcome
    return holdsLocally
  }

  release(claim: Claim): Promise<void> {
    this.#local?.release(claim.entry, claim.nowMs, claim.lease!)
    return this.#writeOrQueue(releaseOf(claim))
  }

  /** For a claim that may have reached Redis, and whose caller is told no. */
  abandon(claim: Claim): void {
    const tokens = this.#abandoned.get(claim.key) ?? []
    if (tokens.length < TOKENS_KEPT_PER_KEY && !tokens.includes(claim.value))
      this.#abandoned.set(claim.key, [...tokens, claim.value])
    this.backlog.add(releaseOf(claim))
  }

  #statusOf(claim: Claim, outcome: Outcome, isPaused: boolean): MaybePromise<ClaimStatus> {
    if (typeof outcome === 'string') return this.#statusOfHolder(claim, outcome)
    const status = outcome ? this.#statusOfFailure(claim, outcome) : this.#statusOfTaken(claim, isPaused)
    // `replayed` comes from the local store here: this node did accept the message.
    const isKept = isClaimed(status) || status === 'replayed'
    if (!isKept) this.abandon(claim)
    if (!outcome && !claim.lease) {
      this.#receipts.note(claim, isKept)
      if (isKept) this.#count(claim)
    }
    return status
  }

  #statusOfTaken(claim: Claim, isPaused: boolean): ClaimStatus {
    if (this.#isFenced(claim)) return this.#statusBehindFence(claim)
    if (isPaused) return 'unavailable'
    return this.#local?.claim(claim.entry, claim.nowMs, claim.lease) ?? 'claimed'
  }

  #statusOfFailure(claim: Claim, failure: SealwireError): ClaimStatus {
    if (this.#local && !this.#monitor.hasSetupFault) return this.#claimLocally(claim)
    return failure.code === 'store_full' ? 'full' : 'unavailable'
  }

  #statusBehindFence({ entry, nowMs, lease }: Claim): ClaimStatus {
    const local = this.#local
    if (!local) return lease ? 'claimed_uncertain' : 'uncertain'
    // A lease that is given back at once asks the local store without changing it.
    const held = lease ?? { token: randomHex(8), untilMs: nowMs }
    const status = local.claim(entry, nowMs, held)
    if (!isClaimed(status)) return status
    if (lease) return 'claimed_uncertain'
    local.release(entry, nowMs, held)
    return 'uncertain'
  }

  /** A message behind the fence cannot be accepted, but Redis may still know it for a replay. */
  async #lookUp(claim: Claim): Promise<ClaimStatus> {
    const outcome = await this.#writer.run(readOf(claim))
    if (outcome instanceof Error && !this.#local) return 'unavailable'
    const isHeld = typeof outcome === 'string' && outcome !== '' && !this.#isAbandoned(claim.key, outcome)
    return isHeld ? this.#statusOfHolder(claim, outcome) : this.#statusBehindFence(claim)
  }

  async #statusOfHolder(claim: Claim, value: string): Promise<ClaimStatus> {
    if (this.#isAbandoned(claim.key, value)) {
      this.backlog.add({ ...releaseOf(claim), value })
      return 'unavailable'
    }
    if (value.startsWith(LEASE_PREFIX)) return 'leased'
    // Commits, and the claims of 7h3 and of Sealwire 0.1, have no receipts.
    if (!value.startsWith(TOKEN_PREFIX)) return 'replayed'
    try {
      if (await this.#receipts.showsAccepted(value, claim.key)) return 'replayed'
    } catch {
      return 'unavailable'
    }
    // If its node has given the claim back meanwhile, a retry can succeed.
    if ((await this.#writer.run(readOf(claim))) !== value || this.#isAbandoned(claim.key, value))
      return 'unavailable'
    return claim.lease ? 'leased' : 'uncertain'
  }

  #claimLocally(claim: Claim): ClaimStatus {
    if (this.#isFenced(claim)) return this.#statusBehindFence(claim)
    const status = this.#local!.claim(claim.entry, claim.nowMs, claim.lease)
    if (!isClaimed(status)) return status
    this.#fence.noteClaim(claim.sender, dateOf(claim.entry), claim.nowMs)
    if (claim.lease) return status
    this.#count(claim)
    this.backlog.add(commitOf(claim))
    return status
  }

  /** What fails now is sent again later. */
  async #writeOrQueue(write: Write): Promise<void> {
    if (this.#local && this.backlog.isStalled) return this.backlog.add(write)
    const failure = await this.#writer.run(write)
    if (!failure) return
    this.backlog.add(write)
    if (!this.#local) throw failure
  }

  #isFenced({ sender, entry }: Claim): boolean {
    return this.#fence.covers(sender, dateOf(entry))
  }

  #isAbandoned(key: string, value: string): boolean {
    return this.#abandoned.get(key)?.includes(value) || this.backlog.isReleasing(key, value)
  }

  #count({ sender, entry }: Claim): void {
    this.#quota.add(sender, entry.expiresAtMs + CLOCK_GRACE_MS)
  }
}
