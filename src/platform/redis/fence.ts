const SENDERS_IN_FENCE = 256
const SENDERS_REMEMBERED = 100_000

export interface FenceDates {
  /** For every sender. */
  allMs: number
  /** For senders whose clocks ran ahead of that. */
  senders: [string, number][]
}

/** The dates up to which messages may have been accepted and then forgotten. They only ever move forward. */
export class Fence {
  #allMs = -1
  readonly #senders = new Map<string, number>()
  /** The latest date that this node has sent to Redis for each sender, and for those that no longer fit. */
  readonly #claimed = new Map<string, number>()
  #othersClaimedMs = -1

  covers(sender: string, dateMs: number): boolean {
    if (this.#allMs < 0) return false
    return dateMs <= this.#allMs || dateMs <= (this.#senders.get(sender) ?? -1)
  }

  noteClaim(sender: string, dateMs: number, nowMs: number): void {
    if (dateMs <= (this.#claimed.get(sender) ?? -1)) return
    if (this.#claimed.set(sender, dateMs).size <= SENDERS_REMEMBERED) return
    // Dates in the past cost nobody anything when they are merged. Others are merged only if that is not enough.
    this.#mergeClaimsThrough(nowMs)
    if (this.#claimed.size > SENDERS_REMEMBERED / 2) this.#mergeClaimsThrough(Infinity)
  }

  /** After a loss. A message that was dated ahead is known only to the node that accepted it. */
  raiseToOwnClaims(allMs: number): void {
    this.raise({ allMs: Math.max(allMs, this.#othersClaimedMs), senders: [...this.#claimed] })
  }

  raise({ allMs, senders }: FenceDates): void {
    this.#allMs = Math.max(this.#allMs, allMs)
    for (const [sender, dateMs] of senders)
      if (dateMs > (this.#senders.get(sender) ?? this.#allMs)) this.#senders.set(sender, dateMs)
    // With too many senders, the date for all moves up until the rest fit.
    if (this.#senders.size > SENDERS_IN_FENCE) {
      const latestFirst = [...this.#senders.values()].sort((a, b) => b - a)
      this.#allMs = Math.max(this.#allMs, latestFirst[SENDERS_IN_FENCE]!)
    }
    for (const [sender, dateMs] of this.#senders) if (dateMs <= this.#allMs) this.#senders.delete(sender)
  }

  /** Equal fences give equal JSON. */
  get dates(): FenceDates {
    return { allMs: this.#allMs, senders: [...this.#senders].sort(([a], [b]) => (a < b ? -1 : 1)) }
  }

  #mergeClaimsThrough(limitMs: number): void {
    for (const [sender, dateMs] of this.#claimed) {
      if (dateMs > limitMs) continue
      this.#othersClaimedMs = Math.max(this.#othersClaimedMs, dateMs)
      this.#claimed.delete(sender)
    }
  }
}
