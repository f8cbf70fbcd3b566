/** Mulberry32: small, and the same on every engine. */
export class Random {
  #state = 0

  constructor(...seeds: number[]) {
    for (const seed of seeds) this.#state = Math.imul(this.next() ^ seed, 0x9e3779b1)
  }

  next(): number {
    let value = (this.#state = (this.#state + 0x6d2b79f5) | 0)
    value = Math.imul(value ^ (value >>> 15), value | 1)
    value ^= value + Math.imul(value ^ (value >>> 7), value | 61)
    return (value ^ (value >>> 14)) >>> 0
  }

  below(limit: number): number {
    return limit > 0 ? this.next() % limit : 0
  }

  pick<T>(items: readonly T[]): T {
    return items[this.below(items.length)]!
  }

  bytes(length: number): Buffer {
    return Buffer.from(Array.from({ length }, () => this.below(256)))
  }
}
