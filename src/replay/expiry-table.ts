import type { Fingerprint } from './fingerprint.js'

/** Three words of fingerprint, then a float64: the first instant at which the slot is free again. */
const SLOT_BYTES = 20
const FREE_AT = 12
const NEVER_USED = 0
const MIN_SLOTS = 8
const MAX_LOAD = 0.8
/** Slots per live entry after a rebuild: 46 bytes. */
const HEADROOM = 2.3

const createSlots = (count: number): DataView => new DataView(new ArrayBuffer(count * SLOT_BYTES))

/** Fingerprints with their expiry, in one flat array with linear probing. Only `rebuild` forgets any. */
export class ExpiryTable {
  /** Entries held, including expired ones that no rebuild has dropped yet. */
  size = 0
  /** By this instant every entry has expired. */
  emptyAtMs = 0
  #slotCount = MIN_SLOTS
  #slots = createSlots(MIN_SLOTS)

  get isCrowded(): boolean {
    return this.size >= this.#slotCount * MAX_LOAD
  }

  /** The slot that holds this fingerprint, or the unused one where it belongs. */
  find(print: Fingerprint): number {
    return this.#probe(print[0]!, print[1]!, print[2]!)
  }

  isUsed(slot: number): boolean {
    return this.#slots.getFloat64(slot + FREE_AT, true) !== NEVER_USED
  }

  isLive(slot: number, nowMs: number): boolean {
    return this.#slots.getFloat64(slot + FREE_AT, true) > nowMs
  }

  hold(slot: number, print: Fingerprint, throughMs: number): void {
    if (!this.isUsed(slot)) this.size++
    if (throughMs >= this.emptyAtMs) this.emptyAtMs = throughMs + 1
    this.#write(slot, print[0]!, print[1]!, print[2]!, throughMs + 1)
  }

  free(slot: number): void {
    if (this.isUsed(slot)) this.#slots.setFloat64(slot + FREE_AT, -1, true)
  }

  /** Drops what has expired and resizes to fit the rest. Returns the instant by which all it dropped had expired. */
  rebuild(nowMs: number): number {
    const old = this.#slots
    const end = old.byteLength
    let live = 0
    let droppedByMs = 0
    for (let slot = 0; slot < end; slot += SLOT_BYTES) {
      const freeAtMs = old.getFloat64(slot + FREE_AT, true)
      live += +(freeAtMs > nowMs)
      if (freeAtMs > droppedByMs && freeAtMs <= nowMs) droppedByMs = freeAtMs
    }
    this.size = live
    this.#slotCount = Math.max(MIN_SLOTS, Math.ceil(live * HEADROOM))
    this.#slots = createSlots(this.#slotCount)
    for (let slot = 0; slot < end; slot += SLOT_BYTES) {
      const freeAtMs = old.getFloat64(slot + FREE_AT, true)
      if (freeAtMs <= nowMs) continue
      const first = old.getInt32(slot, true)
      const second = old.getInt32(slot + 4, true)
      const third = old.getInt32(slot + 8, true)
      this.#write(this.#probe(first, second, third), first, second, third, freeAtMs)
    }
    return droppedByMs
  }

  #probe(first: number, second: number, third: number): number {
    const slots = this.#slots
    const end = this.#slotCount * SLOT_BYTES
    // Scaling, unlike a remainder, keeps entries in order, so a rebuild reads and writes in sequence.
    let slot = (((first >>> 0) * 2 ** -32 * this.#slotCount) | 0) * SLOT_BYTES
    while (slots.getFloat64(slot + FREE_AT, true) !== NEVER_USED) {
      const isMatch =
        slots.getInt32(slot, true) === first &&
        slots.getInt32(slot + 4, true) === second &&
        slots.getInt32(slot + 8, true) === third
      if (isMatch) break
      slot += SLOT_BYTES
      if (slot === end) slot = 0
    }
    return slot
  }

  #write(slot: number, first: number, second: number, third: number, freeAtMs: number): void {
    this.#slots.setInt32(slot, first, true)
    this.#slots.setInt32(slot + 4, second, true)
    this.#slots.setInt32(slot + 8, third, true)
    this.#slots.setFloat64(slot + FREE_AT, freeAtMs, true)
  }
}
