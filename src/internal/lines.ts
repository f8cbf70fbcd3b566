import { GrowingBuffer } from './growing-buffer.js'

export const LINE_FEED = 0x0a

/** A line without its line feed. `undefined` stands for one past the limit, which is dropped as it arrives. */
export type Line = Uint8Array | undefined

/** Cuts a byte stream into lines, a chunk at a time. Lines may be views of the chunk. */
export class LineSplitter {
  readonly #maxBytes: number
  readonly #held: GrowingBuffer
  readonly #onDropped: ((part: Uint8Array) => void) | undefined
  #isTooLong = false

  /** `onDropped` gets each part of a line that is past the limit, from its first byte on. */
  constructor(maxBytes: number, onDropped?: (part: Uint8Array) => void) {
    this.#onDropped = onDropped
    this.#maxBytes = maxBytes
    this.#held = new GrowingBuffer(maxBytes)
  }

  push(chunk: Uint8Array): Line[] {
    const lines: Line[] = []
    let start = 0
    for (let end; (end = chunk.indexOf(LINE_FEED, start)) >= 0; start = end + 1) {
      const part = chunk.subarray(start, end)
      if (this.#held.length === 0 && !this.#isTooLong && part.length <= this.#maxBytes) {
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
    const line = this.#held.take()
    const lines = this.#isTooLong ? [undefined] : line.length > 0 ? [line] : []
    this.#isTooLong = false
    return lines
  }

  #hold(part: Uint8Array): void {
    if (!this.#isTooLong) {
      if (this.#held.append(part)) return
      this.#isTooLong = true
      const start = this.#held.take()
      this.#onDropped?.(start)
    }
    this.#onDropped?.(part)
  }
}
