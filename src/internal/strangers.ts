/** A peer that has proved nothing yet. */
export interface Stranger {
  heldBytes: number
  /** Cuts it off and removes it, unless what it holds cannot be freed yet. */
  drop(): void
}

/** Bounds the memory that all strangers hold together. */
export class Strangers {
  readonly #maxBytes: number
  /** Oldest first. */
  readonly #all = new Set<Stranger>()
  #heldBytes = 0

  constructor(maxBytes: number) {
    this.#maxBytes = maxBytes
  }

  add(stranger: Stranger): void {
    this.#all.add(stranger)
  }

  /** Drops the oldest to make room, since a genuine peer proves itself quickly. */
  charge(stranger: Stranger, bytes: number): void {
    if (!this.#all.has(stranger)) return
    stranger.heldBytes += bytes
    this.#heldBytes += bytes
    for (const oldest of this.#all) {
      if (this.#heldBytes <= this.#maxBytes) return
      oldest.drop()
    }
  }

  remove(stranger: Stranger): void {
    if (this.#all.delete(stranger)) this.#heldBytes -= stranger.heldBytes
  }
}
