const LINE_FEED = 0x0a

/** A line without its line feed. `undefined` stands for one past the limit, which is dropped as it arrives. */
export type Line = Uint8Array | undefined

/** Cuts a byte stream into lines, a chunk at a time. Lines may be views of the chunk. */
export class LineSplitter {
  readonly #maxBytes: number
  #held = new Uint8Array(0)
  #heldBytes = 0

  constructor(maxBytes: number) {
    this.#maxBytes = maxBytes
  }

  push(chunk: Uint8Array): Line[] {
    const lines: Line[] = []
    let start = 0
    for (let end; (end = chunk.indexOf(LINE_FEED, start)) >= 0; start = end + 1) {
      const part = chunk.subarray(start, end)
      if (this.#heldBytes === 0 && part.length <= this.#maxBytes) {
        lines.push(part)
      } else {
        this.#hold(part)
        lines.push(...this.end())
      }
    }
    this.#hold(chunk.subarray(start))
    return lines
  }

  /** Gives the last line, if no line feed ended it. */
  end(): Line[] {
    if (this.#heldBytes === 0) return []
    const line = this.#heldBytes <= this.#maxBytes ? this.#held.subarray(0, this.#heldBytes) : undefined
    this.#held = new Uint8Array(0)
    this.#heldBytes = 0
    return [line]
  }

  #hold(part: Uint8Array): void {
    const at = this.#heldBytes
    this.#heldBytes += part.length
    if (this.#heldBytes > this.#maxBytes) return
    if (this.#heldBytes > this.#held.length) {
      const grown = new Uint8Array(Math.min(this.#heldBytes * 2, this.#maxBytes))
      grown.set(this.#held)
      this.#held = grown
    }
    this.#held.set(part, at)
  }
}
