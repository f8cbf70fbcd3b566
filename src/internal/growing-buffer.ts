import { type Bytes, NO_BYTES } from './bytes.js'

/** Joins chunks in one doubling buffer, up to a limit. A list of tiny chunks would cost far more than their bytes. */
export class GrowingBuffer {
  readonly #maxBytes: number
  #buffer = NO_BYTES
  #length = 0

  constructor(maxBytes: number) {
    this.#maxBytes = maxBytes
  }

  get length(): number {
    return this.#length
  }

  /** A view of all that was added. Later calls do not change it. */
  get bytes(): Bytes {
    return this.#length === this.#buffer.length ? this.#buffer : this.#buffer.subarray(0, this.#length)
  }

  /** Copies the chunk in. If it does not fit, gives `false` and changes nothing. */
  append(chunk: Uint8Array): boolean {
    const length = this.#length + chunk.length
    if (length > this.#maxBytes) return false
    if (length > this.#buffer.length) this.#buffer = grow(this.#buffer, this.#length, length, this.#maxBytes)
    this.#buffer.set(chunk, this.#length)
    this.#length = length
    return true
  }

  /** Like `append`, for a chunk that nobody will change. A first chunk is kept as it is, which saves the copy. */
  adopt(chunk: Uint8Array): boolean {
    if (this.#length > 0 || chunk.length > this.#maxBytes) return this.append(chunk)
    this.#buffer = chunk as Bytes
    this.#length = chunk.length
    return true
  }

  /** Gives all that was added, and starts again in `room`, or with no memory held. */
  take(room = NO_BYTES): Bytes {
    const { bytes } = this
    this.#buffer = room
    this.#length = 0
    return bytes
  }
}

/** A larger copy of the first `usedBytes` of a buffer. It at least doubles, so that growing takes linear time. */
export function grow(buffer: Uint8Array, usedBytes: number, neededBytes: number, maxBytes = Infinity): Bytes {
  const grown = new Uint8Array(Math.min(Math.max(neededBytes, buffer.length * 2), maxBytes))
  grown.set(buffer.subarray(0, usedBytes))
  return grown
}
