import { ExpiryTable, type OnDrop } from './expiry-table.js'

/**
 * A table is split when the average has more rows than this, and two are merged below a quarter of it. One that
 * waits for its split holds up to twice the average.
 */
const TABLE_ROWS = 12_000
/** The least work that a step reports. */
const STEP_WORK = 128
/** Moving a lease takes about as long as copying this many rows. */
const LEASE_WORK = 4

/** The highest power of two in a positive number. */
const topBit = (count: number): number => 1 << (31 - Math.clz32(count))

/**
 * Any number of entries, in tables so small that replacing one is quick. The low bits of a fingerprint choose its
 * table, and tables are added and removed one at a time (linear hashing). Work is counted in rows.
 */
export class TableSet {
  /** The next table that `sweep` looks at. */
  sweepIndex = 0
  /** The next table that `tidy` looks at. */
  tidyIndex = 0
  readonly #tables = [new ExpiryTable(0)]
  /** The capacity of all tables. */
  #rows = this.#tables[0]!.capacity
  readonly #onDrop: OnDrop

  constructor(onDrop: OnDrop) {
    this.#onDrop = onDrop
  }

  /** The table for a fingerprint that starts with this word. It has room for one more entry. */
  tableFor(first: number, nowMs: number): ExpiryTable {
    const tables = this.#tables
    if (this.#rows > tables.length * TABLE_ROWS) this.#split(nowMs)
    const bit = topBit(tables.length)
    let index = first & (bit * 2 - 1)
    if (index >= tables.length) index -= bit
    if (tables[index]!.size === tables[index]!.capacity) this.#replace(index, [tables[index]!], nowMs)
    return tables[index]!
  }

  /** Drops what has expired from the next table, unless it did so within `restMs`. Gives the work done. */
  sweep(nowMs: number, restMs: number): number {
    const index = this.sweepIndex % this.#tables.length
    const table = this.#tables[index]!
    this.sweepIndex = (index + 1) % this.#tables.length
    if (table.firstFreeAtMs > nowMs || Math.abs(nowMs - table.sweptAtMs) < restMs) return STEP_WORK
    const work = this.#replace(index, [table], nowMs)
    this.#tables[index]!.sweptAtMs = nowMs
    return work
  }

  /** Gives memory back: merges two tables, or shrinks the next if it is mostly empty. Gives the work done. */
  tidy(nowMs: number): number {
    const tables = this.#tables
    const last = tables.length - 1
    if (this.#rows < (last * TABLE_ROWS) / 4) {
      const index = last - topBit(last)
      this.#rows -= tables[last]!.capacity
      // The round is not over until there is nothing to merge.
      this.tidyIndex ||= 1
      return this.#replace(index, [tables[index]!, tables.pop()!], nowMs)
    }
    const index = Math.min(this.tidyIndex, last)
    const table = tables[index]!
    this.tidyIndex = index < last ? index + 1 : 0
    return table.isSparse(nowMs) ? this.#replace(index, [table], nowMs) : STEP_WORK
  }

  #split(nowMs: number): void {
    const count = this.#tables.length
    const bit = topBit(count)
    const sources = [this.#tables[count - bit]!]
    this.#replace(count - bit, sources, nowMs, bit)
    this.#replace(count, sources, nowMs, bit)
  }

  /** Makes a table of the live entries of `sources` that agree with `index` in the bits of `mask`. */
  #replace(index: number, sources: ExpiryTable[], nowMs: number, mask = 0): number {
    let live = 0
    let work = STEP_WORK
    for (const source of sources) {
      live += source.countLive(nowMs, mask, index & mask)
      work += source.size + (source.leases?.size ?? 0) * LEASE_WORK
    }
    const table = new ExpiryTable(live)
    for (const source of sources) source.copyLive(nowMs, mask, index & mask, table, this.#onDrop)
    this.#rows += table.capacity - (this.#tables[index]?.capacity ?? 0)
    this.#tables[index] = table
    return work
  }
}
