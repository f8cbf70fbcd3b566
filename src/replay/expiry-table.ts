import type { Fingerprint } from './fingerprint.js'

/** A row: three words of fingerprint, the sender's number, and the first instant at which it is no longer held. */
const ROW_BYTES = 22
const SENDER = 12
const FREE_AT = 14
/** A slot of the index: one byte of the fingerprint, then the row's number in 16 bits. */
const SLOT_BYTES = 3
const SLOTS_PER_ROW = 1.4
/** Rows per entry in a new table. With their slots, that is 45 bytes. */
const HEADROOM = 1.72
const MIN_ROWS = 4
const SAMPLE_ROWS = 16

export const NOT_FOUND = -1

/** Told of each entry that a copy leaves out. `acceptedUntilMs` is 0 if its message was never accepted. */
export type OnDrop = (sender: number, acceptedUntilMs: number) => void

/** Never 0, which marks an unused slot. */
const tagOf = (third: number): number => (third >>> 24) | 1

/**
 * Fingerprints with their expiry, in one buffer: rows in order of arrival, then an index with linear probing. A new
 * entry touches only the index and the last row, which suits the processor's cache. It never grows or forgets.
 */
export class ExpiryTable {
  size = 0
  /** No entry expires before this instant. */
  firstFreeAtMs = Infinity
  /** When a full store made this table, to drop what had expired. */
  sweptAtMs = -Infinity
  /** The token of each row that is leased and not committed, whether or not the lease has lapsed. */
  leases: Map<number, string> | undefined
  readonly capacity: number
  readonly #slotCount: number
  readonly #byteLength: number
  readonly #bytes: DataView

  /** `entries` is at most 27,000, so that the numbers of rows and slots fit 16 bits. */
  constructor(entries: number) {
    this.capacity = Math.max(MIN_ROWS, Math.ceil(entries * HEADROOM))
    this.#slotCount = Math.ceil(this.capacity * SLOTS_PER_ROW)
    this.#byteLength = this.capacity * ROW_BYTES + this.#slotCount * SLOT_BYTES
    this.#bytes = new DataView(new ArrayBuffer(this.#byteLength))
  }

  /** The entry's row, or `NOT_FOUND`. */
  find(print: Fingerprint, sender: number): number {
    const bytes = this.#bytes
    const wanted = tagOf(print[2]!)
    for (let slot = this.#firstSlot(print[0]!); bytes.getUint8(slot); slot = this.#nextSlot(slot)) {
      if (bytes.getUint8(slot) !== wanted) continue
      const row = bytes.getUint16(slot + 1, true)
      const at = row * ROW_BYTES
      const isMatch =
        bytes.getInt32(at, true) === print[0] &&
        bytes.getInt32(at + 4, true) === print[1] &&
        bytes.getInt32(at + 8, true) === print[2] &&
        bytes.getUint16(at + SENDER, true) === sender
      if (isMatch) return row
    }
    return NOT_FOUND
  }

  freeAtMs(row: number): number {
    return this.#bytes.getFloat64(row * ROW_BYTES + FREE_AT, true)
  }

  /** As `freeAtMs`, but 0 unless the row's message was accepted. */
  acceptedUntilMs(row: number): number {
    return this.leases?.has(row) ? 0 : this.freeAtMs(row)
  }

  /** Gives a row for an entry that is not in the table. */
  add(first: number, second: number, third: number, sender: number): number {
    const bytes = this.#bytes
    const at = this.size * ROW_BYTES
    let slot = this.#firstSlot(first)
    while (bytes.getUint8(slot)) slot = this.#nextSlot(slot)
    bytes.setUint8(slot, tagOf(third))
    bytes.setUint16(slot + 1, this.size, true)
    bytes.setInt32(at, first, true)
    bytes.setInt32(at + 4, second, true)
    bytes.setInt32(at + 8, third, true)
    bytes.setUint16(at + SENDER, sender, true)
    return this.size++
  }

  /** Holds a row until just before `freeAtMs`: as a lease if there is a token. */
  hold(row: number, freeAtMs: number, token?: string): void {
    this.#bytes.setFloat64(row * ROW_BYTES + FREE_AT, freeAtMs, true)
    if (freeAtMs < this.firstFreeAtMs) this.firstFreeAtMs = freeAtMs
    if (token === undefined) this.leases?.delete(row)
    else (this.leases ??= new Map()).set(row, token)
  }

  /** Whether a copy would be less than about half as large, judged by a sample of the rows. */
  isSparse(nowMs: number): boolean {
    if (this.firstFreeAtMs > nowMs) return false
    const step = Math.ceil(this.size / SAMPLE_ROWS)
    return this.countLive(nowMs, 0, 0, step) * step * HEADROOM * 2 < this.capacity
  }

  /** Counts the live entries whose first word, under `mask`, is `bits`. */
  countLive(nowMs: number, mask: number, bits: number, step = 1): number {
    const bytes = this.#bytes
    let live = 0
    for (let at = 0, end = this.size * ROW_BYTES; at < end; at += step * ROW_BYTES)
      live += +(bytes.getFloat64(at + FREE_AT, true) > nowMs) & +((bytes.getInt32(at, true) & mask) === bits)
    return live
  }

  /** Copies the entries that `countLive` counts, and reports those that match but have expired. */
  copyLive(nowMs: number, mask: number, bits: number, target: ExpiryTable, onDrop: OnDrop): void {
    const bytes = this.#bytes
    for (let row = 0, at = 0; row < this.size; row++, at += ROW_BYTES) {
      const first = bytes.getInt32(at, true)
      if ((first & mask) !== bits) continue
      const freeAtMs = this.freeAtMs(row)
      const sender = bytes.getUint16(at + SENDER, true)
      if (freeAtMs > nowMs) {
        const copy = target.add(first, bytes.getInt32(at + 4, true), bytes.getInt32(at + 8, true), sender)
        target.hold(copy, freeAtMs, this.leases?.get(row))
      } else onDrop(sender, this.acceptedUntilMs(row))
    }
  }

  /** Chosen by the word's high bits, since its low bits chose the table. */
  #firstSlot(first: number): number {
    return this.capacity * ROW_BYTES + (Math.imul(first >>> 16, this.#slotCount) >>> 16) * SLOT_BYTES
  }

  #nextSlot(slot: number): number {
    return slot + SLOT_BYTES < this.#byteLength ? slot + SLOT_BYTES : this.capacity * ROW_BYTES
  }
}
