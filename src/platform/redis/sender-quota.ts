const BUCKET_MS = 10_000

/** A count for each sender. */
export class Tally extends Map<string, number> {
  of(sender: string): number {
    return this.get(sender) ?? 0
  }

  add(sender: string, change: number): void {
    const count = this.of(sender) + change
    if (count === 0) this.delete(sender)
    else this.set(sender, count)
  }
}

/** Counts the keys that this node has put in Redis for each sender, so that none can fill it for the others. */
export class SenderQuota {
  readonly #capacity: number
  readonly #live = new Tally()
  readonly #byExpiry = new Map<number, Tally>()
  #sweptBucket = 0

  constructor(capacity: number) {
    this.#capacity = capacity
  }

  hasRoomFor(sender: string, nowMs: number): boolean {
    const current = Math.floor(nowMs / BUCKET_MS)
    if (current !== this.#sweptBucket) this.#sweep(current)
    return this.#live.of(sender) < this.#capacity
  }

  add(sender: string, untilMs: number): void {
    const bucket = Math.floor(untilMs / BUCKET_MS)
    if (!this.#byExpiry.has(bucket)) this.#byExpiry.set(bucket, new Tally())
    this.#byExpiry.get(bucket)!.add(sender, 1)
    this.#live.add(sender, 1)
  }

  #sweep(current: number): void {
    this.#sweptBucket = current
    for (const [bucket, expired] of this.#byExpiry) {
      if (bucket >= current) continue
      for (const [sender, count] of expired) this.#live.add(sender, -count)
      this.#byExpiry.delete(bucket)
    }
  }
}
